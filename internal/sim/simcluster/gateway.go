package simcluster

import (
	"errors"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// Gateway is an address at which a gateway runs, through any number of restarts.
type Gateway struct{ life *gatewayLife }

type gatewayLife struct {
	node
	view  *view.Gateway
	core  *core
	conns []*Conn
}

// AddGateway starts a gateway.
func (l *Cluster) AddGateway() *Gateway {
	g := &Gateway{l.startGateway()}
	l.gateways = append(l.gateways, g)
	return g
}

// Gateways returns all gateways, dead or alive, in the order in which they were added.
func (l *Cluster) Gateways() []*Gateway { return slices.Clone(l.gateways) }

func (l *Cluster) startGateway() *gatewayLife {
	g := &gatewayLife{node: l.newNode("gateway")}
	env := &l.config.Env
	g.view = view.New(view.Config{World: env.World, Name: g.name, Rand: l.newRand(), Verify: l.verify, Log: env.Log})
	g.core = l.newCore(&g.node, g.flush)
	l.subscribe(g, view.Topic{Route: nodepb.Route_ROUTE_GATEWAY, Name: g.name})
	l.subscribe(g, view.Topic{Route: nodepb.Route_ROUTE_GATEWAYS})
	g.checkReachable()
	g.every(lookEvery, func() {
		wasFit := g.fit
		g.lookAtStore()
		if g.fit != wasFit {
			g.checkReachable()
		}
	})
	return g
}

func (l *Cluster) verify(token string) (view.Identity, error) {
	if l.config.Verify == nil {
		return view.Identity{}, errors.New("this cluster takes no tokens; log in by user and role")
	}
	return l.config.Verify(token)
}

func (g *gatewayLife) believe(placement rendezvous.Table) {
	g.placement = placement
	g.run(g.checkReachable)
}

func (g *gatewayLife) checkReachable() {
	g.view.SetReachable(g.Now(), !g.isolated && g.placement.Len() > 0 && g.trustsStore())
	g.core.stir()
}

func (g *gatewayLife) receive(envelope *nodepb.Envelope) {
	g.view.Receive(g.Now(), envelope)
	g.core.stir()
}

func (g *gatewayLife) flush() time.Time {
	effects := g.view.Flush(g.Now())
	for _, topic := range effects.Unsubscribe {
		g.loom.unsubscribe(g, topic)
	}
	for _, topic := range effects.Subscribe {
		g.loom.subscribe(g, topic)
	}
	for _, envelope := range effects.Send {
		g.send(envelope)
	}
	return effects.WakeAt
}

// View returns the core of the gateway's present life, for its figures and explanations.
func (g *Gateway) View() *view.Gateway { return g.life.view }

// Crash ends the gateway at once. Its clients find their connections reset.
func (g *Gateway) Crash() {
	life := g.life
	life.dead = true
	for _, c := range slices.Clone(life.conns) {
		c.hangUp()
	}
	for topic := range life.loom.topics {
		life.loom.unsubscribe(life, topic)
	}
}

// Drain sends the gateway's clients elsewhere, and ends it.
func (g *Gateway) Drain() {
	life := g.life
	life.run(func() {
		for _, c := range slices.Clone(life.conns) {
			if c.session != nil {
				life.view.Dismiss(life.Now(), c.session, clientpb.Reason_REASON_SHUTDOWN, "the gateway is shutting down")
			}
		}
		life.flush()
	})
	g.Crash()
}

// Freeze stops the gateway in its tracks, until Heal.
func (g *Gateway) Freeze() { g.life.frozen = true }

// Isolate cuts the gateway off from the other nodes, but not from its clients, until Heal.
func (g *Gateway) Isolate() {
	g.life.isolated = true
	g.life.run(g.life.checkReachable)
}

// Heal undoes Freeze and Isolate, and starts the gateway again if it has ended.
func (g *Gateway) Heal() {
	life := g.life
	if life.dead {
		g.life = life.loom.startGateway()
		return
	}
	life.thaw()
	life.isolated = false
	life.believe(life.loom.members)
}
