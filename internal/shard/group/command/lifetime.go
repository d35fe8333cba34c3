package command

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// EndLifetimes destroys the entities whose lifetimes have ended. Call it before the group does anything else, so
// that an entity whose time ran out during an outage takes no command, runs no rule and is in no snapshot.
func (p *Processor) EndLifetimes() {
	if at, running := p.Store.NextEnd(); !running || !p.k.EnsureActive() || p.k.Now.Before(at) {
		return
	}
	p.Store.Cause = entity.Cause{Rule: "lifetime"}
	defer func() { p.Store.Cause = entity.Cause{} }()
	var waiting []*entity.Entity
	tried := map[*entity.Entity]bool{}
	for _, e := range slices.Collect(p.Store.Outlived()) {
		if e.Gone() || tried[e] {
			continue
		}
		tried[e] = true
		p.Store.MarkOutlived(e)
		if e.Extra().AwaitsSpawnHooks || p.Destroy(e) != nil {
			waiting = append(waiting, e)
			continue
		}
		if !e.Type().Transient {
			// After a crash the next shard's clock may be behind, and the entity would come back for a while.
			p.k.CommitBeforePublish()
		}
		p.Handovers.SendDepartures()
	}
	p.Store.ProlongLifetimes(waiting)
}

// NextLifetimeEnd returns when EndLifetimes must next be called, or zero. Nobody can tell before the next tick.
func (p *Processor) NextLifetimeEnd() time.Time {
	at, running := p.Store.NextEnd()
	if !running || !p.k.EnsureActive() {
		return time.Time{}
	}
	return p.k.World.TickStart(p.k.World.TickAt(at.Add(-time.Microsecond)) + 1)
}
