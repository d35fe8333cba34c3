package handover

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// This file has the hand-overs of a drop that rescues owned entities.

// Evict teleports an entity, with all that is attached below it, to the place of a rescue. The entity stays if the
// rescue names no map, or if only a newer version of the world says which group there should have the entity.
func (m *Manager) Evict(e *entity.Entity, to *nodepb.Rescue) {
	if to.GetMap() == "" || e.Table.Foreign {
		return
	}
	settings, err := m.k.World.Map(to.GetMap())
	if err != nil {
		return
	}
	geometry := &settings.Geometry
	at, err := geometry.Quantise(e.Type(), to.GetAt().Metres())
	if err != nil {
		return
	}
	outer := m.Store.Cause
	m.Store.Cause = entity.Cause{Rule: "evict_to"}
	m.Store.Detach(e)
	m.Store.Move(e, at)
	m.Store.KeepPositionRemainder(e, entity.PositionRemainder(geometry, e, to.GetAt().Metres(), false))
	m.Store.CarryChildren(geometry, e)
	m.Store.NoteTeleport(e)
	m.send(e, settings.GroupOf(to.GetMap(), e.Type(), at), teleported)
	m.Store.Cause = outer
}

// outlastsSeal reports whether a hand-over from a sealed group has an entity that its target must not destroy at once.
// A transaction may yet have to reach a locked one, and a rescue keeps an owned one.
func outlastsSeal(letter *nodepb.Letter) bool {
	owned := func(sent *nodepb.Entity) bool { return sent.GetHeader().GetOwner() != "" }
	return holdsLock(letter.GetHandover()) || letter.GetRescue() != nil && slices.ContainsFunc(letter.GetHandover().GetEntities(), owned)
}
