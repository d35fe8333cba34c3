package replica

import (
	"cmp"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Teams returns a copy of the teams that the user is in. It is nil only before the first Welcome, or in a world without teams.
func (r *Replica) Teams() []string {
	if !slices.ContainsFunc(r.welcome.GetSchema().GetTypes(), (*clientpb.Type).GetHasTeams) {
		return nil
	}
	return append([]string{}, r.teams...)
}

// setTeams takes the user's teams from a later Welcome or an event. They are no part of the view, so they wait for no resumption.
func (r *Replica) setTeams(teams []string) {
	if !slices.Equal(r.teams, teams) {
		r.teams = teams
		r.emit(Event{Kind: Teams, Teams: &clientpb.TeamList{Teams: teams}})
	}
}

// notePlace follows each state of a frame. A team's fields come apart from an entity's others, in a second state.
func (b *batch) notePlace(e *Entity) {
	if e.place > b.earlierPlaces {
		b.repeats = true
	} else {
		b.places++
		e.place = b.places
	}
}

// gatherRepeats puts a frame's events in the order that they would have if each entity had only one state.
func (b *batch) gatherRepeats() {
	if !b.repeats {
		return
	}
	byPlace := func(x, y Event) int { return cmp.Compare(x.Entity.place, y.Entity.place) }
	slices.SortStableFunc(b.headers, byPlace)
	slices.SortStableFunc(b.moves, byPlace)
	slices.SortStableFunc(b.changes, func(x, y Event) int { return cmp.Or(byPlace(x, y), cmp.Compare(x.Field.Index, y.Field.Index)) })
}
