package opjson

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Object is a JSON object that keeps its members in order, and still lacks its closing brace.
type Object []byte

// Event starts the object of an event, or of a reply.
func Event(name string) Object { return Object(`{"event":"` + name + `"`) }

// With appends a member.
func (o Object) With(name string, value any) Object {
	text, err := json.Marshal(value)
	if err != nil {
		// Only a peer's malformed JSON gets here, and it must not break the line.
		text = []byte("null")
	}
	return append(append(o, `,"`+name+`":`...), text...)
}

// Line closes the object, and ends the line.
func (o Object) Line() []byte { return append(o, "}\n"...) }

// OrEmpty gives an empty object for an absent message.
func OrEmpty(message json.RawMessage) json.RawMessage {
	if len(message) == 0 {
		return json.RawMessage("{}")
	}
	return message
}

func (r *Request) begin(ok bool) Object {
	o := Event("reply")
	if r.req != nil {
		o = o.With("req", r.req)
	}
	return o.With("ok", ok)
}

// Refusal writes the reply to a request that failed.
func (r *Request) Refusal(failure *client.Error) Object {
	o := r.begin(false).With("error", failure.Code).With("message", failure.Message)
	if failure.Index != nil {
		return o.With("index", *failure.Index)
	}
	return o
}

// Reply writes what the SDK gave for the request.
func (r *Request) Reply(reply client.Reply, err error) Object {
	if err != nil {
		return r.Refusal(ErrorOf(err))
	}
	entities := []json.Marshaler{}
	for _, record := range reply.Entities {
		entities = append(entities, record.Entity)
	}
	return r.success(reply, entities)
}

// ProtocolReply writes a reply as the protocol has it. The code is empty for a success.
func (r *Request) ProtocolReply(types *schema.Schema, sent *clientpb.Reply) (Object, client.Code) {
	if failure := sent.GetFailure(); failure != nil {
		code := client.Code(strings.ToLower(strings.TrimPrefix(failure.GetCode().String(), "CODE_")))
		if failure.GetCode() == clientpb.Code_CODE_UNSPECIFIED || clientpb.Code_name[int32(failure.GetCode())] == "" {
			code = client.ErrUnknown
		}
		refusal := &client.Error{Code: code, Message: failure.GetMessage()}
		if failure.Index != nil {
			refusal.Index = new(int(failure.GetIndex()))
		}
		return r.Refusal(refusal), code
	}
	reply := client.Reply{
		ID: client.ID(sent.GetId()), Next: client.ID(sent.GetNext()), Result: json.RawMessage(sent.GetResult()), Time: time.UnixMicro(sent.GetTime()),
		Members: sent.GetMembers(),
	}
	for _, inner := range sent.GetReplies() {
		reply.Replies = append(reply.Replies, client.Reply{ID: client.ID(inner.GetId())})
	}
	reply.NextInstance = sent.GetNextInstance()
	for _, instance := range sent.GetInstances() {
		reply.Instances = append(reply.Instances, client.Instance{Name: instance.GetName(), Players: int(instance.GetPlayers())})
	}
	entities := []json.Marshaler{}
	for _, stored := range sent.GetEntities() {
		e, err := replica.Detached(types, stored)
		if err != nil {
			return r.Refusal(ErrorOf(err)), client.ErrInvalid
		}
		entities = append(entities, e)
	}
	return r.success(reply, entities), ""
}

// innerReply is the reply to one command of a transaction.
type innerReply struct {
	OK bool      `json:"ok"`
	ID client.ID `json:"id,omitzero"`
}

func (r *Request) success(reply client.Reply, entities []json.Marshaler) Object {
	o := r.begin(true)
	switch r.Op {
	case "spawn":
		return o.With("id", reply.ID)
	case "get":
		for _, e := range entities {
			o = o.With("entity", e)
		}
	case "list":
		o = o.With("entities", entities)
		if reply.Next != 0 {
			return o.With("next", reply.Next)
		}
	case "instances":
		o = o.With("instances", append([]client.Instance{}, reply.Instances...))
		if reply.NextInstance != "" {
			return o.With("next", reply.NextInstance)
		}
	case "call":
		return o.With("result", OrEmpty(reply.Result))
	case "team":
		return o.With("members", append([]string{}, reply.Members...))
	case "ping":
		return o.With("time", reply.Time.UnixMilli())
	case "transact":
		replies := []innerReply{}
		for _, inner := range reply.Replies {
			replies = append(replies, innerReply{true, inner.ID})
		}
		return o.With("replies", replies)
	}
	return o
}
