package table

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A team's field is in no lane that a player subscribes to. A member goes on taking the entity's shared updates from
// a lane, and is sent the team's fields in an update of its own, which touches no track. To send the member a state would
// make it subscribe anew, and that changes the track and the baselines from which everybody else's bytes are made.

// These two bits of Entry.unsent are no lanes. A team's field has the first while members have yet to get its value,
// and the second too if an event must not overtake that value.
const (
	unsentToTeam laneSet = 1 << (laneCount + iota)
	urgentForTeam
)

// TeamUpdate is a field of an entity that its team is due in this round.
type TeamUpdate struct {
	Entry *Entry
	Field *schema.Field
}

// TeamUpdates returns the round's updates for a team. Those of one entity are together, in the order of its fields.
func (t *Table) TeamUpdates(team string) []TeamUpdate { return t.teamUpdates[team] }

// Track returns the track against which a lane's next update is coded. The lane must have a subscriber.
func (e *Entry) Track(l Lane) *wire.Track { return e.tracks[l] }

// Aside reports whether the entity in a slot must take no place in rankings, and cause none. That goes for concealed
// entities in a world with teams. If one changed the level at which a member has another entity, a stranger could
// tell from that entity's track, which is fresh only in a lane that had no subscriber.
func (t *Table) Aside(slot uint32) bool {
	page := t.Pages[slot/PageSlots]
	return page.concealed && page.Type.HasTeams
}

func (t *Table) noteTeamField(e *Entry, field *schema.Field) {
	e.unsent[field.Index] |= unsentToTeam
	if !e.inTeamChanged {
		e.inTeamChanged = true
		t.teamChanged = append(t.teamChanged, e)
	}
}

// hurryTeamFields makes urgent the fields of those teams whose members may get an event.
// To hurry those of another team would tell its members of the event.
func hurryTeamFields(e *Entry, event *nodepb.Event) {
	public := lanesOfEvent(e.Type, event) != ServerLane.bit()
	for i, field := range e.Type.Fields {
		if e.unsent[i]&unsentToTeam != 0 && (public || field.Team == schema.KindOf(event.GetTeam())) {
			e.unsent[i] |= urgentForTeam
		}
	}
}

// gatherTeamUpdates sorts the changes that are due by team. A team's field goes at the rate of its own level, which
// is the same for all members.
func (t *Table) gatherTeamUpdates(ticks Ticks) {
	clear(t.teamUpdates)
	t.teamChanged = slices.DeleteFunc(t.teamChanged, func(e *Entry) bool {
		// The last changes of an entity that is gone go with its removal.
		e.inTeamChanged = !e.Removed && t.gatherEntry(e, t.Due(ticks, e))
		return !e.inTeamChanged
	})
}

// gatherEntry reports whether a change is left for a later round.
func (t *Table) gatherEntry(e *Entry, due Due) (left bool) {
	for i, field := range e.Type.Fields {
		if e.unsent[i]&unsentToTeam == 0 {
			continue
		}
		isDue := due[field.Level] || field.Fast && due[schema.Foreground]
		if !isDue && e.unsent[i]&urgentForTeam == 0 {
			left = true
			continue
		}
		e.unsent[i] &^= unsentToTeam | urgentForTeam
		e.fieldChangedIn[i] = t.Round
		if team := e.Teams.Of(field.Team); team != "" {
			t.teamUpdates[team] = append(t.teamUpdates[team], TeamUpdate{e, field})
		}
	}
	return left
}
