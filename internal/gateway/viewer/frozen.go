package viewer

import "github.com/ambit-net/ambit/internal/gateway/table"

// A gateway that has lost track of a team's members, as in a fail-over of the directory, may send nothing more of
// what its users see by that team. But most likely they are still members, and must not see a friend removed and added
// again. So such an entity is frozen: it stays in the replica, and its state stays pending until the members are known.

// seenBeforeLapse reports whether the viewer would see an entity if its teams were as last known.
func (v *Viewer) seenBeforeLapse(e *table.Entry) bool {
	if len(v.lastKnownTeams) == len(v.teams) {
		return false
	}
	confirmed := v.teams
	v.teams = v.lastKnownTeams
	visible := v.visibilityOf(e) != invisible
	v.teams = confirmed
	return visible
}

// freeze is for an entity that is in sight, and may no longer be. It reports whether the entity stays.
func (v *Viewer) freeze(page *seenPage, e *table.Entry) bool {
	if p := v.pending.of(e.Slot); p != nil && !p.known || e.Removed || !v.seenBeforeLapse(e) {
		return false
	}
	v.markPending(page, e).frozen = true
	return true
}

// thaw is for an entity that the viewer may see.
func (v *Viewer) thaw(e *table.Entry) {
	if p := v.pending.of(e.Slot); p != nil {
		p.frozen = false
	}
}

// Frozen reports whether an entity that is in sight waits for the gateway to know the members of its teams again.
func (v *Viewer) Frozen(e *table.Entry) bool {
	p := v.pending.of(e.Slot)
	return p != nil && p.frozen
}
