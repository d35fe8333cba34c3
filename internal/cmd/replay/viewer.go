package replay

import (
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
)

const (
	// slack covers the rounding of floats in a comparison with half a step.
	slack = 1e-6
	// arrivalLimit is how long two entities may exist together, in full view, before one must hold the other.
	arrivalLimit = 10 * time.Second
)

// viewer judges what one client receives. It is touched only in that client's callbacks and Inspect.
type viewer struct {
	actor     *actor
	sightings map[client.ID]*sighting
	byActor   map[*actor]*sighting
	unlisten  func()
	// expected holds the actors that must be in view at the end.
	expected []*actor

	updates         uint64
	maxSquaredError float64
}

// sighting is what a viewer has received of one actor.
type sighting struct {
	of       *actor
	entity   client.Entity
	held     bool
	halfStep float64
	// position and yaw are the earliest of the actor's writes that the last values may have come from.
	position, yaw int
	// counted is the time of a move that has been counted as an update, and may bring a yaw with it.
	counted time.Time
}

func (v *viewer) listen() {
	v.unlisten = v.actor.client.Listen(client.Listener{
		Add: v.add, Move: v.move, Change: v.change, Remove: v.remove,
		Refused: func(err error) { v.actor.replay.faults.add(wrong, "a move of %s was refused: %v", v.actor.ID, err) },
	})
}

// stop returns once no callback is running.
func (v *viewer) stop() {
	v.actor.client.Inspect(v.unlisten)
	v.sightings, v.byActor = nil, nil
}

func (v *viewer) fault(kind faultKind, of *actor, what string, args ...any) {
	v.actor.replay.faults.add(kind, "%s, as %s saw it, "+what, append([]any{of.ID, v.actor.ID}, args...)...)
}

func (v *viewer) add(e client.Entity) {
	of := v.actor.replay.byUser[e.Owner()]
	if of == nil {
		return
	}
	s := v.byActor[of]
	if s == nil {
		s = &sighting{of: of, halfStep: e.Precision()/2 + slack}
	} else if s.held || s.entity.ID() != e.ID() || v.actor.replay.inFullView {
		v.fault(duplicated, of, "was added again")
	}
	s.entity, s.held = e, true
	v.sightings[e.ID()], v.byActor[of] = s, s
	v.count(s)
	v.judgePosition(s)
}

func (v *viewer) count(s *sighting) {
	if s.of != v.actor {
		v.updates++
	}
	if v.actor.replay.writesYaw {
		s.counted = s.entity.Time()
	}
}

func (v *viewer) move(e client.Entity, _ client.Motion) {
	s := v.sightings[e.ID()]
	if s == nil {
		return
	}
	if s.of == v.actor {
		v.fault(wrong, s.of, "was moved to %v against its owner's writes", e.At())
		return
	}
	v.count(s)
	if sentAt, known := v.judgePosition(s); known {
		v.actor.replay.latency.Add(time.Since(v.actor.replay.epoch) - sentAt)
	}
}

func (s *sighting) near(at, recorded client.Point) bool {
	return math.Abs(at[0]-recorded[0]) <= s.halfStep && math.Abs(at[1]-recorded[1]) <= s.halfStep && math.Abs(at[2]-recorded[2]) <= s.halfStep
}

// judgePosition finds the write that a position came from, and returns its time unless the actor
// has been there more than once since.
func (v *viewer) judgePosition(s *sighting) (sentAt time.Duration, known bool) {
	at, log := s.entity.At(), s.of.log()
	source := -1
	for i := s.position; i < len(log); i++ {
		switch {
		case !s.near(at, log[i].at):
		case source < 0:
			source, known = i, true
		case !s.near(at, log[i-1].at):
			known = false
		}
	}
	if source < 0 {
		v.misplaced(s, at, log)
		return 0, false
	}
	s.position = source
	v.maxSquaredError = max(v.maxSquaredError, squaredDistance(at, log[source].at))
	return log[source].sentAt, known
}

func (v *viewer) misplaced(s *sighting, at client.Point, log []write) {
	nearest := math.Inf(1)
	for _, w := range log[s.position:] {
		nearest = min(nearest, squaredDistance(at, w.at))
	}
	v.maxSquaredError = max(v.maxSquaredError, nearest)
	if slices.ContainsFunc(log, func(w write) bool { return s.near(at, w.at) }) {
		v.fault(wrong, s.of, "stepped back to %v", at)
	} else {
		v.fault(wrong, s.of, "was at %v, which its owner never wrote", at)
	}
}

func squaredDistance(a, b client.Point) float64 {
	x, y, z := a[0]-b[0], a[1]-b[1], a[2]-b[2]
	return x*x + y*y + z*z
}

func (v *viewer) change(e client.Entity, field string, value client.Value) {
	s := v.sightings[e.ID()]
	if s == nil || field != yawField || !v.actor.replay.writesYaw {
		return
	}
	if !e.Time().Equal(s.counted) {
		v.count(s)
	}
	s.counted = time.Time{}
	later := slices.IndexFunc(s.of.log()[s.yaw:], func(w write) bool { return sameYaw(value, w.yaw) })
	if later < 0 {
		v.fault(wrong, s.of, "had the yaw %v, which its owner did not write next", value)
		return
	}
	s.yaw += later
}

func sameYaw(value client.Value, recorded float64) bool {
	// A float that is not quantised still has only 24 bits.
	const float32Error = 1e-4
	return math.Abs(math.Remainder(value.Float()-recorded, 360)) <= value.Precision()/2+float32Error
}

func (v *viewer) remove(e client.Entity, destroyed bool) {
	s := v.sightings[e.ID()]
	if s == nil {
		return
	}
	s.held = false
	if !s.of.leaving.Load() && (destroyed || v.actor.replay.inFullView) {
		v.fault(missing, s.of, "was removed while it existed")
	}
}

// checkCompany judges a viewer that leaves before the end, and so has no last state to compare.
func (v *viewer) checkCompany() {
	r := v.actor.replay
	longAgo := int64(time.Since(r.epoch) - arrivalLimit)
	if !r.inFullView || v.actor.joinedAt.Load() > longAgo {
		return
	}
	for _, other := range r.actors {
		if joined := other.joinedAt.Load(); joined != 0 && joined < longAgo && !other.leaving.Load() && v.byActor[other] == nil {
			v.fault(missing, other, "never arrived")
		}
	}
}
