package mirror

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// A snapshot is asked for again after firstPatience, then ever less often.
	firstPatience = 300 * time.Millisecond
	maxPatience   = 1200 * time.Millisecond
	// maxEarly bounds the deltas that are kept while a snapshot is awaited.
	maxEarly = 64
)

// group is a feed that the mirror follows.
type group struct {
	key     space.Key
	name    string
	on      *Map
	members []*Entity

	// wasSlow is set until the first snapshot after a switch from the slow feed.
	slow, wasSlow bool
	epoch, seq    uint64
	// snapshot is the number of the last page that was applied.
	snapshot uint64
	// loading is nil unless the snapshot has further pages.
	loading *loading
	// newest is the highest epoch heard of, and haunted is set if an older one has since sent a snapshot.
	newest  uint64
	haunted bool
	// broken is set while only a snapshot will do.
	broken   bool
	early    []*nodepb.Delta
	askAt    time.Time
	patience time.Duration
	// since is the first probe of this following, and confirmed the newest that has been answered.
	since, confirmed uint64
	dropped          bool
}

func (m *Mirror) subscribe(g *group, on bool) {
	route := nodepb.Route_ROUTE_FEED
	if g.slow {
		route = nodepb.Route_ROUTE_SLOW_FEED
	}
	m.Subscriptions = append(m.Subscriptions, Subscription{Topic{route, g.name}, on})
}

func (m *Mirror) follow(on *Map, key space.Key, slow bool) {
	g := &group{key: key, name: key.String(), on: on, slow: slow}
	on.groups[key], m.groups[g.name], m.followed = g, g, append(m.followed, g)
	m.start(g)
}

func (m *Mirror) start(g *group) {
	m.probe++
	g.since, g.seq, g.early, g.broken = m.probe, 0, nil, false
	m.subscribe(g, true)
	m.lose(g)
}

func (m *Mirror) switchFeed(g *group) {
	m.subscribe(g, false)
	g.slow, g.wasSlow = !g.slow, g.slow
	m.start(g)
}

func (m *Mirror) unfollow(g *group) {
	m.subscribe(g, false)
	for len(g.members) > 0 {
		if e := g.members[len(g.members)-1]; e.Home.Key == g.key && !g.on.wants(g.key) {
			m.remove(e)
		} else {
			m.abandon(e, 0)
		}
	}
	if g.key.Kind == space.MapGrain {
		clear(g.on.occupied)
	}
	delete(g.on.groups, g.key)
	delete(m.groups, g.name)
	g.dropped, g.loading = true, nil
}

// lose gives up on the deltas, and asks for a snapshot.
func (m *Mirror) lose(g *group) {
	if !g.broken {
		g.broken, g.loading, g.patience = true, nil, firstPatience
		m.ask(g)
	}
}

func (m *Mirror) ask(g *group) {
	g.askAt = m.now.Add(g.patience)
	sure := g.haunted || g.confirmed < g.on.doubtedAt && m.now.Before(g.on.doubtedUntil)
	m.send(g, &nodepb.Follow{NeedsSnapshot: g.broken, FenceCheck: sure})
}

// send adds to a question how far the mirror has got.
func (m *Mirror) send(g *group, follow *nodepb.Follow) {
	follow.Slow, follow.Epoch, follow.Seq, follow.Probe = g.slow, g.epoch, g.seq, m.probe
	m.Send = append(m.Send, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: g.name, Body: &nodepb.Envelope_Follow{Follow: follow}})
}

func (m *Mirror) sweepGroups(poll bool) {
	for _, g := range m.followed {
		if poll || !g.on.isOccupied(g.key) {
			g.on.reconsider(g.key)
		}
		switch {
		case g.dropped:
		case g.broken && !m.now.Before(g.askAt):
			g.patience = min(maxPatience, 2*g.patience)
			m.ask(g)
		case poll && !g.broken:
			m.ask(g)
		}
	}
	m.followed = slices.DeleteFunc(m.followed, func(g *group) bool { return g.dropped })
}

// Receive takes a delta. What an older epoch says is ignored: that activation has been replaced.
func (m *Mirror) Receive(from string, delta *nodepb.Delta) {
	g := m.groups[from]
	if g == nil || delta.GetSlow() != g.slow {
		return
	}
	if delta.GetEpoch() < g.newest {
		// If it is what answers this mirror, asking it for proof ends it.
		g.haunted = g.haunted || g.broken && delta.GetKind() == nodepb.DeltaKind_DELTA_KIND_SNAPSHOT
		return
	}
	g.newest = delta.GetEpoch()
	behind := g.precedes(delta)
	switch delta.GetKind() {
	case nodepb.DeltaKind_DELTA_KIND_TICK:
		if behind && !m.applyNext(g, delta) {
			g.early = append(g.early[max(0, len(g.early)-maxEarly):], delta)
			m.lose(g)
		}
	case nodepb.DeltaKind_DELTA_KIND_SNAPSHOT:
		if delta.GetFromId() == 0 {
			m.receiveFirstPage(g, delta)
		} else {
			m.receiveLaterPage(g, delta)
		}
	case nodepb.DeltaKind_DELTA_KIND_POSITION:
		if behind {
			m.lose(g)
		} else if g.whole() {
			g.confirmed = max(g.confirmed, delta.GetProbe())
		}
	default:
	}
}

// precedes reports whether the mirror has yet to reach a delta's place in the feed.
func (g *group) precedes(delta *nodepb.Delta) bool {
	return delta.GetEpoch() > g.epoch || delta.GetSeq() > g.seq
}

func (m *Mirror) applyNext(g *group, delta *nodepb.Delta) bool {
	if g.broken || delta.GetEpoch() != g.epoch || delta.GetSeq() != g.seq+1 {
		return false
	}
	g.seq++
	m.apply(g, delta)
	return true
}

func (m *Mirror) apply(g *group, delta *nodepb.Delta) {
	for _, entity := range delta.GetEntities() {
		if g.loading != nil && entity.GetWhole() {
			g.loading.present[entity.GetId()] = true
		}
		if !g.awaits(entity.GetId()) {
			m.applyEntity(g, entity, delta.GetTime())
		}
	}
	for _, entity := range delta.GetDeparted() {
		if m.entities[entity.GetId()] != nil {
			m.applyEntity(g, entity, delta.GetTime())
		}
	}
	if !m.applyMoves(g, delta.GetMoves(), delta.GetTime()) {
		m.log.Error("a delta is malformed", "group", g.name)
		m.lose(g)
	}
	for _, event := range delta.GetEvents() {
		if !g.awaits(event.GetId()) {
			m.applyEvent(event)
		}
	}
	for _, gone := range delta.GetGone() {
		if !g.awaits(gone.GetId()) {
			m.applyGone(gone)
		}
	}
	if g.key.Kind == space.MapGrain {
		firstPage := delta.GetKind() == nodepb.DeltaKind_DELTA_KIND_SNAPSHOT && delta.GetFromId() == 0
		g.on.applyOccupancy(delta.GetVacated(), delta.GetOccupied(), firstPage)
	}
}
