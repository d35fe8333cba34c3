package replay

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

const (
	// slack covers the rounding of floats in a comparison with half a step.
	slack = 1e-6
	// arrivalLimit is how long two entities may exist together, in full view, before one must hold the other.
	arrivalLimit = 10 * time.Second
)

// viewer judges what one client receives. It is touched only in that client's callbacks and Inspect.
type viewer struct {
	replay    *replay
	player    *player
	sightings map[client.ID]*sighting
	byPlayer  map[*player]*sighting
	unlisten  func()
	// expected holds the players that must be in view at the end.
	expected []*player

	updates, seamCrossings uint64
	maxSquaredError        float64
}

// sighting is what a viewer has received of one player.
type sighting struct {
	of       *player
	entity   client.Entity
	held     bool
	halfStep float64
	// lastAt is the last position that was received.
	lastAt client.Point
	// position and yaw are the earliest of the player's writes that the last values may have come from.
	position, yaw int
	// counted is the time of a move that has been counted as an update, and may bring a yaw with it.
	counted time.Time
}

func (v *viewer) listen() {
	v.unlisten = v.player.client.Listen(client.Listener{
		Add: v.add, Move: v.move, Change: v.change, Remove: v.remove,
		Refused: func(err error) {
			v.replay.addFault(&v.replay.report.Wrong, fmt.Sprintf("a move of %s was refused: %v", v.player.ID, err))
		},
	})
}

// stop returns once no callback is running.
func (v *viewer) stop() {
	v.player.client.Inspect(v.unlisten)
	v.sightings, v.byPlayer = nil, nil
}

func (v *viewer) describe(of *player, what string, args ...any) string {
	return fmt.Sprintf("%s, as %s saw it, %s", of.ID, v.player.ID, fmt.Sprintf(what, args...))
}

func (v *viewer) fault(count *int, of *player, what string, args ...any) {
	v.replay.addFault(count, v.describe(of, what, args...))
}

func (v *viewer) add(e client.Entity) {
	of := v.replay.byUser[e.Owner()]
	if of == nil {
		return
	}
	s := v.byPlayer[of]
	if s == nil {
		s = &sighting{of: of, halfStep: e.Precision()/2 + slack}
	} else if s.held || s.entity.ID() != e.ID() || v.replay.inFullView {
		v.fault(&v.replay.report.Duplicated, of, "was added again")
	}
	s.entity, s.held = e, true
	s.lastAt = e.MapAt()
	v.sightings[e.ID()], v.byPlayer[of] = s, s
	v.count(s)
	v.judgePosition(s)
}

// count counts one update. A move and a yaw that arrive together are one.
func (v *viewer) count(s *sighting) {
	if s.of != v.player {
		v.updates++
	}
	if v.replay.writesYaw {
		s.counted = s.entity.Time()
	}
}

func (v *viewer) move(e client.Entity, motion client.Motion) {
	s := v.sightings[e.ID()]
	if s == nil {
		return
	}
	if motion.Teleport {
		v.fault(&v.replay.report.Teleports, s.of, "was teleported to %v", e.MapAt())
	}
	if s.of == v.player {
		v.fault(&v.replay.report.Wrong, s.of, "was moved to %v against its owner's writes", e.MapAt())
		return
	}
	v.count(s)
	at := e.MapAt()
	if v.replay.geometry.Nearest(at, s.lastAt) != at {
		v.seamCrossings++
	}
	s.lastAt = at
	sentAt, known := v.judgePosition(s)
	if known {
		v.replay.latency.Add(time.Since(v.replay.created) - sentAt)
	}
}

func (s *sighting) near(at, recorded client.Point) bool {
	return bots.Near(s.of.replay.geometry.Nearest(at, recorded), recorded, s.halfStep)
}

// judgePosition finds the write that a position came from, and returns its time unless the player
// has been there more than once since.
func (v *viewer) judgePosition(s *sighting) (sentAt time.Duration, known bool) {
	at, log := s.entity.MapAt(), s.of.log()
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
	v.maxSquaredError = max(v.maxSquaredError, v.squaredDistance(at, log[source].at))
	return log[source].sentAt, known
}

func (v *viewer) misplaced(s *sighting, at client.Point, log []write) {
	nearest := math.Inf(1)
	for _, w := range log[s.position:] {
		nearest = min(nearest, v.squaredDistance(at, w.at))
	}
	v.maxSquaredError = max(v.maxSquaredError, nearest)
	if slices.ContainsFunc(log, func(w write) bool { return s.near(at, w.at) }) {
		v.fault(&v.replay.report.Wrong, s.of, "stepped back to %v", at)
	} else {
		v.fault(&v.replay.report.Wrong, s.of, "was at %v, which its owner never wrote", at)
	}
}

