package handover

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// HoldForSpawn holds capacity for an entity that a transaction is about to spawn, until EndHold.
func (m *Manager) HoldForSpawn(id uint64) *clientpb.Failure {
	m.holds.end(id)
	failure := m.CheckCapacity(1)
	if failure == nil {
		m.holds.add(&hold{id, 1, m.k.Now.Add(holdLasts)})
	}
	return failure
}

func (m *Manager) EndHold(id uint64) { m.holds.end(id) }

func holdsLock(handover *nodepb.Handover) bool {
	return slices.ContainsFunc(handover.GetEntities(), func(sent *nodepb.Entity) bool { return sent.GetLock() != nil })
}
