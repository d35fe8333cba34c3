package handover

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A hand-over cannot be refused, so it could take a group past entities_per_group. Before a command teleports
// an entity to another group, the command's sender therefore has that group hold capacity for the entity.

// holdLasts is how long capacity is held for an entity that does not come.
const holdLasts = 5 * time.Second

type hold struct {
	id uint64
	// count is the size of the entity's tree.
	count int
	until time.Time
}

type capacityHolds struct {
	byID map[uint64]*hold
	// order is oldest first, and may still have holds that have ended.
	order []*hold
	total int
}

func (c *capacityHolds) add(h *hold) {
	c.byID[h.id] = h
	c.order = append(c.order, h)
	c.total += h.count
}

func (c *capacityHolds) end(id uint64) {
	if h := c.byID[id]; h != nil {
		c.total -= h.count
		delete(c.byID, id)
	}
}

func (c *capacityHolds) expire(now time.Time) {
	for len(c.order) > 0 && now.After(c.order[0].until) {
		if oldest := c.order[0]; c.byID[oldest.id] == oldest {
			c.end(oldest.id)
		}
		c.order = c.order[1:]
	}
}

// CheckCapacity fails if the group cannot take count more entities.
func (m *Manager) CheckCapacity(count int) *clientpb.Failure {
	m.holds.expire(m.k.Now)
	if limit := m.k.World.Limits.EntitiesPerGroup; m.Store.Len()+m.holds.total+count > limit {
		return clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "there is no room there: the limit entities_per_group is %d", limit)
	}
	return nil
}

// HoldCapacity answers a query that asks the group to hold capacity for an entity.
func (m *Manager) HoldCapacity(query *nodepb.Envelope, want *nodepb.Room) {
	m.holds.end(want.GetId())
	failure := m.CheckCapacity(int(want.GetCount()))
	if failure == nil && m.Store.Get(want.GetId()) == nil {
		m.holds.add(&hold{want.GetId(), int(want.GetCount()), m.k.Now.Add(holdLasts)})
	}
	m.k.Answer(query, &nodepb.QueryResult{Failure: failure})
}
