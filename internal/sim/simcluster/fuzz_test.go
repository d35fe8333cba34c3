package simcluster_test

import (
	"fmt"
	"math/rand/v2"
	"runtime/metrics"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/space"
)

// These targets play one short story and spoil envelopes or records in it, so that the core which
// gets one is in the middle of real work. Whatever becomes of the story, no core may panic or run away.
// Untouched, it takes far less than these bounds.
const (
	maxEnvelopes = 100_000
	maxAllocated = 256 << 20
)

func FuzzEnvelopeToGroup(f *testing.F)     { fuzz(f, envelopes(toGroup)) }
func FuzzEnvelopeToDirectory(f *testing.F) { fuzz(f, envelopes(toDirectory)) }
func FuzzEnvelopeToGateway(f *testing.F)   { fuzz(f, envelopes(toGateway)) }
func FuzzStoredRecord(f *testing.F)        { fuzz(f, records) }

func toGateway(e *nodepb.Envelope) bool { return e.GetRoute() != nodepb.Route_ROUTE_GRAIN }

func toGroup(e *nodepb.Envelope) bool { return !toGateway(e) && !toDirectory(e) }

func toDirectory(e *nodepb.Envelope) bool {
	key, err := space.ParseKey(e.GetTo())
	return !toGateway(e) && err == nil && key.Kind == space.DirectoryGrain
}

// A source plays the story, and shows some of its messages to a visitor that may change them.
type source func(tb testing.TB, s *story, visit func(proto.Message))

func envelopes(chosen func(*nodepb.Envelope) bool) source {
	return func(tb testing.TB, s *story, visit func(proto.Message)) {
		s.play(tb, simcluster.Taps{Deliver: func(e *nodepb.Envelope) {
			if route, to := e.GetRoute(), e.GetTo(); chosen(e) {
				visit(e)
				e.Route, e.To = route, to
			}
		}})
	}
}

func records(tb testing.TB, s *story, visit func(proto.Message)) {
	s.play(tb, simcluster.Taps{Append: func(_ string, write *nodepb.Append, _ uint64) {
		if record := new(nodepb.Record); len(write.Record) > 0 && !s.crashed && record.UnmarshalVT(write.Record) == nil {
			visit(record)
			write.Record, _ = record.MarshalVT()
		}
	}})
}

func fuzz(f *testing.F, from source) {
	// Most messages are like an earlier one, so the seeds are the first of each size.
	seeded, position, random := map[int]bool{}, uint16(0), rand.NewChaCha8([32]byte{})
	from(f, &story{}, func(message proto.Message) {
		if encoded, _ := proto.Marshal(message); !seeded[len(encoded)/8] {
			seeded[len(encoded)/8] = true
			edits := make([]byte, 64)
			_, _ = random.Read(edits)
			f.Add(position, encoded, edits)
		}
		position++
	})
	f.Fuzz(func(t *testing.T, at uint16, encoded, edits []byte) { from.spoil(t, int(at), encoded, edits) })
}

// spoil puts encoded in the place of one message. From that one on, each pair of edits changes a message.
func (from source) spoil(tb testing.TB, at int, encoded, edits []byte) {
	s, position := &story{}, 0
	from(tb, s, func(message proto.Message) {
		if position == at {
			// What was read before an error is as good a message as any. Bytes that do not decode reach no core.
			_ = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(encoded, message)
		}
		position++
		if position > at && len(edits) >= 2 {
			edit(message, int(edits[0]), int(edits[1]), s.ids)
			edits = edits[2:]
		}
	})
}

func TestTheFuzzersStoryGoesWellUnlessItIsSpoilt(t *testing.T) {
	s := &story{}
	if s.play(t, simcluster.Taps{}); len(s.mishaps) > 0 {
		t.Fatal(s.mishaps)
	}
}

// story has a little of everything that nodes say and store, and a crash after which it is all loaded again.
type story struct {
	*simcluster.Cluster
	ids     []uint64
	reply   *clientpb.Reply
	crashed bool
	mishaps []*clientpb.Command
}

