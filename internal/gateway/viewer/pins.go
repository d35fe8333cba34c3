package viewer

import (
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// pin keeps an entity at a level or nearer, because the client has sent a pin command. A pin takes one of that level's places.
type pin struct {
	level schema.Level
	feed  feedHold
}

// PinnedAt returns the level of an entity's pin, or the background if it has none.
func (v *Viewer) PinnedAt(id uint64) schema.Level {
	if p := v.pins[id]; p != nil {
		return p.level
	}
	return schema.Background
}

func (v *Viewer) seenByID(id uint64) *table.Entry {
	if e := v.table.ByID[id]; e != nil && v.Sees(e.Slot) {
		return e
	}
	return nil
}

// Pin pins an entity that is in sight to a level. With no level, it unpins the entity.
func (v *Viewer) Pin(id uint64, to clientpb.Level) *clientpb.Failure {
	level, pins := schema.LevelOf(to)
	e := v.seenByID(id)
	switch {
	case !pins && to != clientpb.Level_LEVEL_UNSPECIFIED:
		return clientpb.Failf(clientpb.Code_CODE_INVALID, "there is no level %d", to)
	case pins && e == nil:
		return clientpb.Failf(clientpb.Code_CODE_NOT_FOUND, "no entity %016x is in view", id)
	case !pins || level == schema.Background || v.id.IsServer():
		v.unpin(id)
	case v.PinnedAt(id) != level && !v.makeRoomToPin(level, e.Home.Map.Rules.Levels[level].Count):
		return clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "the %s is full of pinned entities; unpin one first", level)
	default:
		v.unpin(id)
		if v.pins == nil {
			v.pins = map[uint64]*pin{}
		}
		v.pins[id] = &pin{level: level}
	}
	v.ranking.soon = true
	if e != nil {
		v.applyFloor(v.pageOf(e.Slot), e)
	}
	return nil
}

func (v *Viewer) unpin(id uint64) {
	if p := v.pins[id]; p != nil {
		v.releaseFeed(&p.feed)
		delete(v.pins, id)
	}
}

// makeRoomToPin reports whether a level has room for another pin. If it must, it forgets the pins of entities that are out of sight.
func (v *Viewer) makeRoomToPin(level schema.Level, places int) bool {
	var inSight int
	var outOfSight []uint64
	for id, p := range v.pins {
		if p.level == level && v.seenByID(id) != nil {
			inSight++
		} else if p.level == level {
			outOfSight = append(outOfSight, id)
		}
	}
	if inSight+len(outOfSight) >= places {
		for _, id := range outOfSight {
			v.unpin(id)
		}
	}
	return inSight < places
}

func (v *Viewer) holdPinnedFeeds() {
	if len(v.pins) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(v.pins)) {
		if e := v.seenByID(id); e != nil {
			v.holdFeed(&v.pins[id].feed, e.Home.Map, e.Home.Key)
		} else {
			v.releaseFeed(&v.pins[id].feed)
		}
	}
}
