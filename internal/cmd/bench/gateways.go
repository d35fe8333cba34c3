package bench

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/host/node"
)

const (
	// steeringSettles is how long gateways are given to divide the world and pass their clients on, once all have joined.
	steeringSettles = 12 * time.Second
	// sameFrame is the most that lies between two callbacks of one frame.
	sameFrame = 2 * time.Millisecond
)

// Gateways is what a run on several gateways adds to its report.
type Gateways struct {
	Steered bool `json:"steered"`
	// ActiveGroups counts the groups that hold an entity, and the map's own.
	ActiveGroups int `json:"active_groups"`
	// Clients and FollowedGroups have a figure for each gateway, from the end of the measured time.
	Clients        []int `json:"clients"`
	FollowedGroups []int `json:"followed_groups"`
	// LargestShare is the most of the active groups that one gateway follows.
	LargestShare float64 `json:"largest_share"`
	// Moves counts the clients that were steered in the measured time.
	Moves int64 `json:"moves"`
	// Gaps holds the time between the last frame before a move and the first after it, for each move of a bot that runs the SDK.
	Gaps []float64 `json:"gaps_ms"`
}

// gatewayTally gathers a run's Gateways.
type gatewayTally struct {
	mu sync.Mutex
	Gateways
	err error
}

// freeAddress finds a port for a gateway, which must know its URL before it starts.
func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", node.AnyPort)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// urlFor deals bots to the gateways in turn, as a balancer would. Full bots are evenly spaced, so they are counted apart.
func (r *run) urlFor(number int) string {
	if len(r.gatewayURLs) == 0 {
		return r.URL
	}
	return r.gatewayURLs[(number+number/fullEvery)%len(r.gatewayURLs)]
}

// countGroups asks the gateways what they hold.
func (r *run) countGroups() {
	status, err := admin.Client{Address: r.admin}.Status(context.Background())
	t := &r.tally
	t.err = err
	for _, gateway := range status.Gateways {
		t.Clients, t.FollowedGroups = append(t.Clients, gateway.Clients), append(t.FollowedGroups, gateway.Groups)
	}
}

func activeGroups(truth map[client.ID]client.Entity) int {
	cells := map[[2]int]bool{}
	for _, e := range truth {
		cells[groupOf(&Walker{At: e.MapAt()})] = true
	}
	return len(cells) + 1
}

// noteMove counts a bot that has been steered, with the gap in its frames unless that is zero.
func (r *run) noteMove(gap time.Duration) {
	if t := &r.tally; r.measuring.Load() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.Moves++
		if gap > 0 {
			t.Gaps = append(t.Gaps, float64(gap.Microseconds())/1000)
		}
	}
}

func (r *run) reportGateways() *Gateways {
	if r.Gateways < 2 {
		return nil
	}
	g := &r.tally.Gateways
	g.Steered = !r.Unsteered
	g.LargestShare = float64(slices.Max(append(g.FollowedGroups, 0))) / float64(g.ActiveGroups)
	slices.Sort(g.Gaps)
	return g
}

// frameClock tells from a bot's callbacks how long it has had to wait for a frame. Something in view must move in every tick.
type frameClock struct{ last, beforeLast time.Time }

func (c *frameClock) note(now time.Time) {
	if now.Sub(c.last) > sameFrame {
		c.beforeLast = c.last
	}
	c.last = now
}

func (c *frameClock) gap() time.Duration {
	if c.beforeLast.IsZero() {
		return 0
	}
	return c.last.Sub(c.beforeLast)
}
