package steer

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/gateway/viewer"
)

// Each pair of limits has a gap, so that a gateway which has just taken a client has no reason to pass one on.
const (
	// A gateway takes clients up to roomUntil of connections_per_gateway, and passes them on from fullFrom.
	roomUntil, fullFrom = 0.8, 0.9
	// It takes them up to takesUntil times the mean of all gateways, and passes them on from crowdedFrom times.
	takesUntil, crowdedFrom = 1.4, 1.6
	// slack is added to the first of those, and twice to the second. So few clients are no burden.
	slack = 16
	// margin is how far a client may stray out of its gateway's part of the world, in sides of a group.
	margin = 0.25
)

// placeOf reports false if the viewer looks at nothing.
func placeOf(v *viewer.Viewer) (p weighted, found bool) {
	if len(v.Views) == 0 || v.Views[0].On == nil {
		return p, false
	}
	view := v.Views[0]
	rules := view.On.Rules
	p.onMap, p.viewWidth = xxhash.Sum64String(view.On.Name), float32(2*rules.Buffer+1)
	for axis, metres := range view.Point {
		p.at[axis] = float32(metres / (rules.ChunkSize * float64(rules.GroupChunks)))
	}
	return p, true
}

// belongsHere reports whether a viewer's place, or one within the margin, is this gateway's.
func (st *Steerer) belongsHere(v *viewer.Viewer, at place) bool {
	if st.ownerOf(at) == nil {
		return true
	}
	for axis, period := range v.Views[0].On.Rules.Grid.Periods {
		for _, by := range [...]float32{-margin, margin} {
			near := at
			near.at[axis] += by
			if period > 0 && (near.at[axis] < 0 || near.at[axis] >= float32(period)) {
				near.at[axis] -= float32(period) * by / margin
			}
			if st.ownerOf(near) == nil {
				return true
			}
		}
	}
	return false
}

// ownerOf returns the gateway that a client at a place should go to, or nil if the client should stay.
func (st *Steerer) ownerOf(at place) *peer {
	if st.peers.plan == nil {
		if st.mean >= planFrom {
			// A plan is about to come.
			return nil
		}
		if best := st.byHash(at, false); best != nil && at.score(best.GetUrl()) > at.score(st.url) {
			return best
		}
		return nil
	}
	gateways := leafOf(st.peers.plan, at).GetGateways()
	if slices.Contains(gateways, st.up.Name) {
		return nil
	}
	return st.emptiest(gateways, false)
}

// refuge returns the gateway for a client that cannot stay, or nil. Clients that stand together go together.
func (st *Steerer) refuge(at place, urgent bool) *peer {
	if p := st.emptiest(leafOf(st.peers.plan, at).GetGateways(), urgent); p != nil {
		return p
	}
	if p := st.byHash(at, false); p != nil || !urgent {
		return p
	}
	return st.byHash(at, true)
}

// byHash goes by URLs, which outlast a restart.
func (st *Steerer) byHash(at place, urgent bool) (best *peer) {
	for _, p := range st.peers.all {
		if st.maySendTo(p, urgent) && (best == nil || at.score(p.GetUrl()) > at.score(best.GetUrl())) {
			best = p
		}
	}
	return best
}

func (st *Steerer) emptiest(gateways []string, urgent bool) (best *peer) {
	for _, name := range gateways {
		if p := st.peers.named(name); p != nil && st.maySendTo(p, urgent) && (best == nil || p.GetClients() < best.GetClients()) {
			best = p
		}
	}
	return best
}

func (st *Steerer) maySendTo(p *peer, urgent bool) bool {
	losesTLS := strings.HasPrefix(st.url, "wss:") && !strings.HasPrefix(p.GetUrl(), "wss:")
	return p.name != st.up.Name && p.GetRoom() > 0 && !losesTLS && (urgent || st.withinShare(int(p.GetClients())))
}

// withinShare reports whether a gateway with so many clients may take another.
func (st *Steerer) withinShare(clients int) bool { return float64(clients) < takesUntil*st.mean+slack }

// clients counts those who are expected, and not those who are leaving.
func (st *Steerer) clients() int { return st.sessions.Clients + st.expected - len(st.departures) }

// closed reports whether the gateway takes no clients, however few it has.
func (st *Steerer) closed() bool { return st.draining || st.up.Now.Before(st.restUntil) }

func (st *Steerer) room() int {
	if st.closed() {
		return 0
	}
	return max(0, int(roomUntil*float64(st.limits.ConnectionsPerGateway))-st.clients())
}

func (st *Steerer) full() bool {
	return float64(st.clients()) > fullFrom*float64(st.limits.ConnectionsPerGateway)
}

func (st *Steerer) crowded() bool { return float64(st.clients()) > crowdedFrom*st.mean+2*slack }
