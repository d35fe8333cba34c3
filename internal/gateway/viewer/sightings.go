package viewer

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Nothing is sent of an entity that has stopped, so a client carries it on for one more interval and then brings it
// back. That can outlast what a group remembers of the entity's speed, so the gateway vouches for it.
const (
	// overshootLasts is in intervals: one until the last state is sent, two out and back, and one for the way.
	overshootLasts      = 4
	maxOvershootSeconds = 6
	// To carry an entity on from two coarse positions takes twice the error of one, and once that of the other.
	coarseErrors = 3
)

// VetSightings keeps those of a client's sightings that can be true: of entities that it holds. It gives each the
// time between two of the entity's states at this client, which bounds how far off the picture can have been.
func (v *Viewer) VetSightings(list *[]*clientpb.Sighting) *clientpb.Failure {
	sightings := *list
	if len(sightings) > clientpb.MaxSightings {
		return clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "a call or an input may have at most %d sightings", clientpb.MaxSightings)
	}
	for _, sighting := range sightings {
		if err := schema.CheckPosition(sighting.GetAt().Metres()); err != nil {
			return clientpb.Failf(clientpb.Code_CODE_INVALID, "a sighting is not of a position: %v", err)
		}
	}
	sightings = slices.DeleteFunc(sightings, func(sighting *clientpb.Sighting) bool {
		e := v.table.ByID[sighting.GetId()]
		return e == nil || !v.Sees(e.Slot)
	})
	for _, sighting := range sightings {
		e := v.table.ByID[sighting.GetId()]
		level := v.Level(e.Slot)
		sighting.Interval = 1 / min(v.table.Rate(e, level), float64(v.shared.world.TickRate))
		sighting.Overshoot, sighting.Coarseness = 0, 0
		rested := v.shared.up.WorldTime().Sub(time.UnixMicro(e.MovedAt)).Seconds()
		overshoots := min(overshootLasts*sighting.GetInterval(), maxOvershootSeconds)
		if rested < overshoots {
			sighting.Overshoot = e.Stride(level)
		}
		if rested < overshoots+v.table.StillAfter(e, level) {
			sighting.Coarseness = coarseErrors * e.Coarseness(level)
		}
	}
	*list = sightings
	return nil
}
