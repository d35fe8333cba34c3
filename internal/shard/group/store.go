package group

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// unsaved is what the next record must hold.
type unsaved struct {
	tracker
	removed []uint64
	// changes rises with each change to what is stored.
	changes uint64
	// misfit is the first stored change that could not be applied.
	misfit error
}

// Replay returns what a group's journal comes to, as one snapshot, and needs only the world's types.
// Like a running group it goes on past a change that does not fit. The first such is its error.
func Replay(key space.Key, types *schema.Schema, records []*nodepb.Record) (*nodepb.Record, error) {
	mapName, _, instanced := strings.Cut(key.Map, "/")
	w := &world.World{Schema: types, Maps: []*world.Map{{Name: mapName, Instanced: instanced}}}
	g, err := newGroup(key, grain.Env{World: w, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	snapshot := g.k.Replay(records)
	return snapshot, g.unsaved.misfit
}

// Apply implements grain.StateMachine.
func (g *Group) Apply(record *nodepb.Record) {
	for _, id := range record.GetRemoved() {
		if it := g.byID[id]; it != nil {
			g.remove(it)
		}
	}
	for _, entity := range record.GetEntities() {
		g.restoreEntity(entity)
	}
	// Receipts leave with their entity. Those of this record came back with it later.
	for _, letter := range record.GetPosted() {
		for _, entity := range letter.GetHandover().GetEntities() {
			g.receipts.takeOut(g.k.Now, entity.GetId())
		}
	}
	for _, receipt := range record.GetReceipts() {
		g.receipts.add(receipt, true)
	}
	g.receipts.unsaved = nil
	g.horizon.raise(record.GetHorizon())
	g.restedAt = cmp.Or(record.GetRestedAt(), g.restedAt)
	g.roster.apply(record)
	g.play.promises.apply(record)
	if g.placement != nil {
		g.placement.apply(record.GetPlacedEntities())
	}
}

func (g *Group) restoreEntity(entity *nodepb.Entity) {
	it := g.byID[entity.GetId()]
	if entity.GetWhole() {
		if it != nil {
			g.remove(it)
		}
		it = g.newItem(entity.GetId(), entity.GetHeader().GetType())
		g.insert(it)
	}
	if it == nil {
		g.k.Log.Error("the journal changes an entity that it never made", "group", g.k.Name, "entity", schema.FormatID(entity.GetId()))
	} else if err := it.decode(entity); err != nil {
		g.k.Log.Error("the journal has a change that does not fit", "group", g.k.Name, "entity", schema.FormatID(it.id), "error", err)
		g.unsaved.misfit = cmp.Or(g.unsaved.misfit, fmt.Errorf("entity %s: %w", schema.FormatID(it.id), err))
	}
}

// Collect implements grain.StateMachine.
func (g *Group) Collect(record *nodepb.Record, scope grain.Scope) {
	add := func(it *item, entity *nodepb.Entity) {
		entity.Marks, entity.LogicState = g.encodeMarks(it), it.peek().plans
		record.Entities = append(record.Entities, entity)
	}
	if scope == grain.Changes {
		record.Removed = g.unsaved.removed
		for _, it := range g.unsaved.dirty {
			if !it.gone {
				add(it, g.unsaved.change(it))
			}
		}
	} else {
		for it := range g.items() {
			if scope == grain.Everything || !it.typ().Transient {
				add(it, it.whole())
			}
		}
	}
	g.unsaved.reset()
	g.unsaved.removed = nil
	g.receipts.collect(g.k.Now, record, scope)
	g.collectRoster(record, scope)
	g.play.promises.collect(record, scope)
	if g.placement != nil {
		record.PlacedEntities = g.placement.collect(scope)
	}
	if record.GetActivity() == nodepb.Activity_ACTIVITY_IDLE || g.k.Inactive() && len(record.GetEntities()) > 0 {
		record.RestedAt = g.k.Now.UnixMicro()
	}
	g.horizon.collect(record, scope)
}
