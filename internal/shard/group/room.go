package group

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A hand-over cannot be refused. So before a command teleports an entity to another group, its sender
// has that group hold room for it within entities_per_group.

// roomHeldFor is how long room is held for an entity that does not come.
const roomHeldFor = 5 * time.Second

type hold struct {
	id    uint64
	count int
	until time.Time
}

// room is what a group holds for entities that are on their way.
type room struct {
	byID map[uint64]*hold
	// order is oldest first, and may still have holds that have ended.
	order []*hold
	held  int
}

func (r *room) end(id uint64) {
	if h := r.byID[id]; h != nil {
		r.held -= h.count
		delete(r.byID, id)
	}
}

func (r *room) expire(now time.Time) {
	for len(r.order) > 0 && now.After(r.order[0].until) {
		if oldest := r.order[0]; r.byID[oldest.id] == oldest {
			r.end(oldest.id)
		}
		r.order = r.order[1:]
	}
}

func (g *Group) checkRoom(count int) *clientpb.Failure {
	g.room.expire(g.k.Now)
	if limit := g.k.World.Limits.EntitiesPerGroup; len(g.byID)+g.room.held+count > limit {
		return clientpb.Failf(tooLarge, "there is no room there: the limit entities_per_group is %d", limit)
	}
	return nil
}

func (g *Group) holdRoom(query *nodepb.Envelope, want *nodepb.Room) {
	r := &g.room
	r.end(want.GetId())
	failure := g.checkRoom(int(want.GetCount()))
	if failure == nil && g.byID[want.GetId()] == nil {
		if r.byID == nil {
			r.byID = map[uint64]*hold{}
		}
		h := &hold{want.GetId(), int(want.GetCount()), g.k.Now.Add(roomHeldFor)}
		r.byID[h.id], r.order, r.held = h, append(r.order, h), r.held+h.count
	}
	g.k.Answer(query, &nodepb.QueryResult{Failure: failure})
}

// lacksRoom reports whether a teleport's sender must first ask for room, and tells it so. A rule's
// teleport takes effect at once, and has no sender that could ask.
func (r *request) lacksRoom(it *item, to space.Key) bool {
	if r.GetAttempt() == 0 || r.GetRoomIn() == to.String() {
		return false
	}
	r.detour, r.group, r.depth = nodepb.Redirect_REDIRECT_NO_ROOM, to.String(), uint32(len(it.tree(nil)))
	return true
}
