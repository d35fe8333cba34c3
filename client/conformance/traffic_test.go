package conformance

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// traffic reads what a client sends as a gateway would, so that only its meaning is compared.
type traffic struct {
	dials int
	types *schema.Schema
	acked map[int]uint64
	// drawing means that the client pings as it sees fit. Pings are then left out, and so are the numbers of commands.
	drawing bool
}

func (t *traffic) note(a action) {
	t.drawing = t.drawing || a.Predict || a.Interpolate != nil
	if a.Receive == nil {
		return
	}
	var m clientpb.ServerMessage
	if data, _ := hex.DecodeString(*a.Receive); len(data) > 0 && data[0] == wire.ControlPrefix && m.UnmarshalVT(data[1:]) == nil && m.Welcome != nil {
		if types, err := schema.FromProto(m.Welcome.Schema); err == nil {
			t.types = types
		}
	}
}

// read returns one object for each part of a message, since an SDK may put them in as many messages as it likes.
func (t *traffic) read(sent message) (parts []object, err error) {
	var m clientpb.ClientMessage
	data, err := hex.DecodeString(sent.Data)
	if err := cmp.Or(err, proto.Unmarshal(data, &m)); err != nil {
		return nil, err
	}
	t.acked[sent.Conn] = max(t.acked[sent.Conn], m.Ack)
	add := func(name string, value any) { parts = append(parts, object{"conn": sent.Conn, name: value}) }
	if h := m.Hello; h != nil {
		if h.Revision < wire.RevisionLinks {
			return nil, errors.New("its revision is too old for the cases")
		}
		add("hello", mapped(meaningOf(h)))
	}
	if m.Receiving {
		add("receiving", true)
	}
	if len(m.Copying) > 0 {
		add("copying", string(m.Copying))
	}
	for _, command := range m.Commands {
		if t.drawing && command.GetPing() != nil {
			continue
		}
		if t.drawing {
			command.Number = 0
		}
		if err := t.canonicalise(command); err != nil {
			return nil, err
		}
		add("command", mapped(command))
	}
	return parts, nil
}

func meaningOf(h *clientpb.Hello) *clientpb.Hello {
	if len(h.Ticket) > 0 {
		return &clientpb.Hello{Protocol: h.Protocol, Ticket: h.Ticket, Steerable: h.Steerable}
	}
	return &clientpb.Hello{Protocol: h.Protocol, Token: h.Token, Login: h.Login, Attempt: h.Attempt, Standby: h.Standby, Owned: h.Owned}
}

func mapped(m proto.Message) (read object) {
	encoded, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
	_ = json.Unmarshal(encoded, &read)
	return read
}

// canonicalise gives each value one form, whether it came as a number, as JSON or in binary.
func (t *traffic) canonicalise(command *clientpb.Command) error {
	command.Type = ""
	switch op := command.Op.(type) {
	case *clientpb.Command_Set:
		// An SDK may send an owner's writes again with or without asking for replies.
		op.Set.MadeAt, command.Quiet = 0, false
		for _, edit := range op.Set.Edits {
			canonicalEdit(edit)
		}
		return errors.Join(t.canonicalWrites(op.Set.Fields), t.canonicalWrites(op.Set.Conditions))
	case *clientpb.Command_Spawn:
		op.Spawn.At = unlessZero(op.Spawn.At)
		return t.canonicalWrites(op.Spawn.Fields)
	case *clientpb.Command_View:
		op.View.At = unlessZero(op.View.At)
	case *clientpb.Command_Call:
		op.Call.Args = respell(cmp.Or(op.Call.Args, "{}"))
	case *clientpb.Command_Answer:
		op.Answer.Result = respell(cmp.Or(op.Answer.Result, "{}"))
	case *clientpb.Command_Input:
		op.Input.SeenAt = 0
		if string(op.Input.Data) == "\x0d\x00\x00\x00\x00" {
			op.Input.Data = nil // A push of 0 that was written out.
		}
	case *clientpb.Command_Transact:
		for _, part := range op.Transact.Commands {
			if err := t.canonicalise(part); err != nil {
				return err
			}
		}
	}
	return nil
}

func unlessZero(at *clientpb.Point) *clientpb.Point {
	if at.Metres() == [3]float64{} {
		return nil
	}
	return at
}

// canonicalWrites relies on each field of the cases' worlds having a name of its own.
func (t *traffic) canonicalWrites(writes []*clientpb.Write) error {
	sortWrites(writes)
	for _, write := range writes {
		var field *schema.Field
		for _, typ := range t.types.Types {
			if found, err := typ.Field(write.Field); err == nil {
				field = found
			}
		}
		if field == nil {
			return fmt.Errorf("no type has the field %s", write.Field)
		}
		if data, isBinary := write.Value.(*clientpb.Write_Data); isBinary {
			asJSON, err := field.DataToJSON(data.Data)
			if err != nil {
				return err
			}
			write.Value = &clientpb.Write_Json{Json: asJSON}
		}
		value, err := field.FromWrite(write)
		if err != nil {
			return err
		}
		write.Value = &clientpb.Write_Json{Json: string(field.AppendJSON(nil, value))}
	}
	return nil
}

func canonicalEdit(edit *clientpb.Edit) {
	switch change := edit.Change.(type) {
	case *clientpb.Edit_Add:
		edit.Change = &clientpb.Edit_Adjust{Adjust: &clientpb.Adjust{Add: change.Add}}
	case *clientpb.Edit_Append:
		change.Append = respell(change.Append)
	case *clientpb.Edit_Remove:
		change.Remove = respell(change.Remove)
	case *clientpb.Edit_Put:
		change.Put = respell(change.Put)
	case *clientpb.Edit_Delete:
		change.Delete = respell(change.Delete)
	}
	if adjust := edit.GetAdjust(); adjust != nil {
		for _, number := range []*string{&adjust.Add, &adjust.Min, &adjust.Max} {
			*number = respell(strings.Trim(*number, `"`))
		}
	}
}

func sortWrites(writes []*clientpb.Write) {
	slices.SortStableFunc(writes, func(a, b *clientpb.Write) int { return cmp.Compare(a.Field, b.Field) })
}

// respell drops the spaces of some JSON, sorts its members and gives its numbers one spelling.
func respell(source string) string {
	var value any
	if json.Unmarshal([]byte(source), &value) != nil {
		return source
	}
	return jsonOf(value)
}
