package connect

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

var update = flag.Bool("update", false, "write the vectors anew from the stories")

// narrator plays the gateway of a story, checks the events against the story's own short form of
// them, and keeps all of it as a vector.
type narrator struct {
	*player
	types   *schema.Schema
	maps    []*clientpb.Map
	teams   []string
	lastMap string
	vector  vector
}

func TestTheSDKKeepsTheRuleOfEveryStory(t *testing.T) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			n := &narrator{player: newPlayer(t), types: testworld.Load().Schema, vector: vector{About: story.about}}
			n.welcome("ready")
			story.tell(n)
			if n.vector.Replica = n.replica(); *update {
				text, _ := json.MarshalIndent(n.vector, "", " ")
				if err := os.WriteFile(filepath.Join(vectorFolder, name+".json"), append(text, '\n'), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

// brief gives an event as "change 1 stamina 7".
func brief(event map[string]any) string {
	if entity, ok := event["entity"].(map[string]any); ok {
		return "add " + strings.TrimLeft(entity["id"].(string), "0")
	}
	words := []string{event["event"].(string)}
	for _, name := range []string{"id", "field", "value", "at", "map", "level", "owner", "parent", "method", "reason", "error", "user", "teams"} {
		if value, ok := event[name]; ok && words[0] != "ready" {
			words = append(words, strings.TrimPrefix(fmt.Sprint(value), "000000000000000"))
		}
	}
	if event["teleport"] == true {
		words = append(words, "teleport")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func (n *narrator) step(s step, want string) {
	n.t.Helper()
	s.Events = n.play(s)
	var got []string
	for _, event := range s.Events {
		got = append(got, brief(event))
	}
	if strings.Join(got, "; ") != want {
		n.t.Fatalf("step %d fired\n%s\nwant\n%s", len(n.vector.Steps), strings.Join(got, "; "), want)
	}
	n.vector.Steps = append(n.vector.Steps, s)
}

func (n *narrator) welcome(want string) {
	n.t.Helper()
	n.lastMap = ""
	types := n.types.Proto()
	types.Maps = n.maps
	n.control(want, &clientpb.Welcome{
		User: "ann", Role: clientpb.Role_ROLE_PLAYER, Time: n.now.UnixMicro(), Login: 9, Schema: types, Teams: n.teams,
		TickRate: 20, Tick: uint64(n.now.Unix() * 20), AckEvery: 8, MaxMessageBytes: 1 << 20, MaxInFlight: 64,
	})
}

func (n *narrator) command(text string) {
	n.t.Helper()
	n.step(step{Command: json.RawMessage(text)}, "")
}

func (n *narrator) control(want string, parts ...any) {
	n.t.Helper()
	n.step(step{Receive: hex.EncodeToString(append([]byte{wire.ControlPrefix}, serverMessage(parts)...))}, want)
}

// frame sends states, removals, functions that write updates, and the parts of a ServerMessage.
func (n *narrator) frame(want string, parts ...any) {
	n.t.Helper()
	n.step(step{Receive: hex.EncodeToString(n.encode(parts...))}, want)
}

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
		}
	}
	encoded, _ := m.MarshalVT()
	return encoded
}

// holds checks a field of the replica, or its position if the field is "at". Null stands for not held.
func (n *narrator) holds(id uint64, field, want string) {
	n.t.Helper()
	for _, e := range n.client.Entities() {
		got := e.Field(field).String()
		if field == "at" {
			got = fmt.Sprint(e.At())
		}
		if uint64(e.ID()) == id && got == want {
			return
		}
	}
	n.t.Fatalf("entity %d does not have %s %s: %v", id, field, want, n.replica())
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
