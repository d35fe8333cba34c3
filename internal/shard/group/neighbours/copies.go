package neighbours

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/shard/group/motion"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

// copies lists the mirror's entities by type and by place. It is the mirror's listener.
type copies struct {
	// byType is indexed as the schema's types are.
	byType []typeCopies
	// added holds the ids that the delta under way has brought.
	added []uint64
	// history is told of moves from the first query into the past on. tick is that of the delta under way. It is zero
	// for a snapshot, which brings whole paths.
	history *motion.History
	tick    int64
}

// typeCopies is the copies of one type. An entity's Slot is its place in both lists, and its number in the index.
type typeCopies struct {
	all []*mirror.Entity
	// at is where each is, so that Moved can tell where it came from.
	at []schema.Steps
	// index is nil until a query asks for the type.
	index *spatial.Index
}

func (t *typeCopies) positions() *spatial.Index {
	if t.index == nil {
		t.index = &spatial.Index{}
		for _, e := range t.all {
			t.index.Append(e.Metres(), 0)
		}
	}
	return t.index
}

func (c *copies) Added(e *mirror.Entity) {
	t := &c.byType[e.Type.Index]
	e.Slot = uint32(len(t.all))
	t.all, t.at = append(t.all, e), append(t.at, e.At)
	if t.index != nil {
		t.index.Append(e.Metres(), 0)
	}
	c.added = append(c.added, e.ID)
}

func (c *copies) Removed(e *mirror.Entity) {
	t := &c.byType[e.Type.Index]
	slot, last := e.Slot, len(t.all)-1
	t.all[slot], t.at[slot] = t.all[last], t.at[last]
	t.all[slot].Slot = slot
	t.all, t.at = slices.Delete(t.all, last, last+1), t.at[:last]
	if t.index != nil {
		t.index.Remove(int(slot))
	}
}

func (c *copies) Moved(e *mirror.Entity) {
	t := &c.byType[e.Type.Index]
	if t.index != nil {
		t.index.Set(int(e.Slot), e.Metres(), 0)
	}
	if c.history != nil && c.tick != 0 {
		c.history.Add(e.ID, e.Type, c.tick, t.at[e.Slot], e.At)
	}
	t.at[e.Slot] = e.At
}

func (*copies) FieldChanged(*mirror.Entity, *schema.Field, schema.Value) {}
func (*copies) VisibilityChanged(*mirror.Entity, bool)                   {}
func (*copies) EventOccurred(*mirror.Entity, *nodepb.Event)              {}
