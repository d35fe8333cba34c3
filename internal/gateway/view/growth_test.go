package view_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Each of these benchmarks runs at a usual size and at ten times it. Time and memory should grow tenfold at most.

// row is a gateway's core and a row of real groups on the coast, too far apart to see each other.
// The store, the map and the directory are stand-ins that answer at once.
type row struct {
	world   *world.World
	now     time.Time
	names   []string
	groups  map[string]grain.Grain
	stored  uint64
	gateway *view.Gateway
	viewers []*crowdViewer
	// longest is the longest that the gateway has taken over one message or flush.
	longest time.Duration
}

// cellsApart is the distance between two groups of a row, whose side is 20 m.
const cellsApart = 4

func newRow(tb testing.TB, groups, each int, owner string) *row {
	r := &row{world: testworld.Load(), now: time.Unix(2e9, 0), groups: map[string]grain.Grain{}, stored: 1}
	for i := range groups {
		key := space.Key{Kind: space.CellGrain, Map: "coast", Cell: space.Cell{int32(i * cellsApart)}}
		g, err := group.New(key, grain.Env{World: r.world, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			tb.Fatal(err)
		}
		record := &nodepb.Record{Activity: nodepb.Activity_ACTIVITY_ACTIVE}
		for n := range each {
			record.Entities = append(record.Entities, &nodepb.Entity{
				Id: uint64(1 + i*each + n), Whole: true, X: int64(i*cellsApart*2000 + n%2000), Header: &nodepb.Header{Type: "Sailor", Owner: owner},
			})
		}
		g.Restore(r.now, []*nodepb.Record{record}, r.stored)
		r.names, r.groups[key.String()] = append(r.names, key.String()), g
	}
	r.replaceGateway()
	return r
}

func (r *row) replaceGateway() {
	r.gateway = view.New(view.Config{World: r.world, Name: "gateway", Rand: rand.New(rand.NewPCG(r.stored, uint64(r.now.UnixNano()))), Log: slog.New(slog.DiscardHandler)})
	r.gateway.SetReachable(r.now, true)
	r.viewers = nil
	r.tick()
}

func (r *row) timed(work func()) {
	start := time.Now()
	work()
	r.longest = max(r.longest, time.Since(start))
}

// flushGroup encodes what a group sends, since decoding it is part of a gateway's work.
func (r *row) flushGroup(g grain.Grain) {
	for {
		effects := g.Flush(r.now)
		for _, envelope := range effects.Send {
			encoded, _ := envelope.MarshalVT()
			r.timed(func() {
				decoded := &nodepb.Envelope{}
				if envelope.GetRoute() != nodepb.Route_ROUTE_GRAIN && decoded.UnmarshalVT(encoded) == nil {
					r.gateway.Receive(r.now, decoded)
				}
			})
		}
		if effects.FenceCheck != 0 {
			g.FenceChecked(effects.FenceCheck)
			continue
		}
		if effects.Append == nil {
			return
		}
		r.stored++
		g.Stored(r.now, r.stored)
	}
}

func (r *row) deliver(in *nodepb.Envelope) {
	if g := r.groups[in.GetTo()]; g != nil {
		g.Receive(r.now, in)
		r.flushGroup(g)
		return
	}
	result := &nodepb.QueryResult{Number: in.GetQuery().GetNumber()}
	out := &nodepb.Envelope{From: in.GetTo(), Body: &nodepb.Envelope_QueryResult{QueryResult: result}}
	if follow := in.GetFollow(); follow != nil {
		delta := &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_POSITION, Epoch: 1, Probe: follow.GetProbe()}
		delta.Selection, delta.SelectionVersion = follow.GetSelection().GetNumber(), follow.GetSelection().GetVersion()
		if follow.GetNeedsSnapshot() {
			delta.Kind, delta.Occupied = nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, r.names
		}
		out.Body = &nodepb.Envelope_Delta{Delta: delta}
	}
	r.gateway.Receive(r.now, out)
}

// tick lets a tick pass, in which each question to a group is answered, up to ten in a row.
func (r *row) tick() {
	r.now = r.world.TickStart(r.world.TickAt(r.now) + 1).Add(time.Second / time.Duration(2*r.world.TickRate))
	for _, name := range r.names {
		r.flushGroup(r.groups[name])
	}
	for range 10 {
		var asked []*nodepb.Envelope
		r.timed(func() { asked = r.gateway.Flush(r.now).Send })
		for _, envelope := range asked {
			r.deliver(envelope)
		}
	}
	for _, v := range r.viewers {
		r.gateway.Handle(r.now, v.session, &v.ack)
	}
}

// settle runs until the viewers have been sent all that is pending.
func (r *row) settle() {
	for quiet := 0; quiet < 5; quiet++ {
		before := r.gateway.Stats()
		r.tick()
		if after := r.gateway.Stats(); after.Updates != before.Updates || after.Entities != before.Entities {
			quiet = 0
		}
	}
}

