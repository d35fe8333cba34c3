package view_test

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/process/parallel"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// crowd is a gateway's core alone, fed by stand-ins for groups whose sailors walk in circles.
type crowd struct {
	world   *world.World
	gateway *view.Gateway
	now     time.Time
	side    int
	cells   []*crowdCell
	viewers []*crowdViewer
	// building adds up the time of the rounds themselves, without the deltas before and the acknowledgements after.
	building time.Duration
}

type crowdCell struct {
	key      space.Key
	first    uint64
	count    int
	envelope *nodepb.Envelope
}

type crowdViewer struct {
	session *view.Session
	ack     clientpb.ClientMessage
	// tap, if set, is given each whole message.
	tap    func([]byte)
	pieces []byte
}

func (v *crowdViewer) Send(message []byte) {
	if message[0] == wire.ControlPrefix && v.takePiece(message[1:]) {
		return
	}
	v.ack.Ack += uint64(message[0] & 1)
	if v.tap != nil {
		v.tap(message)
	}
}

// takePiece reports whether a control message is a piece of a longer one.
func (v *crowdViewer) takePiece(message []byte) bool {
	var control clientpb.ServerMessage
	if control.UnmarshalVT(message) != nil || control.GetPiece() == nil {
		return false
	}
	v.pieces = append(v.pieces, control.GetPiece().GetData()...)
	if whole := v.pieces; control.GetPiece().GetLast() {
		v.pieces = nil
		v.Send(whole)
	}
	return true
}

func (v *crowdViewer) Congested() bool { return false }
func (v *crowdViewer) Close()          {}

// newCrowd fills a square of cells on the regatta map, whose levels it puts back to the defaults.
func newCrowd(tb testing.TB, side, perCell, viewers, foreground int) *crowd {
	return newParallelCrowd(tb, parallel.InTurn{}, side, perCell, viewers, foreground)
}

func newParallelCrowd(tb testing.TB, runner parallel.Runner, side, perCell, viewers, foreground int) *crowd {
	c := newEmptyCrowd(tb, testworld.Load(), runner, side, perCell, foreground)
	c.fill(viewers)
	return c
}

// newEmptyCrowd returns a crowd that has no viewers yet.
func newEmptyCrowd(tb testing.TB, w *world.World, runner parallel.Runner, side, perCell, foreground int) *crowd {
	c := &crowd{world: w, now: time.Unix(2e9, 0), side: side}
	rules, err := c.world.Map("regatta")
	if err != nil {
		tb.Fatal(err)
	}
	rules.Levels[schema.Foreground].Count, rules.Levels[schema.Midground].Count = foreground, 512
	c.gateway = view.New(view.Config{World: c.world, Name: "gateway", Rand: rand.New(rand.NewPCG(1, 1)), Log: slog.New(slog.DiscardHandler), Parallel: runner})
	c.gateway.SetReachable(c.now, true)
	for i := range side * side {
		key := space.Key{Kind: space.CellGrain, Map: "regatta", Cell: space.Cell{int32(i % side), int32(i / side)}}
		c.cells = append(c.cells, &crowdCell{key: key, first: uint64(1 + i*perCell), count: perCell})
	}
	return c
}

func (c *crowd) join(v *crowdViewer, at *clientpb.Point) {
	identity := view.Identity{User: schema.FormatID(uint64(len(c.viewers) + 1)), Role: clientpb.Role_ROLE_SPECTATOR}
	v.session = c.gateway.Connect(c.now, v, &clientpb.Hello{Revision: wire.Revision}, identity)
	c.answer()
	c.gateway.Handle(c.now, v.session, &clientpb.ClientMessage{Commands: []*clientpb.Command{
		{Number: 1, Op: &clientpb.Command_View{View: &clientpb.View{Map: "regatta", At: at}}},
	}})
	c.viewers = append(c.viewers, v)
}

// fill adds viewers all over the square, and lets them take in their views.
func (c *crowd) fill(viewers int) {
	for i := range viewers {
		c.join(&crowdViewer{}, &clientpb.Point{X: float64(i*7%(c.side*20)) + 0.5, Y: float64(i*13%(c.side*20)) + 0.5})
	}
	for range 3 * c.world.TickRate {
		c.round()
	}
}

func placeAt(now time.Time, cell *crowdCell, id uint64) (x, y, yaw int64) {
	angle := float64(now.UnixMilli())/1000*0.7 + float64(id)
	sin, cos := math.Sincos(angle)
	return int64(cell.key.Cell[0])*2000 + int64(200+id*611%1600) + int64(200*cos),
		int64(cell.key.Cell[1])*2000 + int64(200+id*397%1600) + int64(200*sin), int64(angle/(2*math.Pi)*256) % 256
}

