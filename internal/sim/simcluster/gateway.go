package simcluster

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// These are as in the real shell.
const (
	steerAwayStep    = 20 * time.Millisecond
	longestSteerAway = 15 * time.Second
)

// Gateway is an address at which a gateway runs, through any number of restarts.
type Gateway struct{ *gatewayProcess }

// gatewayProcess is one run of a gateway, and the simulated shell around its core.
type gatewayProcess struct {
	node
	// index is the gateway's among all.
	index int
	view  *view.Gateway
	timer *timer
	conns []*Conn
	meter *Meter
	// draining is set from the start of a drain.
	draining bool
}

// AddGateway starts a gateway.
func (c *Cluster) AddGateway() *Gateway {
	g := &Gateway{c.startGateway(len(c.gateways))}
	c.gateways = append(c.gateways, g)
	return g
}

// Gateways returns all gateways, dead or alive, in the order in which they were added.
func (c *Cluster) Gateways() []*Gateway { return slices.Clone(c.gateways) }

func (c *Cluster) startGateway(index int) *gatewayProcess {
	g := &gatewayProcess{node: c.newNode("gateway"), index: index}
	env := &c.config.Env
	config := view.Config{World: env.World, Name: g.name, Rand: c.newRand(), Verify: c.verify, Log: env.Log}
	if c.config.Steering {
		config.URL = strconv.Itoa(index)
	}
	g.view = view.New(config)
	g.timer = c.newTimer(&g.node, g.flush)
	g.subscribe(view.Topic{Route: nodepb.Route_ROUTE_GATEWAY, Name: g.name})
	g.subscribe(view.Topic{Route: nodepb.Route_ROUTE_GATEWAYS})
	g.checkReachable()
	g.every(storeCheckInterval, func() {
		wasOK := g.storeOK
		g.checkStore()
		if g.storeOK != wasOK {
			g.checkReachable()
		}
	})
	return g
}

func (c *Cluster) verify(token string) (view.Identity, error) {
	if c.config.Verify == nil {
		return view.Identity{}, errors.New("this cluster takes no tokens; log in by user and role")
	}
	return c.config.Verify(token)
}

func (g *gatewayProcess) setTable(table rendezvous.Table) {
	g.table = table
	g.run(g.checkReachable)
}

func (g *gatewayProcess) checkReachable() {
	g.view.SetReachable(g.Now(), !g.isolated && g.table.Len() > 0 && g.mayUseStore())
	g.timer.flushSoon()
}

func (g *gatewayProcess) receive(encoded []byte) {
	g.meter.measure(len(encoded), func() { g.view.Receive(g.Now(), g.cluster.decode(encoded)) })
	g.timer.flushSoon()
}

func (g *gatewayProcess) flush() time.Time {
	var effects view.Effects
	g.meter.measure(0, func() { effects = g.view.Flush(g.Now()) })
	for _, topic := range effects.Unsubscribe {
		g.unsubscribe(topic)
	}
	for _, topic := range effects.Subscribe {
		g.subscribe(topic)
	}
	for _, envelope := range effects.Send {
		g.send(envelope)
	}
	return effects.WakeAt
}

// View returns the core of the gateway's present process, for its figures and explanations.
func (g *Gateway) View() *view.Gateway { return g.view }

// Crash ends the gateway at once. Its clients find their connections reset.
func (g *gatewayProcess) Crash() {
	g.dead = true
	for _, conn := range slices.Clone(g.conns) {
		conn.hangUp()
	}
	for topic := range g.cluster.topics {
		g.unsubscribe(topic)
	}
}

// Drain sends the gateway's clients elsewhere, and ends it. That takes a while if it can steer some of them.
func (g *Gateway) Drain() { g.drainBy(g.cluster.Now().Add(longestSteerAway)) }

// Ended reports whether the gateway has crashed, or finished draining.
func (g *Gateway) Ended() bool { return g.dead }

func (g *gatewayProcess) drainBy(deadline time.Time) {
	var busy bool
	g.draining = true
	g.run(func() {
		busy = g.view.Drain(g.Now())
		g.timer.flushSoon()
	})
	if busy && g.cluster.Now().Before(deadline) {
		g.cluster.After(steerAwayStep, func() { g.drainBy(deadline) })
		return
	}
	g.run(func() {
		for _, conn := range slices.Clone(g.conns) {
			if conn.session != nil {
				g.view.Dismiss(g.Now(), conn.session, clientpb.Reason_REASON_SHUTDOWN, "the gateway is shutting down")
			}
		}
		g.flush()
	})
	g.Crash()
}

// Isolate cuts the gateway off from the other nodes, but not from its clients, until Heal.
func (g *Gateway) Isolate() {
	g.isolated = true
	g.run(g.checkReachable)
}

// Heal undoes Freeze and Isolate, and starts the gateway again if it has ended.
func (g *Gateway) Heal() {
	if g.draining {
		g.drainBy(g.cluster.Now())
	}
	if g.dead {
		g.gatewayProcess = g.cluster.startGateway(g.index)
		return
	}
	g.thaw()
	g.isolated = false
	g.setTable(g.cluster.table)
}
