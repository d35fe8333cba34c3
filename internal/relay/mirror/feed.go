package mirror

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// A snapshot, or a page of one, is asked for again after firstRetry, then ever less often.
	firstRetry   = 300 * time.Millisecond
	longestRetry = 1200 * time.Millisecond
)

// feedState is how far the mirror can trust its copy of one group.
//
//	state                             on                                      becomes
//	(not followed)                    a viewer needs the group                awaitingSnapshot
//	awaitingSnapshot                  a snapshot from a replaced epoch        staleEpochSeen
//	awaitingSnapshot, staleEpochSeen  the first page of a snapshot            loadingPages
//	loadingPages                      the last page, which may be the first   live
//	loadingPages, live                a first page ahead of the mirror        loadingPages
//	loadingPages, live                a gap, a new epoch, a delta that does   awaitingSnapshot
//	                                  not fit, or a switch to another feed
//	any                               no viewer needs the group               unfollowed
//
// Being live does not make the copy current, since the last delta may have been lost. See probes.go for that.
type feedState uint8

const (
	// awaitingSnapshot keeps deltas for later, and asks for a snapshot until one comes.
	awaitingSnapshot feedState = iota
	// staleEpochSeen is awaitingSnapshot while a replaced activation is what answers. Requests
	// then ask for a fence check, which makes that activation find out and stop.
	staleEpochSeen
	// loadingPages applies deltas to the entities whose page has come.
	loadingPages
	// live has all of the group as of epoch and seq.
	live
	unfollowed
)

// group is a feed that the mirror follows.
type group struct {
	key     space.Key
	name    string
	on      *Map
	members []*Entity
	// wasSlow is set until the first snapshot after a switch from the slow feed.
	slow, wasSlow bool
	// partial is zero unless the feed is a partial one. Then it is firstProbe, and only is the entities asked for, in order.
	partial uint64
	only    []uint64
	// selection is zero unless the feed is a selective one.
	selection uint64

	state feedState
	// epoch and seq are the mirror's place in the feed, and pageNumber is that of the last page applied.
	epoch, seq, pageNumber uint64
	// newestEpoch is the highest heard of, applied or not.
	newestEpoch uint64
	// loading is set in the state loadingPages.
	loading *loading
	// early holds the deltas that came while a snapshot was awaited.
	early      []*nodepb.Delta
	askAt      time.Time
	retryAfter time.Duration
	// firstProbe is the probe with which the mirror began on this feed, and confirmed the newest that has been answered.
	firstProbe, confirmed uint64
}

func (g *group) needsSnapshot() bool { return g.state == awaitingSnapshot || g.state == staleEpochSeen }
func (g *group) takesDeltas() bool   { return g.state == loadingPages || g.state == live }

func (m *Mirror) subscribe(g *group, on bool) {
	if g.partial != 0 {
		return
	}
	route := nodepb.Route_ROUTE_FEED
	if g.slow {
		route = nodepb.Route_ROUTE_SLOW_FEED
	}
	m.Subscriptions = append(m.Subscriptions, Subscription{Topic{route, g.name}, on})
}

// follow and switchFeed take nil in place of only for all of the group.
func (m *Mirror) follow(on *Map, key space.Key, slow bool, only []uint64) {
	g := &group{key: key, name: key.String(), on: on, slow: slow, only: only}
	on.groups[key], m.groups[g.name] = g, g
	m.followed = append(m.followed, g)
	m.startFeed(g)
}

func (m *Mirror) switchFeed(g *group, slow bool, only []uint64) {
	m.subscribe(g, false)
	switch {
	case g.partial != 0 && only == nil:
		// What a partial feed has confirmed says nothing of the other entities.
		g.confirmed = 0
	case only != nil && g.key.Kind == space.MapGrain:
		clear(g.on.occupied)
	}
	g.slow, g.wasSlow, g.only = slow, g.slow, only
	m.startFeed(g)
}

func (m *Mirror) startFeed(g *group) {
	m.probe++
	g.firstProbe, g.partial = m.probe, 0
	if g.only != nil {
		g.partial = m.probe
	}
	g.seq, g.early = 0, nil
	m.startSelection(g)
	m.subscribe(g, true)
	m.requestSnapshot(g)
}

func (m *Mirror) unfollow(g *group) {
	m.subscribe(g, false)
	m.releaseMembers(g, false)
	if g.key.Kind == space.MapGrain {
		clear(g.on.occupied)
	}
	delete(g.on.groups, g.key)
	delete(m.groups, g.name)
	g.state, g.loading = unfollowed, nil
}

// releaseMembers lets go of a group's entities, or with partial only of those that the mirror does not keep.
func (m *Mirror) releaseMembers(g *group, partial bool) {
	for _, e := range slices.Backward(g.members) {
		switch kept := m.keeps(e); {
		case kept && partial:
		case !kept && e.Home.Key == g.key && !g.on.wants(g.key):
			m.remove(e)
		default:
			m.makeOrphan(e, 0)
		}
	}
}

// resync gives up on the deltas and asks for a snapshot, unless one is awaited already.
func (m *Mirror) resync(g *group) {
	if g.takesDeltas() {
		m.requestSnapshot(g)
	}
}

func (m *Mirror) requestSnapshot(g *group) {
	if g.takesDeltas() {
		g.state, g.loading = awaitingSnapshot, nil
	}
	g.retryAfter = firstRetry
	m.ask(g)
}

// ask asks a group for a snapshot if one is needed, and otherwise where its feed stands.
func (m *Mirror) ask(g *group) {
	g.askAt = m.now.Add(g.retryAfter)
	fenceCheck := g.state == staleEpochSeen || g.on.fenceCheck.dueFrom(g, m.now)
	fenceRead := g.on.fenceReads[g.key].dueFrom(g, m.now)
	m.send(g, &nodepb.Follow{NeedsSnapshot: g.needsSnapshot(), FenceCheck: fenceCheck, FenceRead: fenceRead})
}

// send adds to a request how far the mirror has got.
func (m *Mirror) send(g *group, follow *nodepb.Follow) {
	follow.Slow, follow.Probe = g.slow, m.probe
	follow.Epoch, follow.Seq = g.epoch, g.seq
	follow.Partial, follow.Only = g.partial, g.only
	follow.Selection = g.encodeSelection()
	m.Send = append(m.Send, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: g.name, Body: &nodepb.Envelope_Follow{Follow: follow}})
}

// sweepGroups lets go of groups that are no longer needed, and repeats unanswered requests for snapshots.
// With poll, it also asks the other groups where their feeds stand.
func (m *Mirror) sweepGroups(poll bool) {
	for _, g := range m.followed {
		if poll || !g.on.isOccupied(g.key) {
			g.on.reconsider(g.key)
		}
		switch {
		case g.needsSnapshot() && !m.now.Before(g.askAt):
			g.retryAfter = min(longestRetry, 2*g.retryAfter)
			m.ask(g)
		case g.takesDeltas() && (poll || g.unmet() && !m.now.Before(g.askAt)):
			m.ask(g)
		}
	}
	m.followed = slices.DeleteFunc(m.followed, func(g *group) bool { return g.state == unfollowed })
}