func (v *viewer) squaredDistance(a, b client.Point) float64 {
	way := v.replay.geometry.Offset(a, b)
	return way[0]*way[0] + way[1]*way[1] + way[2]*way[2]
}

func (v *viewer) change(e client.Entity, field string, value client.Value) {
	s := v.sightings[e.ID()]
	if s == nil || field != bots.YawField || !v.replay.writesYaw {
		return
	}
	if !e.Time().Equal(s.counted) {
		v.count(s)
	}
	s.counted = time.Time{}
	later := slices.IndexFunc(s.of.log()[s.yaw:], func(w write) bool { return sameYaw(value, w.yaw) })
	if later < 0 {
		v.fault(&v.replay.report.Wrong, s.of, "had the yaw %v, which its owner did not write next", value)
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
	if !s.of.leaving.Load() && (destroyed || v.replay.inFullView) {
		v.fault(&v.replay.report.Missing, s.of, "was removed while it existed")
	}
}

// checkArrivals judges a viewer that leaves before the end, and so has no last state to compare.
func (v *viewer) checkArrivals() {
	r := v.replay
	longAgo := int64(time.Since(r.created) - arrivalLimit)
	if !r.inFullView || v.player.joinedAt.Load() > longAgo {
		return
	}
	for _, other := range r.players {
		if joined := other.joinedAt.Load(); joined != 0 && joined < longAgo && !other.leaving.Load() && v.byPlayer[other] == nil {
			v.fault(&v.replay.report.Missing, other, "never arrived")
		}
	}
}

const recheckInterval = 50 * time.Millisecond

// compareLastStates waits until every viewer that is left has the recording's last state, and counts
// what is still missing when Options.Patience has passed.
func (r *replay) compareLastStates(ctx context.Context) error {
	stayed := slices.DeleteFunc(slices.Clone(r.players), func(p *player) bool { return p.leaving.Load() })
	err := forEach(ctx, stayed, bots.JoinsAtOnce, func(p *player, ctx context.Context) (err error) {
		p.viewer.expected, err = r.inViewOf(ctx, p, stayed)
		return err
	})
	if err != nil {
		return err
	}
	deadline := time.Now().Add(r.Patience)
	for _, p := range stayed {
		var faults []string
		err := bots.Retry(ctx, deadline, recheckInterval, func() bool {
			faults = p.viewer.lastStateFaults()
			return len(faults) == 0
		})
		if err != nil {
			return err
		}
		for _, description := range faults {
			r.addFault(&r.report.Missing, description)
		}
	}
	return nil
}

// inViewOf returns the players that a viewer must hold at the end. On an operator's map the rules of view are
// unknown, so a new client in the server role follows the viewer's entity, and what that client sees counts.
func (r *replay) inViewOf(ctx context.Context, p *player, stayed []*player) ([]*player, error) {
	if r.inFullView {
		return stayed, nil
	}
	witness, err := r.Dial(ctx, p.user+"-witness", client.Server, nil)
	if err != nil {
		return nil, err
	}
	defer witness.Close()
	if err := follow(ctx, witness, p.id); err != nil {
		return nil, fmt.Errorf("a server cannot follow %s: %w", p.ID, err)
	}
	return slices.DeleteFunc(slices.Clone(stayed), func(other *player) bool {
		_, seen := witness.Entity(other.id)
		return !seen
	}), nil
}

// lastStateFaults describes each way in which the replica now differs from the recording's last state.
func (v *viewer) lastStateFaults() (faults []string) {
	differs := func(of *player, what string, args ...any) { faults = append(faults, v.describe(of, what, args...)) }
	v.player.client.Inspect(func() {
		for _, other := range v.expected {
			if s := v.byPlayer[other]; s == nil || !s.held {
				differs(other, "is absent at the end")
			}
		}
		for other, s := range v.byPlayer {
			last, yaw := other.Samples[len(other.Samples)-1], s.entity.Field(bots.YawField)
			// Below its own level a field keeps an old value, and the SDK does not say which level that is.
			judgeYaw := v.replay.writesYaw && s.entity.Level() == client.Foreground
			switch {
			case !s.held:
			case other.leaving.Load():
				differs(other, "was never removed")
			case !s.near(s.entity.MapAt(), last.At):
				differs(other, "ends at %v and not at %v", s.entity.MapAt(), last.At)
			case judgeYaw && yaw.Held() && !sameYaw(yaw, last.Yaw):
				differs(other, "ends with the yaw %v and not %v", yaw, last.Yaw)
			}
		}
	})
	return faults
}
