package viewer

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// tellViewedMaps is for a world in which a client may hold entities on maps that it does not view. The client must not
// draw those, and cannot tell from its own commands in which frame a view changes its map.
func (v *Viewer) tellViewedMaps() {
	if !v.shared.hasAnywhere || v.viewedMaps != nil && v.jumpedIn != v.table.Round {
		return
	}
	viewed := &clientpb.ViewedMaps{}
	for _, view := range v.Views {
		if view.On != nil {
			viewed.Maps = append(viewed.Maps, view.On.Name)
		}
	}
	slices.Sort(viewed.Maps)
	viewed.Maps = slices.Compact(viewed.Maps)
	if v.viewedMaps == nil || !slices.Equal(viewed.GetMaps(), v.viewedMaps.GetMaps()) {
		v.viewedMaps = viewed
		v.events = AppendEvent(v.events, &clientpb.Event{Kind: &clientpb.Event_ViewedMaps{ViewedMaps: viewed}})
	}
}