func (r *row) connect(user string, role clientpb.Role) *crowdViewer {
	v := &crowdViewer{}
	v.session = r.gateway.Connect(r.now, v, &clientpb.Hello{}, view.Identity{User: user, Role: role})
	r.viewers = append(r.viewers, v)
	return v
}

func (r *row) look(v *crowdViewer, number, follow uint64, at *clientpb.View) {
	command := &clientpb.Command{Number: number, Id: follow, Op: &clientpb.Command_View{View: at}}
	r.gateway.Handle(r.now, v.session, &clientpb.ClientMessage{Commands: []*clientpb.Command{command}})
}

// watch connects spectators, to one group after another, and checks that they get all of theirs.
func (r *row) watch(tb testing.TB, spectators, each int) {
	before := r.gateway.Stats().Updates
	for i := range spectators {
		r.connect(fmt.Sprint("spectator", i), clientpb.Role_ROLE_SPECTATOR)
	}
	r.tick()
	for i, v := range r.viewers {
		r.look(v, 1, 0, &clientpb.View{Map: "coast", At: &clientpb.Point{X: float64(i%len(r.names)*cellsApart*20 + 10)}})
	}
	r.settle()
	if states := r.gateway.Stats().Updates - before; states < uint64(spectators*each) {
		tb.Fatalf("%d spectators got %d states", spectators, states)
	}
}

func atBothSizes(b *testing.B, unit string, usual int, run func(b *testing.B, size int) *row) {
	for _, size := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprintf("%s=%d", unit, size), func(b *testing.B) {
			b.ReportAllocs()
			r := run(b, size)
			b.ReportMetric(r.longest.Seconds()*1000, "longest-ms")
		})
	}
}

func BenchmarkGrowthOfTheFirstViewOfAGroup(b *testing.B) {
	atBothSizes(b, "entities", 10_000, func(b *testing.B, size int) *row {
		r := newRow(b, 1, size, "")
		for b.Loop() {
			r.replaceGateway()
			r.watch(b, 1, size)
		}
		return r
	})
}

func BenchmarkGrowthOfJoining(b *testing.B) {
	atBothSizes(b, "clients", 1000, func(b *testing.B, size int) *row {
		r := newRow(b, size/20, 20, "")
		for b.Loop() {
			r.replaceGateway()
			r.watch(b, size, 20)
		}
		return r
	})
}

func BenchmarkGrowthOfLeaving(b *testing.B) {
	atBothSizes(b, "clients", 1000, func(b *testing.B, size int) *row {
		r := newRow(b, size/20, 20, "")
		for b.Loop() {
			b.StopTimer()
			r.watch(b, size, 20)
			r.longest = 0
			b.StartTimer()
			for _, v := range r.viewers {
				r.gateway.Disconnect(r.now, v.session)
			}
			r.viewers = nil
			r.settle()
		}
		return r
	})
}

func BenchmarkGrowthOfLeavingWhatAPlayerOwns(b *testing.B) {
	atBothSizes(b, "entities", 4000, func(b *testing.B, size int) *row {
		r := newRow(b, 1, size, "ann")
		for b.Loop() {
			b.StopTimer()
			r.replaceGateway()
			r.watch(b, 1, size)
			ann := r.connect("ann", clientpb.Role_ROLE_PLAYER)
			r.tick()
			before := r.gateway.Stats().Updates
			r.look(ann, 1, 1, &clientpb.View{})
			r.settle()
			if states := r.gateway.Stats().Updates - before; states < uint64(size) {
				b.Fatalf("the player got %d states", states)
			}
			r.longest = 0
			b.StartTimer()
			r.look(ann, 2, 0, &clientpb.View{})
			r.settle()
		}
		return r
	})
}

// Each group has one viewer and one call a tick.
func BenchmarkGrowthOfATickOfCalls(b *testing.B) {
	atBothSizes(b, "viewers", 300, func(b *testing.B, size int) *row {
		r := newRow(b, size, 1, "")
		r.watch(b, size, 1)
		r.longest = 0
		before, seq := r.gateway.Stats().Frames, uint64(0)
		for b.Loop() {
			expires := r.now.Add(time.Minute).Unix()
			for i, name := range r.names {
				seq++
				body := &clientpb.Command{Id: uint64(i + 1), Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Flare"}}}
				batch := &nodepb.Commands{Sender: 1, Commands: []*nodepb.Command{{Seq: seq, Expires: expires, Role: clientpb.Role_ROLE_SERVER, Body: body}}}
				r.deliver(&nodepb.Envelope{From: "other", FromGateway: true, To: name, Body: &nodepb.Envelope_Commands{Commands: batch}})
			}
			r.tick()
		}
		if frames := r.gateway.Stats().Frames - before; frames < seq {
			b.Fatalf("%d frames for %d calls", frames, seq)
		}
		return r
	})
}
