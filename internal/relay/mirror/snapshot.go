package mirror

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// maxPagesAsked bounds the pages, after each group's first, that are on their way to one mirror.
const maxPagesAsked = 8

// loading is a snapshot that is under way. It comes in pages, each a range of ids, and may take longer
// than deltas could be kept for. So the mirror follows the feed from the first page on, and skips what
// the feed says of the entities whose page is still to come: that page will include it.
type loading struct {
	// next is the id at which the next page starts.
	next uint64
	// present holds the entities that a page, or the feed, has brought whole.
	present map[uint64]bool
	// askAt is when to ask for the next page again, or zero while it has not been asked for.
	askAt      time.Time
	retryAfter time.Duration
}

// awaits reports whether an entity's page is still to come.
func (g *group) awaits(id uint64) bool {
	l := g.loading
	return l != nil && l.next != 0 && id >= l.next && !l.present[id]
}

// receiveFirstPage starts on a snapshot, unless that is older than what the mirror has.
func (m *Mirror) receiveFirstPage(g *group, page *nodepb.Delta) {
	newer := g.precedes(page) || g.needsSnapshot() && page.GetSeq() == g.seq && page.GetPageNumber() >= g.pageNumber
	if page.GetProbe() < g.firstProbe || !newer {
		if page.GetSeq() < g.seq {
			g.confirm(page.GetProbe())
		}
		return
	}
	if g.confirmed >= g.firstProbe {
		m.GapSnapshots++
	}
	g.epoch, g.seq = page.GetEpoch(), page.GetSeq()
	g.state, g.loading = loadingPages, &loading{present: make(map[uint64]bool, len(page.GetEntities()))}
	m.applyPage(g, page)
	// Whatever the snapshot shows to have left did so before this answer.
	g.confirm(page.GetProbe())

	early := g.early
	g.early = nil
	slices.SortFunc(early, func(a, b *nodepb.Delta) int { return cmp.Compare(a.GetSeq(), b.GetSeq()) })
	for _, delta := range early {
		m.Receive(g.name, delta)
	}
}

// receiveLaterPage takes a page only at its own place in the feed.
func (m *Mirror) receiveLaterPage(g *group, page *nodepb.Delta) {
	switch {
	case g.precedes(page):
		m.resync(g)
	case g.state != loadingPages || page.GetFromId() != g.loading.next || page.GetPageNumber() < g.pageNumber:
	case page.GetSeq() < g.seq:
		m.queueForPage(g)
	default:
		m.applyPage(g, page)
		if g.state == live {
			// This page says nothing of what the earlier ones' entities have done since the last delta.
			m.ask(g)
		}
	}
}

func (m *Mirror) applyPage(g *group, page *nodepb.Delta) {
	l := g.loading
	l.next, l.retryAfter = page.GetNextId(), firstRetry
	g.pageNumber = page.GetPageNumber()
	m.apply(g, page)
	if g.state != loadingPages {
		return
	}
	if l.next != 0 {
		m.queueForPage(g)
		return
	}
	g.state, g.loading = live, nil
	g.wasSlow = false
	for _, e := range slices.Backward(g.members) {
		if !l.present[e.ID] {
			m.noteVanished(e)
		}
	}
	m.askForPages()
}

// queueForPage puts a group at the end of the queue, so that no large group holds up the others.
func (m *Mirror) queueForPage(g *group) {
	m.loading = slices.DeleteFunc(m.loading, func(other *group) bool { return other == g })
	m.loading = append(m.loading, g)
	g.loading.askAt = time.Time{}
	m.askForPages()
}

func (m *Mirror) askForPages() {
	m.loading = slices.DeleteFunc(m.loading, func(g *group) bool { return g.loading == nil })
	for _, g := range m.loading[:min(len(m.loading), maxPagesAsked)] {
		if l := g.loading; l.askAt.IsZero() {
			l.askAt = m.now.Add(l.retryAfter)
			m.send(g, &nodepb.Follow{FromId: l.next})
		}
	}
}

// sweepPages asks again for the pages that are overdue.
func (m *Mirror) sweepPages() {
	m.askForPages()
	for _, g := range slices.Clone(m.loading[:min(len(m.loading), maxPagesAsked)]) {
		if l := g.loading; !m.now.Before(l.askAt) {
			l.retryAfter = min(longestRetry, 2*l.retryAfter)
			m.queueForPage(g)
		}
	}
}
