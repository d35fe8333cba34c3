package rules

import (
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/neighbours"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

const (
	// A query that goes outward starts with a radius of firstRing metres, which then grows by ringGrowth each time.
	firstRing, ringGrowth = 2.0, 3.0
	// ticksAhead is how far ahead of a moving entity its neighbours are followed.
	ticksAhead = 8
)

// queries is what the runtime keeps for its rules' queries.
type queries struct {
	// found holds the answers of all the queries under way, each after that of the query whose loop it is in.
	found []neighbours.Found
	// lookedAsFar is the reach of the last query. It is zero at the start of each system.
	lookedAsFar float64
}

// tooFarError is the panic of a query that reaches further than a group will follow.
type tooFarError struct {
	typeName, mapName string
	asked, reach      float64
}

func (e tooFarError) Error() string {
	return fmt.Sprintf("a query for %s reaches %.6g m, and the limit on the map %s is %.6g m; shorten it, or raise the map's buffer",
		e.typeName, e.asked, e.mapName, e.reach)
}

func entityOf(f *neighbours.Found) logic.Entity {
	if f.Own != nil {
		return local{f.Own}
	}
	return mirrored{f.Mirrored}
}

// waitOut ends the running rule if there is an obstacle.
func (s scope) waitOut(obstacle *entity.Obstacle) {
	if obstacle != nil {
		s.Store.Undo.Obstruct(obstacle)
		s.Store.Undo.Unwind()
	}
}

func (s scope) Geometry() *schema.Geometry {
	if s.mapName == "" || s.mapName == s.k.Key.Map {
		return &s.Store.Map.Geometry
	}
	return s.Store.GeometryOn(s.mapName)
}

func (s scope) Own() logic.Entity {
	if e := s.Store.Get(s.Store.Cause.Entity); e != nil {
		return local{e}
	}
	return nil
}

func (s scope) Find(id uint64) logic.Entity {
	if e := s.Store.Get(id); e != nil && !e.Withheld() {
		return local{e}
	}
	if s.Map() != s.k.Key.Map {
		return nil
	}
	found, obstacle := s.Neighbours.Find(id)
	s.waitOut(obstacle)
	if !found.Exists() {
		return nil
	}
	return entityOf(&found)
}

func (s scope) Near(q logic.Query, yield func(logic.Entity, spatial.Point) bool) {
	asked, reach, geometry := q.Region.Reach(), s.Neighbours.Reach(), &s.Store.Map.Geometry
	switch {
	case geometry.Check(q.Region.From) != nil || !(q.Region.Radius >= 0 && asked >= 0):
		return
	case s.Map() != s.k.Key.Map:
		panic(errLooksAtOtherMap)
	case asked > reach && !q.Type.Relevancy.MapWide():
		panic(tooFarError{q.Type.Name, s.Map(), asked, reach})
	case geometry.Loops() && q.Region.Laps(geometry) > spatial.MaxLaps:
		panic(fmt.Errorf("a query for %s goes more than %d times round the map %s; shorten it", q.Type.Name, spatial.MaxLaps, s.Map()))
	}
	s.lookedAsFar = min(asked, reach)
	covered := -1.0
	for ring := firstRing; q.Outward && ring < min(q.Region.Radius, reach); ring *= ringGrowth {
		more := s.yieldBeyond(covered, q, spatial.Sphere(q.Region.From, ring), yield)
		if !more {
			return
		}
		covered = ring
	}
	s.yieldBeyond(covered, q, q.Region, yield)
}

// yieldBeyond yields what is in a region and not within the radius covered, and reports whether the caller wants more.
// The caller's loop may move, spawn and destroy, so all are found before any is yielded.
func (s scope) yieldBeyond(covered float64, q logic.Query, region spatial.Region, yield func(logic.Entity, spatial.Point) bool) bool {
	start := len(s.found)
	defer func() { s.found = slices.Delete(s.found, min(start, len(s.found)), len(s.found)) }()
	var obstacle *entity.Obstacle
	s.found, obstacle = s.Neighbours.Near(s.found, q.Type, region, q.AsSeen)
	s.waitOut(obstacle)
	inner := spatial.Sphere(region.From, covered)
	for _, f := range s.found[start:] {
		removed := f.Own != nil && f.Own.Extra().BoundFor == "" && !s.Neighbours.Shows(f.Own)
		if removed || covered >= 0 && inner.Holds(f.At) {
			continue
		}
		if !yield(entityOf(&f), f.At) {
			return false
		}
	}
	return true
}

// followAhead is for an entity that a system has just moved, of a type whose systems look around.
func (r *Runtime) followAhead(e *entity.Entity, from schema.Steps) {
	at := e.Metres()
	ahead := spatial.Between(r.Store.Map.Geometry.Nearest(e.Type().Metres(from), at), at, 1+ticksAhead)
	// An entity that is this slow seldom needs another neighbour, and nobody will notice it wait.
	slow := spatial.Distance(at, ahead) < r.Store.Map.Side(0)/8
	if !slow && !r.Store.OnOtherMap(e) {
		r.Neighbours.FollowAhead(spatial.Region{From: at, To: ahead, Radius: e.Table.LooksAsFar})
	}
}
