package conformance

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// encode makes a frame of states, removals, functions that write updates, and the parts of a ServerMessage.
func (n *narrator) encode(parts ...any) []byte {
	var w wire.Writer
	w.BeginFrame(1)
	for _, part := range parts {
		switch part := part.(type) {
		case func(*wire.Writer):
			part(&w)
		case state:
			w.State(&part.State, &n.lastMap)
		case wire.Removal:
			w.Removal(part)
		}
	}
	w.EndFrame()
	return append(w.AppendTo(nil), serverMessage(parts)...)
}

func serverMessage(parts []any) []byte {
	var m clientpb.ServerMessage
	for _, part := range parts {
		switch part := part.(type) {
		case *clientpb.Welcome:
			m.Welcome = part
		case *clientpb.Event:
			m.Events = append(m.Events, part)
		case *clientpb.Reply:
			m.Replies = append(m.Replies, part)
		case *clientpb.ServerMessage:
			proto.Merge(&m, part)
		}
	}
	encoded, _ := m.MarshalVT()
	return encoded
}

// state builds a wire.State. Unless it is told otherwise, the slot is the id.
type state struct {
	wire.State
	t *testing.T
}

func (n *narrator) known(id uint64, typeName string) state {
	t, err := n.types.Type(typeName)
	if err != nil {
		n.t.Fatal(err)
	}
	return state{wire.State{Slot: uint32(id), ID: id, Type: t}, n.t}
}

func (n *narrator) fresh(id uint64, typeName string) state {
	s := n.known(id, typeName).header(wire.Header{}).at(0, 0, 0)
	s.New = true
	return s
}

func (s state) slot(slot uint32) state {
	s.Slot = slot
	return s
}

func (s state) level(level schema.Level) state {
	s.Level = level
	return s
}

func (s state) owned(seen uint64) state {
	s.Audience, s.Seen = schema.Owner, seen
	return s
}

func (s state) at(x, y, z float64) state {
	s.HasPosition = true
	s.At, _ = s.Type.Quantise([3]float64{x, y, z})
	return s
}

func (s state) header(h wire.Header) state {
	if s.HasHeader, s.Header = true, h; h.Map == "" {
		s.Header.Map = "coast"
	}
	return s
}

func (s state) value(name, text string) wire.FieldValue {
	field, err := s.Type.Field(name)
	if err != nil {
		s.t.Fatal(err)
	}
	value, err := field.FromJSON(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return wire.FieldValue{Field: field, Value: value}
}

// with takes names and JSON values, alternating.
func (s state) with(pairs ...string) state {
	s.Fields = slices.Clone(s.Fields)
	for pair := range slices.Chunk(pairs, 2) {
		s.Fields = append(s.Fields, s.value(pair[0], pair[1]))
	}
	slices.SortFunc(s.Fields, func(a, b wire.FieldValue) int { return a.Field.Index - b.Field.Index })
	return s
}

func (s state) written(name, text string) *clientpb.Event {
	f := s.value(name, text)
	written := &clientpb.Written{Id: s.ID, Field: uint32(f.Field.Index), Value: &clientpb.Value{Number: f.Value.N}}
	return &clientpb.Event{Kind: &clientpb.Event_Written{Written: written}}
}

func ok(number uint64) *clientpb.Reply { return &clientpb.Reply{Number: number} }

func synced(number uint64) *clientpb.Event {
	return &clientpb.Event{Kind: &clientpb.Event_Synced{Synced: number}}
}

func joined(user string) *clientpb.Event {
	return &clientpb.Event{Kind: &clientpb.Event_Joined{Joined: user}}
}

func called(id uint64, method string) *clientpb.Event {
	return &clientpb.Event{Kind: &clientpb.Event_Called{Called: &clientpb.Called{Id: id, Method: method, Args: `{"text":"ahoy"}`, From: "bob"}}}
}

func failed(number uint64, code clientpb.Code) *clientpb.Reply {
	return &clientpb.Reply{Number: number, Failure: &clientpb.Failure{Code: code}}
}
