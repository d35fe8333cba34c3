//go:build unix

package chaos

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// GatewayAt starts a gateway that steers.
func (c *cluster) GatewayAt(listen string) *process {
	c.t.Helper()
	return c.Gateway("--listen", listen, "--public-url", "ws://"+listen+"/ws")
}

// passenger is a player who notes all that a move between gateways must not cause, and how long each move held up its frames.
type passenger struct {
	*player

	mu      sync.Mutex
	changes []string
	gaps    []time.Duration
	// movedAt holds the times of the last two frames in which something moved.
	movedAt [2]time.Time
}

func board(t *testing.T, c *client.Client, others int) *passenger {
	p := &passenger{player: join(t, c, market)}
	testcluster.Eventually(t, "the player has the others in view", func() bool { return len(c.Entities()) > others })
	note := func(do func()) {
		p.mu.Lock()
		defer p.mu.Unlock()
		do()
	}
	c.Listen(client.Listener{
		Remove: func(e client.Entity, _ bool) { note(func() { p.changes = append(p.changes, "remove "+e.Type()) }) },
		Move: func(e client.Entity, _ client.Motion) {
			note(func() {
				if e.ID() == p.sailor {
					p.changes = append(p.changes, fmt.Sprint("pulled to ", e.At()))
				}
				p.movedAt = [2]time.Time{p.movedAt[1], time.Now()}
			})
		},
		Gateway: func(string) { note(func() { p.gaps = append(p.gaps, time.Since(p.movedAt[0])) }) },
	})
	return p
}

func TestPlayersDoNotNoticeThatEveryGatewayIsReplaced(t *testing.T) {
	t.Parallel()
	const tick = 50 * time.Millisecond
	c, listen := start(t, worldDir(t), 1, 2, 1), testcluster.FreeAddresses(t, 2)
	ops := dial(t, "ops", client.Server, c.urls()...)
	c.gateways = []*process{c.GatewayAt(listen[0]), c.GatewayAt(listen[1])}
	c.awaitWhole()
	barrel := testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: market, At: client.Point{2, 2, 1}}).ID
	passengers := []*passenger{
		board(t, dialBy(t, client.TransportWebSocket, "ada", client.Player, c.urls()[0]), 1),
		board(t, dialBy(t, client.TransportAuto, "ben", client.Player, c.urls()[1]), 1),
	}
	var moving sync.WaitGroup
	t.Cleanup(moving.Wait)
	moving.Go(func() {
		pace := time.NewTicker(tick / 2)
		defer pace.Stop()
		for i := 0; t.Context().Err() == nil; i++ {
			<-pace.C
			_ = ops.Move(barrel, client.Point{2 + float64(i%100)/20, 2, 1})
			for _, p := range passengers {
				// A move to the same place is a command under way, and nothing that the other passenger sees.
				_ = p.Move(p.sailor, client.Point{1, 1, 1})
			}
		}
	})

	rounds := choose(2, 20)
	for round := range rounds {
		i := round % 2
		terminate(t, c.gateways[i])
		c.gateways[i] = c.GatewayAt(listen[i])
		c.awaitWhole()
	}
	testcluster.Eventually(t, "ben is on UDP again", func() bool { return passengers[1].Transport() == client.TransportUDP })
	var gaps []time.Duration
	for _, p := range passengers {
		testcluster.Do(t, p.Client, client.Set{ID: p.sailor, At: &client.Point{1, 1, 1}})
		endings, resumes := p.outages()
		p.mu.Lock()
		if len(endings)+resumes+len(p.changes) > 0 || len(p.gaps) < rounds/2 {
			t.Errorf("in %d moves, a player was told %+v and %q", len(p.gaps), endings, p.changes)
		}
		gaps = append(gaps, p.gaps...)
		p.mu.Unlock()
	}
	if slices.Sort(gaps); len(gaps) > 0 {
		measured(t, fmt.Sprint("median gap in frames of ", len(gaps), " moves"), gaps[len(gaps)/2], 2*tick)
		measured(t, "longest gap in frames of a move", gaps[len(gaps)-1], 2*tick)
	}
}