// answer plays every grain that the gateway asks something of.
func (c *crowd) answer() {
	for asked := c.gateway.Flush(c.now).Send; len(asked) > 0; asked = c.gateway.Flush(c.now).Send {
		for _, in := range asked {
			out := &nodepb.Envelope{From: in.GetTo(), Body: &nodepb.Envelope_QueryResult{QueryResult: &nodepb.QueryResult{Number: in.GetQuery().GetNumber()}}}
			if follow := in.GetFollow(); follow != nil {
				out.Body = &nodepb.Envelope_Delta{Delta: c.feedReply(in.GetTo(), follow)}
			}
			c.gateway.Receive(c.now, out)
		}
	}
}

func (c *crowd) feedReply(name string, follow *nodepb.Follow) *nodepb.Delta {
	delta := &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_POSITION, Slow: follow.GetSlow(), Epoch: 1, Probe: follow.GetProbe(), Time: c.now.UnixMicro()}
	delta.Selection, delta.SelectionVersion = follow.GetSelection().GetNumber(), follow.GetSelection().GetVersion()
	if !follow.GetNeedsSnapshot() {
		return delta
	}
	delta.Kind = nodepb.DeltaKind_DELTA_KIND_SNAPSHOT
	for _, cell := range c.cells {
		if name == "regatta:map" {
			delta.Occupied = append(delta.Occupied, cell.key.String())
		} else if name == cell.key.String() {
			tick := &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_TICK, Slow: follow.GetSlow(), Epoch: 1}
			cell.envelope = &nodepb.Envelope{From: name, Body: &nodepb.Envelope_Delta{Delta: tick}}
			for id := cell.first; id < cell.first+uint64(cell.count); id++ {
				x, y, _ := placeAt(c.now, cell, id)
				delta.Entities = append(delta.Entities, &nodepb.Entity{Id: id, Whole: true, X: x, Y: y, Header: &nodepb.Header{Type: "Sailor"}})
			}
		}
	}
	return delta
}

// round moves everyone, and returns how long the gateway took over it.
func (c *crowd) round() time.Duration {
	const yawTag = 2
	tick := c.world.TickAt(c.now) + 1
	c.now = c.world.TickStart(tick)
	regatta, _ := c.world.Map("regatta")
	var due []*nodepb.Envelope
	for _, cell := range c.cells {
		delta := cell.envelope.GetDelta()
		if delta == nil || delta.GetSlow() && !c.world.Due(tick, regatta.Levels[schema.Background].Rate) {
			continue
		}
		delta.Seq, delta.Time, delta.Moves = delta.GetSeq()+1, c.now.UnixMicro(), delta.GetMoves()[:0]
		for id := cell.first; id < cell.first+uint64(cell.count); id++ {
			x, y, yaw := placeAt(c.now, cell, id)
			delta.Moves = append(delta.Moves, int64(id), x, y, 0, 1, yawTag, yaw)
		}
		due = append(due, cell.envelope)
	}
	start := time.Now()
	for _, envelope := range due {
		c.gateway.Receive(c.now, envelope)
	}
	c.now = c.now.Add(time.Second / time.Duration(2*c.world.TickRate))
	built := time.Now()
	c.answer()
	c.building += time.Since(built)
	for _, v := range c.viewers {
		c.gateway.Handle(c.now, v.session, &v.ack)
	}
	return time.Since(start)
}

func benchmarkCrowd(b *testing.B, c *crowd) {
	before, spent := c.gateway.Stats(), time.Duration(0)
	b.ReportAllocs()
	for b.Loop() {
		spent += c.round()
	}
	after := c.gateway.Stats()
	updates, bytes := float64(after.Updates-before.Updates), float64(after.Bytes-before.Bytes)
	b.ReportMetric(float64(spent)/updates, "ns/update")
	b.ReportMetric(bytes/updates, "B/update")
	b.ReportMetric(bytes/float64(len(c.viewers))/float64(b.N)*float64(c.world.TickRate)/1000, "KB/s/viewer")
}

func BenchmarkFramesFor500ViewersOf100(b *testing.B) {
	benchmarkCrowd(b, newCrowd(b, 1, 100, 500, 100))
}

func BenchmarkFramesFor200ViewersOf10000(b *testing.B) {
	benchmarkCrowd(b, newCrowd(b, 10, 100, 200, 64))
}

func TestBuildingFramesAllocatesNothingPerUpdate(t *testing.T) {
	c := newCrowd(t, 1, 100, 100, 100)
	before := c.gateway.Stats().Updates
	const rounds = 40
	allocations := testing.AllocsPerRun(rounds, func() { c.round() })
	// A round has a few of its own, such as for the stand-ins and the questions to groups.
	if updates := (c.gateway.Stats().Updates - before) / rounds; updates < 10_000 || allocations > 8 {
		t.Fatalf("%v allocations for a round of %d updates", allocations, updates)
	}
}