func (s *story) play(tb testing.TB, taps simcluster.Taps) {
	tamper, envelopes, before := taps.Deliver, 0, allocated()
	taps.Deliver = func(e *nodepb.Envelope) {
		if envelopes++; envelopes > maxEnvelopes {
			tb.Fatalf("the cores do not stop talking: %v", e)
		} else if tamper != nil {
			tamper(e)
		}
	}
	s.Cluster = simcluster.New(simcluster.Config{Env: grain.Env{World: testworld.Load()}, Gateways: 2, Taps: taps})
	s.Faults = simcluster.Faults{Delay: time.Millisecond, StoreDelay: time.Millisecond}
	server, player := s.connect("keeper", clientpb.Role_ROLE_SERVER, 0), s.connect("ada", clientpb.Role_ROLE_PLAYER, 1)
	s.do(server, 0, `presence {}`)
	s.do(server, 0, `serve {methods: "Trade"}`)
	s.do(server, 0, `view {map: "regatta" at {}}`)
	sailor := s.do(player, 0, `key: "k" spawn {type: "Sailor" map: "regatta" at {x: 1}}`)
	ferry := s.do(server, 0, `spawn {type: "Ferry" map: "regatta" at {x: 9} name: "ferry"}`)
	barrel := s.do(server, 0, `spawn {type: "Barrel" map: "regatta" at {x: 2} fields {field: "mark" json: "\"`+longMark+`\""}}`)
	s.do(player, sailor, `view {}`)
	s.do(player, sailor, `set {at {x: 3} fields [{field: "yaw" number: 90}, {field: "signal" number: 2}]}`)
	s.do(player, sailor, `call {method: "Trade" args: "{}"}`)
	s.do(player, sailor, `call {method: "Sing" args: "{}"}`)
	s.do(server, barrel, `set {fields {field: "mark" json: "\"`+longMark+`!\""} edits {field: "notches" append: "[1]"}}`)
	s.do(player, sailor, `set {at {x: 25}}`)
	s.do(server, barrel, `attach {parent: %d}`, ferry)
	s.do(server, 0, `spawn {type: "Ripple" map: "wreck/1" at {}}`)
	s.Run(1100 * time.Millisecond)

	s.crashed = true
	shard := s.Shards()[0]
	shard.Crash()
	shard.DeclareDead()
	s.AddShard()
	s.do(server, sailor, `own {owner: "ada"}`)
	s.do(server, ferry, `set {at {x: 12} fields {field: "bearing" number: 45}}`)
	s.do(server, barrel, `get {}`)
	s.do(server, 0, `list {map: "regatta" box [{}, {x: 30 y: 1 z: 1}]}`)
	s.do(server, ferry, `teleport {map: "wreck/1"}`)
	s.do(server, 0, `drop {map: "wreck/1"}`)
	s.do(server, 0, `kick {user: "ada"}`)
	s.Run(1500 * time.Millisecond)
	if used := allocated() - before; used > maxAllocated {
		tb.Fatalf("the cores allocated %d MiB", used>>20)
	}
}

// longMark is long enough for a change to it to travel as a patch.
const longMark = "a mark that goes on and on, for rather more than sixty-four bytes in all"

func (s *story) connect(user string, role clientpb.Role, gateway int) *simcluster.Client {
	var c *simcluster.Client
	c = s.Connect(simcluster.ClientConfig{User: user, Role: role, Gateway: gateway, OnEvent: func(e replica.Event) {
		if e.Kind == replica.Replied {
			s.reply = e.Reply
		} else if ticket := e.Call.GetCall(); ticket != 0 {
			c.Submit(&clientpb.Command{Quiet: true, Op: &clientpb.Command_Answer{Answer: &clientpb.Answer{Call: ticket, Result: "{}"}}}, nil)
		}
	}})
	return c
}

func (s *story) do(by *simcluster.Client, id uint64, format string, args ...any) (spawned uint64) {
	command := &clientpb.Command{}
	if err := prototext.Unmarshal(fmt.Appendf(nil, format, args...), command); err != nil {
		panic(err)
	}
	command.Id, s.reply = id, nil
	if by.Submit(command, nil) != nil || !s.RunUntil(2*time.Second, func() bool { return s.reply != nil }) || s.reply.GetFailure() != nil {
		s.mishaps = append(s.mishaps, command)
	}
	if spawned = s.reply.GetId(); spawned != 0 {
		s.ids = append(s.ids, spawned)
	}
	s.Run(60 * time.Millisecond)
	return spawned
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
