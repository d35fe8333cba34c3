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
	*client
	name   string
	closed bool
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
	overlaps := func(left LeftBox) bool { return view.On.Rules.Grid.Overlaps(left.Box, span) }
	return view.HasBox && view.On.Rules.Grid.Overlaps(view.Box, span) || slices.ContainsFunc(view.Leaving, overlaps)
}

// ViewNamed returns the view with a name. If there is none it makes one, where possible in the place of one that has ended.
func (v *Viewer) ViewNamed(name string) (*View, *clientpb.Failure) {
	i := slices.IndexFunc(v.Views, func(view *View) bool { return view.name == name })
	if i < 0 {
		i = slices.IndexFunc(v.Views, func(view *View) bool { return view.On == nil && view.follow == 0 && view.locating == 0 })
	}
	if i < 0 {
		i = len(v.Views)
		if i >= v.shared.world.Limits.ViewsPerServer {
			return nil, clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "the connection has as many views as the limit views_per_server allows, %d", i)
		}
		v.Views = append(v.Views, &View{client: &v.client, sync: viewSync{needsFenceCheck: v.resuming, makesInstances: v.id.MakesInstances()}})
	}
	v.Views[i].name = name
	return v.Views[i], nil
}

// Look obeys a command to see from a point, or with no map to end a view. The caller has checked that the client may.
func (view *View) Look(command uint64, mapName string, point [3]float64) {
	view.stopFollowing()
	if mapName == "" {
		view.leaveMap()
	} else {
		rules, _ := view.shared.world.Map(mapName)
		point = rules.Geometry.Wrap(point)
		view.moveTo(mapName, point, rules.CellOf(point, 0))
	}
	view.lastCommand = command
	view.startSync(command)
}

// moveTo puts a view at a point, with its buffer around a cell.
func (view *View) moveTo(mapName string, point [3]float64, cell space.Cell) {
	if view.On == nil || view.On.Name != mapName {
		view.leaveMap()
		view.holdInterests(view.shared.up.Mirror.Map(mapName), 1)
		view.On = view.shared.up.Mirror.Watch(mapName)
	}
	view.Point = point
	if box := cell.Around(int32(view.On.Rules.Buffer)); !view.HasBox || box != view.Box {
		view.On.Want(box, 1)
		view.leaveBox()
		view.Box, view.HasBox = box, true
		view.shifted = true
	}
}

// holdInterests adds one to, or takes one from, the holders of all that the client may see in a map's own grain.
func (view *View) holdInterests(on *mirror.Map, change int) {
	private := space.EntitiesOwnedBy(view.id.User)
	if view.id.IsServer() {
		private = space.AllEntities
	}
	for _, interest := range [...]space.Interest{space.AllCells, space.PublicEntities, private} {
		on.Hold(interest, change)
	}
}

// leaveBox starts the removal delay for the buffer.
func (view *View) leaveBox() {
	if !view.HasBox {
		return
	}
	view.HasBox = false
	view.Leaving = append(view.Leaving, LeftBox{view.Box, view.shared.up.Now.Add(view.On.Rules.RemovalDelay)})
	if len(view.Leaving) > maxLeaving {
		view.dropOldestBox()
	}
}

func (view *View) dropOldestBox() {
	view.On.Want(view.Leaving[0].Box, -1)
	view.Leaving = slices.Delete(view.Leaving, 0, 1)
	view.shifted = true
}

func (view *View) leaveMap() {
	view.jumped = true
	if view.On == nil {
		return
	}
	view.leaveBox()
	for len(view.Leaving) > 0 {
		view.dropOldestBox()
	}
	view.releaseFeed(&view.feed)
	view.holdInterests(view.On, -1)
	view.On.Unwatch()
	view.On, view.sync.opened = nil, false
}

// advance moves a view with the entity that it follows, and lets go of what the view has left behind.
func (view *View) advance() {
	if view.follow != 0 {
		view.trackFollowed()
	}
	for len(view.Leaving) > 0 && !view.shared.up.Now.Before(view.Leaving[0].until) {
		view.dropOldestBox()
	}
	if view.On != nil && !view.HasBox && len(view.Leaving) == 0 {
		view.leaveMap()
	}
}

// EndForbiddenViews is for a client whose token has been renewed, and may now allow fewer maps.
func (v *Viewer) EndForbiddenViews() {
	// What a server holds from anywhere depends on its token too.
	v.anywhere.changed = true
	for _, view := range v.Views {
		if view.On == nil {
			continue
		}
		ownsThere := v.id.IsPlayer() && v.id.AllowsMap(view.On.Name)
		if !ownsThere && !v.id.Invited(view.On.Rules, view.On.Name) {
			view.stopFollowing()
			view.leaveMap()
		}
	}
}

// Retune takes up a change to the rules of the maps.
func (v *Viewer) Retune() {
	v.ranking.soon = true
	for _, view := range v.Views {
		// A view that follows an entity takes up the new buffer when it next looks for the entity.
		view.steady = nil
		if view.HasBox && view.follow == 0 {
			view.moveTo(view.On.Name, view.Point, view.On.Rules.CellOf(view.Point, 0))
		}
	}
}
