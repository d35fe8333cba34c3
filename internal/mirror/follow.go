package mirror

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/space"
)

const (
	// A snapshot is asked for again after firstPatience, then ever less often: it may just be large.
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
	// snapshot is the number of the last that was applied.
	snapshot uint64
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
	g.dropped = true
}

// lose gives up on the deltas, and asks for a snapshot.
func (m *Mirror) lose(g *group) {
	if !g.broken {
		g.broken, g.patience = true, firstPatience
		m.ask(g)
	}
}

func (m *Mirror) ask(g *group) {
	g.askAt = m.now.Add(g.patience)
	sure := g.haunted || g.confirmed < g.on.doubtedAt && m.now.Before(g.on.doubtedUntil)
	m.Send = append(m.Send, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: g.name, Body: &nodepb.Envelope_Follow{
		Follow: &nodepb.Follow{Slow: g.slow, Epoch: g.epoch, Seq: g.seq, Broken: g.broken, Probe: m.probe, Sure: sure},
	}})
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
	behind := delta.GetEpoch() > g.epoch || delta.GetSeq() > g.seq
	switch delta.GetKind() {
	case nodepb.DeltaKind_DELTA_KIND_TICK:
		if behind && !m.applyNext(g, delta) {
			g.early = append(g.early[max(0, len(g.early)-maxEarly):], delta)
			m.lose(g)
		}
	case nodepb.DeltaKind_DELTA_KIND_SNAPSHOT:
		if delta.GetProbe() >= g.since && (behind || g.broken && delta.GetSeq() == g.seq && delta.GetSnapshot() >= g.snapshot) {
			m.applySnapshot(g, delta)
		} else if !g.broken && delta.GetSeq() < g.seq {
			g.confirmed = max(g.confirmed, delta.GetProbe())
		}
	case nodepb.DeltaKind_DELTA_KIND_POSITION:
		if behind {
			m.lose(g)
		} else if !g.broken {
			g.confirmed = max(g.confirmed, delta.GetProbe())
		}
	default:
	}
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
		m.applyEntity(g, entity, delta.GetTime())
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
		m.applyEvent(event)
	}
	for _, gone := range delta.GetGone() {
		m.applyGone(gone)
	}
	if g.key.Kind == space.MapGrain {
		g.on.applyOccupancy(delta.GetVacated(), delta.GetOccupied(), delta.GetKind() == nodepb.DeltaKind_DELTA_KIND_SNAPSHOT)
	}
}

func (m *Mirror) applySnapshot(g *group, snapshot *nodepb.Delta) {
	if g.confirmed >= g.since {
		m.GapSnapshots++
	}
	g.epoch, g.seq, g.broken, g.haunted = snapshot.GetEpoch(), snapshot.GetSeq(), false, false
	m.apply(g, snapshot)
	// Whatever the snapshot shows to have left did so before this answer.
	g.confirmed, g.snapshot = max(g.confirmed, snapshot.GetProbe()), snapshot.GetSnapshot()
	g.wasSlow = false

	present := make(map[uint64]bool, len(snapshot.GetEntities()))
	for _, entity := range snapshot.GetEntities() {
		present[entity.GetId()] = true
	}
	for _, e := range slices.Backward(g.members) {
		if !present[e.ID] {
			m.abandon(e, vanishGrace)
		}
	}

	early := g.early
	g.early = nil
	slices.SortFunc(early, func(a, b *nodepb.Delta) int { return cmp.Compare(a.GetSeq(), b.GetSeq()) })
	for _, delta := range early {
		m.Receive(g.name, delta)
	}
}
