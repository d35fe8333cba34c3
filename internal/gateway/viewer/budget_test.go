package viewer_test

import (
	"math/rand/v2"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testgateway"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// narrowConn is a connection that knows its path's budget, and counts what it is sent.
type narrowConn struct {
	t       *testing.T
	decoder *wire.Decoder
	budget  int
	frames  uint64
	bytes   int
	updates [schema.Levels]int
}

func (c *narrowConn) Budget() int   { return c.budget }
func (*narrowConn) Congested() bool { return false }
func (*narrowConn) Close()          {}

func (c *narrowConn) Send(data []byte) {
	if data[0] == wire.ControlPrefix {
		return
	}
	frame, err := c.decoder.Decode(data)
	if err != nil {
		c.t.Fatal(err)
	}
	c.frames, c.bytes = c.frames+1, c.bytes+len(data)
	for _, state := range frame.States {
		c.updates[state.Level]++
	}
}

func TestOnANarrowPathFarEntitiesSlowDownAndNearOnesKeepTheirRate(t *testing.T) {
	const barrels, seconds = 200, 4
	p, random := testgateway.New(t), rand.New(rand.NewPCG(1, 2))
	for id := range uint64(barrels) {
		p.Entities = append(p.Entities, barrel(id+1, 3*int64(id)))
	}
	conn := &narrowConn{t: t, decoder: wire.NewDecoder(p.World.Schema, 0)}
	s := p.Connect(conn, &clientpb.Hello{}, access.Identity{User: "vic", Role: spectator})
	p.Flush()
	view, _ := s.Viewer.ViewNamed("")
	view.Look(1, "coast", [3]float64{})
	play := func(budget int) (bytesPerSecond, near, far int) {
		conn.budget = budget
		for tick := range (1 + seconds) * p.World.TickRate {
			if tick == p.World.TickRate {
				conn.bytes, conn.updates = 0, [schema.Levels]int{}
			}
			delta := &nodepb.Delta{}
			for id := range uint64(barrels) {
				delta.Entities = append(delta.Entities, &nodepb.Entity{Id: id + 1, X: 3 * int64(id), Y: random.Int64N(8) + 8*int64(tick%2)})
			}
			p.Publish(delta)
			p.Tick(1)
			s.Receive(&clientpb.ClientMessage{Ack: conn.frames}, nil)
		}
		return conn.bytes / seconds, conn.updates[schema.Foreground], conn.updates[schema.Midground] + conn.updates[schema.Background]
	}

	wide, allNear, allFar := play(0)
	budget := wide * 3 / 4
	sent, near, far := play(budget)
	t.Logf("wide: %d B/s, %d near, %d far; narrow: %d B/s, %d near, %d far", wide, allNear, allFar, sent, near, far)
	if sent > budget*21/20 || near < allNear*19/20 || far == 0 || far >= allFar {
		t.Errorf("a budget of %d B/s was not spent on near entities first", budget)
	}
	if _, near, far = play(0); near < allNear*19/20 || far < allFar*19/20 {
		t.Errorf("on a wide path again there were %d near updates and %d far ones", near, far)
	}
}
