package neighbours

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/motion"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

// A client draws a distant entity from few states, and guesses between and beyond them. So the entity may be drawn
// where it never was, and only the client knows where. The client is believed as far as its guess can have erred:
// by the entity going one way while the picture went the other, for the time between two states, and by
// the precision of its level.

// maxDrawingError bounds that, in metres, however fast the entity has moved.
const maxDrawingError = 20

// applySightings turns what was in a region, from found[start] on, into what the caller drew there.
func (w *Watcher) applySightings(found []Found, start int, typ *schema.Type, region spatial.Region, call *logic.Call) ([]Found, *entity.Obstacle) {
	geometry := &w.store.Map.Geometry
	for _, sighting := range call.Sightings {
		drawn := sighting.GetAt().Metres()
		f, obstacle := w.known(sighting.GetId())
		if !f.Exists() && obstacle == nil && region.HoldsImage(geometry, drawn) {
			// The entity may be just beyond the groups that the region needs.
			obstacle = w.require(typ, spatial.Sphere(drawn, min(maxDrawingError, w.store.Map.Side(0)/2)))
		}
		if obstacle != nil {
			return found, obstacle
		}
		if !f.Exists() || f.typeOf() != typ {
			continue
		}
		f.At = credited(geometry, w.store.History.At(call.SeenAt, w.store.Map.Side(0)/2), sighting, f.At)
		if i := slices.IndexFunc(found[start:], func(other Found) bool { return other.ID == f.ID }); i >= 0 {
			found = slices.Delete(found, start+i, start+i+1)
		}
		if region.HoldsImage(geometry, f.At) {
			found = append(found, f)
		}
	}
	return found, nil
}

// credited returns the believable position that is nearest to a sighting.
func credited(geometry *schema.Geometry, past motion.Past, sighting *clientpb.Sighting, present spatial.Point) spatial.Point {
	actual, moved := past.PositionOf(sighting.GetId())
	if !moved {
		actual = present
	}
	drawn := geometry.Nearest(sighting.GetAt().Metres(), actual)
	allowed := min(max(2*past.TopSpeed(sighting.GetId())*sighting.GetInterval(), sighting.GetOvershoot())+sighting.GetCoarseness(), maxDrawingError)
	if distance := spatial.Distance(actual, drawn); distance > allowed {
		return spatial.Between(actual, drawn, allowed/distance)
	}
	return drawn
}
