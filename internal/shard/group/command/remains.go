package command

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// If an OnDestroy hook is obstructed, an ordinary destroy is undone and comes again. A transaction's destroy cannot wait
// in that way: two hooks might each need the other's locked entity. So the entity ends at once, and the group stores
// its remains until the hooks have run.

// maxRemains is how many remains make a group take no more transactions.
const maxRemains = 1024

type remains struct {
	entities []*entity.Entity
	// stored is set if the journal has any, and changed if it does not have these.
	stored, changed bool
}

func (p *Processor) keepRemains(e *entity.Entity) {
	if len(e.Table.Rules.Destroyed) > 0 {
		p.remains.entities, p.remains.changed = append(p.remains.entities, e), true
		p.k.Touch()
	}
}

// runRemains runs the OnDestroy hooks that can run.
func (p *Processor) runRemains() {
	p.remains.entities = slices.DeleteFunc(p.remains.entities, func(e *entity.Entity) bool {
		if e.Table.Foreign || p.Store.Undo.Attempt(func() { p.Logic.RunDestroyHooks(e) }) != nil {
			return false
		}
		p.Handovers.SendDepartures()
		p.remains.changed = true
		p.k.CommitBeforePublish()
		return true
	})
}

func (p *Processor) Apply(record *nodepb.Record) {
	if record.GetRemains() == nil {
		return
	}
	p.remains = remains{stored: len(record.GetRemains().GetEntities()) > 0}
	for _, encoded := range record.GetRemains().GetEntities() {
		p.remains.entities = append(p.remains.entities, p.Store.Decode(encoded, true))
	}
}

func (p *Processor) Collect(record *nodepb.Record, scope grain.Scope) {
	r := &p.remains
	whole, anyLeft := scope != grain.Changes, len(r.entities) > 0
	if whole && anyLeft || !whole && r.changed && (r.stored || anyLeft) {
		record.Remains = &nodepb.Remains{}
		for _, e := range r.entities {
			record.Remains.Entities = append(record.Remains.Entities, e.Whole())
		}
	}
	r.stored, r.changed = anyLeft, false
}
