package replica

import (
	"maps"
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// centreSlack is the share of a period by which a centre may lag behind the view. Whenever a centre moves, every entity
// must be checked for a new image, which is too much for every frame.
const centreSlack = 1.0 / 64

// focus is what the client's coordinates keep near to: a player's or a spectator's view, or a server's unnamed one.
// The focus never jumps at a seam, but goes on past the period.
type focus struct {
	// follows is the view's entity. With none, the view is of onMap and at.
	follows uint64
	onMap   string
	at      [3]float64
	// originRadius is how far the focus may get from the origin, or zero if the origin stays put.
	originRadius float64
	// recentred means that entities at rest may have new images, and that the user has yet to be told.
	recentred bool
}

// SetOrigin moves the origin, and returns by how much.
func (r *Replica) SetOrigin(origin [3]float64) (shift [3]float64) {
	next := *r.Coordinates()
	shift, next.Origin = minus(origin, next.Origin), origin
	r.coordinates.Store(&next)
	return shift
}

// KeepOriginWithin has the origin move to the view whenever the two are further apart than a radius. Zero stops that.
func (r *Replica) KeepOriginWithin(radius float64) { r.focus.originRadius = radius }

// takeLoops follows a Welcome.
func (r *Replica) takeLoops(types *schema.Schema) {
	next := *r.Coordinates()
	next.types = nil
	if len(types.Loops) > 0 {
		next.types = types
	}
	r.coordinates.Store(&next)
}

// unwrapped returns the position of a View or a Set in the map's coordinates, but as the image that the user gave.
func (r *Replica) unwrapped(cmd *clientpb.Command) [3]float64 {
	at := cmd.GetSet().GetAt()
	if at == nil {
		at = cmd.GetView().GetAt()
	}
	return plus(at.Metres(), r.Coordinates().Origin)
}

// focusOn takes a view that the gateway has accepted.
func (r *Replica) focusOn(req *request) {
	if view := req.cmd.GetView(); view.GetName() == "" && req.viewAt != nil && !req.replaced {
		r.focus.follows, r.focus.onMap, r.focus.at = req.cmd.Id, view.GetMap(), *req.viewAt
	}
}

// placedByOwner takes the position that an owner has given its entity. A game may keep that position in variables of its
// own, so if the view follows the entity, the very image that was written becomes the one that is shown.
func (r *Replica) placedByOwner(id uint64, written [3]float64) {
	if r.Coordinates().types == nil {
		return
	}
	e := r.entities[id]
	if id == r.focus.follows {
		r.recentre(e.Map, written)
	}
	e.image = r.imageOf(e)
}

// followFocus runs after anything that may have moved entities or the view.
func (r *Replica) followFocus() {
	f := &r.focus
	loops := r.Coordinates().types != nil
	if !loops && f.originRadius == 0 {
		return
	}
	onMap, at := f.onMap, f.at
	if e := r.entities[f.follows]; e != nil {
		onMap, at = e.Map, r.imageOf(e)
	}
	if onMap != "" {
		r.recentre(onMap, at)
		r.bringOrigin(at)
	}
	if loops {
		r.reportImages()
	}
}

func (r *Replica) imageOf(e *Entity) [3]float64 {
	return r.Coordinates().image(e.Map, e.Type.Metres(e.At))
}

func (r *Replica) recentre(onMap string, at [3]float64) {
	c := r.Coordinates()
	geometry := c.Geometry(onMap)
	if !isBeyond(minus(at, c.centreOf(onMap, &geometry)), &geometry, centreSlack) {
		return
	}
	centres := map[string][3]float64{}
	maps.Copy(centres, c.centres)
	centres[patternOf(onMap)] = at
	r.coordinates.Store(&Coordinates{Origin: c.Origin, types: c.types, centres: centres})
	r.focus.recentred = true
}

// isBeyond reports whether a vector is longer than a share of the period, on some axis that loops.
func isBeyond(v [3]float64, geometry *schema.Geometry, share float64) bool {
	for axis, period := range geometry.Periods() {
		if period > 0 && math.Abs(v[axis]) > period*share {
			return true
		}
	}
	return false
}

// bringOrigin puts its event before the others, since their callbacks read positions that count from the new origin.
func (r *Replica) bringOrigin(at [3]float64) {
	if radius := r.focus.originRadius; radius == 0 || !exceeds(minus(at, r.Coordinates().Origin), radius) {
		return
	}
	shift := r.SetOrigin([3]float64{math.Floor(at[0] + 0.5), math.Floor(at[1] + 0.5), math.Floor(at[2] + 0.5)})
	r.events = slices.Insert(r.events, 0, Event{Kind: Origin, Shift: &shift})
}

// reportImages tells of each entity whose image has jumped to the other side of the view.
func (r *Replica) reportImages() {
	var jumped []uint64
	check := func(e *Entity) {
		geometry, image := r.Coordinates().Geometry(e.Map), r.imageOf(e)
		if isBeyond(minus(image, e.image), &geometry, 0.5) && r.entities[e.ID] == e {
			jumped = append(jumped, e.ID)
		}
		e.image = image
	}
	for i := range r.events {
		if event := &r.events[i]; event.Kind == Add || event.Teleport {
			event.Entity.image = r.imageOf(event.Entity)
		} else if event.Kind == Move {
			check(event.Entity)
		}
	}
	if r.focus.recentred {
		r.focus.recentred = false
		for _, e := range r.entities {
			check(e)
		}
	}
	slices.Sort(jumped)
	for _, id := range jumped {
		r.emit(Event{Kind: Image, Entity: r.entities[id]})
	}
}
