package archive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// An export shows the world as it will be once the drops under way have ended.

// doomed reports whether a drop under way covers an entity. What arrives from another map waits for the drop to end.
func (s *Contents) doomed(e *foundEntity) bool {
	return e.sealed || s.cleared[*e.group] || s.dropping[e.group.Map] && !e.arriving
}

// endDrops takes out the entities that drops will destroy, and moves those that they will evict.
func (s *Contents) endDrops() error {
	covered := map[uint64]*nodepb.Entity{}
	for id, found := range s.entities {
		if s.doomed(found) {
			covered[id] = nil
		}
		if s.doomed(found) && s.rescueOf(found) != nil {
			covered[id] = &nodepb.Entity{}
			if err := covered[id].UnmarshalVT(found.encoded); err != nil {
				return err
			}
		}
	}
	roots := map[uint64]*nodepb.Entity{}
	for id := range covered {
		roots[id] = s.topmostOwned(id, covered)
	}
	for _, id := range slices.Sorted(maps.Keys(covered)) {
		if roots[id] == nil {
			delete(s.entities, id)
		} else if err := s.evict(s.entities[id], covered[id].CloneVT(), roots[id]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Contents) rescueOf(e *foundEntity) *nodepb.Rescue {
	return cmp.Or(s.rescues[*e.group], s.rescues[space.MapKey(e.group.Map)])
}

// topmostOwned returns the highest owned entity from one upwards, or nil. A damaged store may have a cycle.
func (s *Contents) topmostOwned(id uint64, covered map[uint64]*nodepb.Entity) (top *nodepb.Entity) {
	for steps := 0; covered[id] != nil && steps < len(covered); steps++ {
		if covered[id].GetHeader().GetOwner() != "" {
			top = covered[id]
		}
		id = s.entities[id].parent
	}
	return top
}

// evict moves an entity as far as its rescue moves the root of its tree.
func (s *Contents) evict(found *foundEntity, e, root *nodepb.Entity) error {
	to := s.rescueOf(found)
	if to.GetMap() == "" {
		return nil
	}
	var types [2]*schema.Type
	for i, of := range []*nodepb.Entity{e, root} {
		typ, err := s.source.Outline.Type(of.GetHeader().GetType())
		if err != nil {
			return fmt.Errorf("the store has entities of an unknown type, %s; %s", of.GetHeader().GetType(), newerWorld)
		}
		types[i] = typ
	}
	inside, outside := s.source.Outline.Schema.Geometry(found.group.Map), s.source.Outline.Schema.Geometry(to.GetMap())
	at := to.GetAt().Metres()
	for axis, metres := range inside.Offset(types[1].Metres(stepsOf(root)), types[0].Metres(stepsOf(e))) {
		at[axis] += metres
	}
	// An attached entity that would leave the map keeps its position, as in a teleport.
	if steps, err := outside.Quantise(types[0], at); err == nil {
		e.X, e.Y, e.Z = steps[0], steps[1], steps[2]
	}
	found.group, found.encoded = new(space.MapKey(to.GetMap())), encodeEntity(e)
	return nil
}
