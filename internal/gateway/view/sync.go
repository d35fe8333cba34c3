package view

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// syncing is a view's way to synced: its map makes its placed entities, every group in sight confirms
// that the mirror is current, and the client is sent all that it was then owed.
type syncing struct {
	// numbers holds the view commands that wait, and zero for a teleport.
	numbers []uint64
	opened  bool
	// makesInstances is false for a view that shows an instance only as others have made it.
	makesInstances bool
	// sure is set until the first synced after a reconnect. The client may hold values from a newer
	// activation than the one that this gateway hears.
	sure bool
	// attempt counts the starts, so that a late answer for an earlier one is ignored.
	attempt int
	probe   uint64
	// currentIn is the round in which the mirror was found current, or zero.
	currentIn int64
}

func (s *Session) syncing() bool {
	return slices.ContainsFunc(s.views, func(v *view) bool { return len(v.sync.numbers) > 0 })
}

func (g *Gateway) startSync(v *view, number uint64) {
	y := &v.sync
	if !slices.Contains(y.numbers, number) {
		y.numbers = append(y.numbers[max(0, len(y.numbers)-maxSyncing):], number)
	}
	y.attempt++
	y.probe, y.currentIn = 0, 0
	switch {
	case v.on == nil:
	case y.opened && !v.on.Rules.Instanced, v.on.Rules.Instanced && !y.makesInstances:
		y.probe = v.on.Confirm(v.box, y.sure)
	default:
		g.open(v, y.attempt)
	}
}

func (g *Gateway) open(v *view, attempt int) {
	wanted := func() bool { return v.sync.attempt == attempt && v.on != nil }
	g.router.AskWhile(g.now, space.MapKey(v.on.Name), openQuery(), wanted, func(finding *nodepb.QueryResult) {
		switch {
		case !wanted():
		case finding.GetFailure() != nil:
			g.open(v, attempt)
		default:
			v.sync.opened, v.sync.probe = true, v.on.Confirm(v.box, v.sync.sure)
		}
	})
}

// advanceSync runs after the round's survey and before its ranking, so that synced finds the levels right.
func (g *Gateway) advanceSync(s *Session, v *view) {
	y := &v.sync
	if len(y.numbers) > 0 && y.currentIn == 0 && (v.on == nil || y.probe != 0 && v.current()) {
		y.currentIn, s.rankSoon = g.stage.round, true
	}
}

// current takes in, for a client that resumes, the boxes that the view has left meanwhile and still sees.
func (v *view) current() bool {
	stale := func(left lingering) bool { return !v.on.Current(left.box, v.sync.probe) }
	return v.on.Current(v.box, v.sync.probe) && (!v.sync.sure || !slices.ContainsFunc(v.lingering, stale))
}

// finishSyncs adds synced to a frame that has paid the last of a view's debts.
func (g *Gateway) finishSyncs(s *Session, out []byte) []byte {
	for _, v := range s.views {
		y := &v.sync
		if y.currentIn == 0 || slices.ContainsFunc(s.debts, func(d *debt) bool { return (!d.told || !s.sees(d.slot)) && d.since <= y.currentIn }) {
			continue
		}
		for _, number := range y.numbers {
			out = appendEvent(out, &clientpb.Event{Kind: &clientpb.Event_Synced{Synced: number}})
		}
		y.numbers, y.currentIn, y.sure = nil, 0, false
	}
	return out
}
