package view

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// maxLingering bounds the boxes that a view has left and still sees.
	maxLingering = 64
	// maxSyncing bounds the view commands that wait for one synced.
	maxSyncing = 256
)

// view is one place from which a viewer sees.
type view struct {
	name string
	// on is nil while the view is nowhere.
	on    *mirror.Map
	point [3]float64
	// box is the buffer, if hasBox is set. The view has the lingering boxes too, for now.
	box       space.Box
	hasBox    bool
	lingering []lingering
	// surveyed holds the boxes of the last survey. shifted is set if they have changed since, and moved
	// if the map or the followed entity has.
	surveyed       []space.Box
	shifted, moved bool
	// reach encloses the boxes of the last two surveys.
	reach space.Box

	follow uint64
	// settled is the followed entity, while nothing but its being placed anew can change the buffer.
	settled   *subject
	teleports uint64
	anchor    anchor
	// seekAt is when to ask where the followed entity is, if it has not turned up.
	seekAt time.Time
	// obeyed is the number of the last command that took effect, so that a late answer for an earlier
	// one changes nothing. seeking counts those that await an answer.
	obeyed  uint64
	seeking int
	sync    syncing
}

func (v *view) ended() bool { return v.on == nil && v.follow == 0 && v.seeking == 0 }

type lingering struct {
	box   space.Box
	until time.Time
}

// anchor keeps one group on the fast feed.
type anchor struct {
	on  *mirror.Map
	key space.Key
}

func (a *anchor) moveTo(home *mirror.Home) {
	if home != nil && home.Map == a.on && home.Key == a.key {
		return
	}
	if a.on != nil {
		a.on.WantGroup(a.key, -1)
	}
	if *a = (anchor{}); home != nil {
		*a = anchor{home.Map, home.Key}
		a.on.WantGroup(a.key, 1)
	}
}

func (v *view) covers(span space.Box) bool {
	if v.hasBox && v.box.Overlaps(span) {
		return true
	}
	for i := range v.lingering {
		if v.lingering[i].box.Overlaps(span) {
			return true
		}
	}
	return false
}

func (g *Gateway) view(s *Session, command *clientpb.Command, in *clientpb.View) *clientpb.Failure {
	name := in.GetName()
	if !s.isServer() {
		name = ""
	}
	if len(name) > g.World.Limits.NameBytes {
		return g.nameTooLong("view's name")
	}
	if command.GetId() == 0 && in.GetMap() != "" {
		if failure := g.mayViewFrom(s, in); failure != nil {
			return failure
		}
	}
	v := s.viewNamed(name, g.World.Limits.ViewsPerServer)
	switch {
	case v == nil:
		return clientpb.Failf(tooLarge, "the connection has as many views as the limit views_per_server allows, %d", len(s.views))
	case command.GetId() != 0:
		g.startFollowing(s, v, command)
		return nil
	case in.GetMap() == "":
		g.stopFollowing(v)
		g.leaveMap(v)
	default:
		g.stopFollowing(v)
		rules, _ := g.World.Map(in.GetMap())
		g.lookFrom(v, in.GetMap(), in.GetAt().Metres(), space.CellOf(in.GetAt().Metres(), rules.Side(0)))
	}
	v.obeyed = command.GetNumber()
	s.finish(command, nil)
	g.startSync(v, command.GetNumber())
	return nil
}

// viewNamed makes a view if need be, in the place of one that has ended. It returns nil past the limit.
func (s *Session) viewNamed(name string, limit int) *view {
	i := slices.IndexFunc(s.views, func(v *view) bool { return v.name == name })
	if i < 0 {
		i = slices.IndexFunc(s.views, (*view).ended)
	}
	if i < 0 {
		if len(s.views) >= limit {
			return nil
		}
		i, s.views = len(s.views), append(s.views, &view{sync: syncing{sure: s.resuming, makesInstances: s.makesInstances()}})
	}
	s.views[i].name = name
	return s.views[i]
}

func (g *Gateway) mayViewFrom(s *Session, in *clientpb.View) *clientpb.Failure {
	if s.isPlayer() {
		return clientpb.Failf(forbidden, "a player sees only from an entity that it owns; use follow")
	}
	rules, failure := g.mapFor(s, in.GetMap())
	if failure != nil {
		return failure
	}
	if !s.invited(rules, in.GetMap()) {
		return notInvited(in.GetMap())
	}
	if err := schema.CheckPosition(in.GetAt().Metres()); err != nil {
		return clientpb.Invalid(err)
	}
	if g.mirror.Watched(in.GetMap()) {
		return nil
	}
	return g.admitGroup(s)
}

func (g *Gateway) lookFrom(v *view, mapName string, point [3]float64, cell space.Cell) {
	if v.on == nil || v.on.Name != mapName {
		g.leaveMap(v)
		v.on = g.mirror.Watch(mapName)
	}
	v.point = point
	if box := cell.Around(int32(v.on.Rules.Buffer)); !v.hasBox || box != v.box {
		v.on.Want(box, 1)
		g.leaveBox(v)
		v.box, v.hasBox, v.shifted = box, true, true
	}
}

// leaveBox starts the removal delay for the buffer.
func (g *Gateway) leaveBox(v *view) {
	if !v.hasBox {
		return
	}
	v.hasBox = false
	v.lingering = append(v.lingering, lingering{v.box, g.now.Add(v.on.Rules.RemovalDelay)})
	if len(v.lingering) > maxLingering {
		v.dropOldestBox()
	}
}

func (v *view) dropOldestBox() {
	v.on.Want(v.lingering[0].box, -1)
	v.lingering, v.shifted = slices.Delete(v.lingering, 0, 1), true
}

func (g *Gateway) leaveMap(v *view) {
	if v.moved = true; v.on == nil {
		return
	}
	g.leaveBox(v)
	for len(v.lingering) > 0 {
		v.dropOldestBox()
	}
	v.anchor.moveTo(nil)
	v.on.Unwatch()
	v.on, v.sync.opened = nil, false
}

func (g *Gateway) endForbiddenViews(s *Session) {
	for _, v := range s.views {
		if v.on == nil {
			continue
		}
		ownsThere := s.isPlayer() && world.MapAllowed(s.Maps, v.on.Name)
		if !ownsThere && !s.invited(v.on.Rules, v.on.Name) {
			g.stopFollowing(v)
			g.leaveMap(v)
		}
	}
}

// advanceView moves a view with the entity that it follows, and lets go of what it has left behind.
func (g *Gateway) advanceView(s *Session, v *view) {
	if v.follow != 0 {
		g.trackFollowed(s, v)
	}
	for len(v.lingering) > 0 && !g.now.Before(v.lingering[0].until) {
		v.dropOldestBox()
	}
	if v.on != nil && !v.hasBox && len(v.lingering) == 0 {
		g.leaveMap(v)
	}
}
