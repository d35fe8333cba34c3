package replica

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// ViewedMaps returns the maps that the client's views are on, as of the replica. It is nil in a world in which a
// client holds nothing on other maps. The slice is replaced, and never changed.
func (r *Replica) ViewedMaps() []string { return r.viewedMaps }

// Elsewhere reports whether an entity is on a map that the client does not view.
func (r *Replica) Elsewhere(e *Entity) bool {
	return r.viewedMaps != nil && !slices.Contains(r.viewedMaps, e.Map)
}

func (r *Replica) takeViewedMaps(viewed *clientpb.ViewedMaps) {
	maps := append([]string{}, viewed.GetMaps()...)
	if r.resume != nil {
		r.resume.viewedMaps = maps
	} else {
		r.viewedMaps = maps
	}
}

// awaitAnywhere is for a resumption that has no view to wait for. The entities that are held from anywhere would not
// have come back yet. A View of nothing has a synced too, which waits for them.
// It reports false while a view of the user's is under way, which that View would undo.
func (r *Replica) awaitAnywhere() bool {
	if r.viewedMaps == nil || len(r.lasting.views) > 0 {
		return true
	}
	empty := &clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{}}}
	if r.replacing(empty) {
		return false
	}
	r.resume.emptyView = &view{cmd: empty, reported: true}
	r.lasting.views = append(r.lasting.views, r.resume.emptyView)
	r.queue.push(internalRequest(empty))
	return true
}
