package viewer

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/space"
)

// maxLeaving bounds the boxes that a view has left and still sees.
const maxLeaving = 64

// View is one place from which a viewer sees: a point, or an entity that it follows. Only a server has more than one.
type View struct {
	name string
	// On is nil while the view is nowhere.
	On    *mirror.Map
	Point [3]float64
	// Box is the buffer, if HasBox is set. Leaving holds earlier buffers, which are seen until their removal delay is over.
	Box     space.Box
	HasBox  bool
	Leaving []LeftBox
	// reviewed holds the boxes whose groups were last reviewed. shifted is set if the boxes have changed since,
	// and jumped if the map or the followed entity has.
	reviewed        []space.Box
	shifted, jumped bool
	// reach encloses the boxes of the last two reviews.
	reach space.Box

	// follow is the id of the followed entity, or zero.
	follow uint64
	// steady is the followed entity while it stands in a cell, so that the buffer cannot change unless the entity needs review.
	steady    *table.Entry
	teleports uint64
	feed      feedHold
	// locateAt is when to ask where the followed entity is, if the mirror does not have it by then.
	locateAt time.Time
	// lastCommand is the number of the last command that took effect, so that a late answer for an earlier
	// one changes nothing. locating counts the commands that await an answer.
	lastCommand uint64
	locating    int
	sync        viewSync
}

// LeftBox is a buffer that a view has left.
type LeftBox struct {
	Box   space.Box
	until time.Time
}

// Covers reports whether the view sees any of a span of cells.
func (view *View) Covers(span space.Box) bool {
	if view.HasBox && view.Box.Overlaps(span) {
		return true
	}
	for i := range view.Leaving {
		if view.Leaving[i].Box.Overlaps(span) {
			return true
		}
	}
	return false
}

// feedHold keeps an entity's group on the fast feed, even if the group is beyond every buffer.
type feedHold struct {
	on    *mirror.Map
	group space.Key
}

func (h *feedHold) hold(on *mirror.Map, group space.Key) {
	if on != h.on || group != h.group {
		h.release()
		h.on, h.group = on, group
		on.WantGroup(group, 1)
	}
}

func (h *feedHold) release() {
	if h.on != nil {
		h.on.WantGroup(h.group, -1)
	}
	*h = feedHold{}
}

// Views returns the views, including those that are nowhere. The caller must not change them.
func (v *Viewer) Views() []*View { return v.views }

// ViewNamed returns the view with a name. If there is none it makes one, where possible in the place of one that has ended.
func (v *Viewer) ViewNamed(name string) (*View, *clientpb.Failure) {
	i := slices.IndexFunc(v.views, func(view *View) bool { return view.name == name })
	if i < 0 {
		i = slices.IndexFunc(v.views, func(view *View) bool { return view.On == nil && view.follow == 0 && view.locating == 0 })
	}
	if i < 0 {
		i = len(v.views)
		if i >= v.shared.world.Limits.ViewsPerServer {
			return nil, clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "the connection has as many views as the limit views_per_server allows, %d", i)
		}
		v.views = append(v.views, &View{sync: viewSync{needsFenceCheck: v.resuming, makesInstances: v.id.MakesInstances()}})
	}
	v.views[i].name = name
	return v.views[i], nil
}

// Look obeys a command to see from a point, or with no map to end a view. The caller has checked that the client may.
func (v *Viewer) Look(view *View, command uint64, mapName string, point [3]float64) {
	view.stopFollowing()
	if mapName == "" {
		v.leaveMap(view)
	} else {
		rules, _ := v.shared.world.Map(mapName)
		v.moveView(view, mapName, point, space.CellOf(point, rules.Side(0)))
	}
	view.lastCommand = command
	v.startSync(view, command)
}

// moveView puts a view at a point, with its buffer around a cell.
func (v *Viewer) moveView(view *View, mapName string, point [3]float64, cell space.Cell) {
	if view.On == nil || view.On.Name != mapName {
		v.leaveMap(view)
		view.On = v.shared.up.Mirror.Watch(mapName)
	}
	view.Point = point
	if box := cell.Around(int32(view.On.Rules.Buffer)); !view.HasBox || box != view.Box {
		view.On.Want(box, 1)
		v.leaveBox(view)
		view.Box, view.HasBox = box, true
		view.shifted = true
	}
}

// leaveBox starts the removal delay for the buffer.
func (v *Viewer) leaveBox(view *View) {
	if !view.HasBox {
		return
	}
	view.HasBox = false
	view.Leaving = append(view.Leaving, LeftBox{view.Box, v.shared.up.Now.Add(view.On.Rules.RemovalDelay)})
	if len(view.Leaving) > maxLeaving {
		view.dropOldestBox()
	}
}

func (view *View) dropOldestBox() {
	view.On.Want(view.Leaving[0].Box, -1)
	view.Leaving = slices.Delete(view.Leaving, 0, 1)
	view.shifted = true
}

func (v *Viewer) leaveMap(view *View) {
	view.jumped = true
	if view.On == nil {
		return
	}
	v.leaveBox(view)
	for len(view.Leaving) > 0 {
		view.dropOldestBox()
	}
	view.feed.release()
	view.On.Unwatch()
	view.On, view.sync.opened = nil, false
}

// advanceView moves a view with the entity that it follows, and lets go of what the view has left behind.
func (v *Viewer) advanceView(view *View) {
	if view.follow != 0 {
		v.trackFollowed(view)
	}
	for len(view.Leaving) > 0 && !v.shared.up.Now.Before(view.Leaving[0].until) {
		view.dropOldestBox()
	}
	if view.On != nil && !view.HasBox && len(view.Leaving) == 0 {
		v.leaveMap(view)
	}
}

// EndForbiddenViews is for a client whose token has been renewed, and may now allow fewer maps.
func (v *Viewer) EndForbiddenViews() {
	for _, view := range v.views {
		if view.On == nil {
			continue
		}
		ownsThere := v.id.IsPlayer() && v.id.AllowsMap(view.On.Name)
		if !ownsThere && !v.id.Invited(view.On.Rules, view.On.Name) {
			view.stopFollowing()
			v.leaveMap(view)
		}
	}
}

// Retune takes up a change to the rules of the maps.
func (v *Viewer) Retune() {
	v.ranking.soon = true
	for _, view := range v.views {
		// A view that follows an entity takes up the new buffer when it next looks for the entity.
		view.steady = nil
		if view.HasBox && view.follow == 0 {
			v.moveView(view, view.On.Name, view.Point, space.CellOf(view.Point, view.On.Rules.Side(0)))
		}
	}
}
