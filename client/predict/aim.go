package predict

import (
	"cmp"
	"slices"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Aim returns a call that is to be judged by what this frame shows along a line of fire. It sets SeenAt, and adds
// where the called entity is drawn and where the seven entities nearest to the line are. A distant entity is sent
// seldom, and may be drawn metres from where it was at any moment, so the time alone would not do.
func (m *Manager) Aim(call client.Call, from, direction client.Point) client.Call {
	call.SeenAt, call.Sightings = m.SeenAt(), m.sightings(call.ID, vector(from), vector(direction))
	return call
}

// target is an entity, and the square of its distance from a line of fire.
type target struct {
	client.Sighting
	miss float64
}

func (m *Manager) sightings(shooter client.ID, from, direction vector) *client.Sightings {
	var sightings client.Sightings
	var onMap string
	if e, held := m.client.Entity(shooter); held {
		sightings, onMap = append(sightings, client.Sighting{ID: shooter, At: m.At(e)}), e.Map()
	}
	// A tie goes by id, so that the order of the map makes no difference.
	nearer := func(a, b target) int { return cmp.Or(cmp.Compare(a.miss, b.miss), cmp.Compare(a.ID, b.ID)) }
	const most = clientpb.MaxSightings - 1
	targets := make([]target, 0, most+1)
	for e := range m.poses {
		at := m.At(e)
		t := target{client.Sighting{ID: e.ID(), At: at}, squaredMiss(vector(at).minus(from), direction)}
		place, _ := slices.BinarySearchFunc(targets, t, nearer)
		if place < most && t.ID != shooter && t.ID != 0 && (onMap == "" || e.Map() == onMap) {
			targets = slices.Insert(targets, place, t)
			targets = targets[:min(len(targets), most)]
		}
	}
	for _, t := range targets {
		sightings = append(sightings, t.Sighting)
	}
	return &sightings
}

// squaredMiss returns the square of the distance from a point to a ray that starts at the origin.
func squaredMiss(point, direction vector) float64 {
	dot := func(a, b vector) float64 { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] }
	if along := dot(point, direction); along > 0 {
		point = point.minus(direction.times(along / dot(direction, direction)))
	}
	return dot(point, point)
}
