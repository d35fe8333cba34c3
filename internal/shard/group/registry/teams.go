package registry

import (
	"slices"

	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A gateway learns of the entities that its viewers hold from anywhere by an index for each team. Teams of every kind
// have one, since a kind may be given the option anywhere later. A parked entity is in none, as nobody sees it.

// IndexedTeams returns the teams whose indexes list an entity.
func IndexedTeams(typ *schema.Type, teams schema.Teams, parked bool) []string {
	switch {
	case parked:
		return nil
	case typ.Relevancy == schema.WholeWorld:
		return []string{space.WorldTeam}
	default:
		return teams.List()
	}
}

func indexedTeams(e *entity.Entity) []string {
	return IndexedTeams(e.Type(), e.Extra().Teams, e.Parked)
}

// Reindex runs a change to an entity's teams, or to whether it is parked, and tells the directory what follows from that.
func (r *Registry) Reindex(e *entity.Entity, change func()) {
	before := indexedTeams(e)
	change()
	after := indexedTeams(e)
	if slices.Equal(before, after) {
		return
	}
	e.Revision++
	// The group must store the new revision of a tracked entity, or the report of its loss would be out of date.
	r.NoteTracked(e)
	for _, team := range before {
		if !slices.Contains(after, team) {
			r.postEntry(e, space.TeamIndex(team), entryOptions{removed: true})
		}
	}
	for _, team := range after {
		if !slices.Contains(before, team) {
			r.postEntry(e, space.TeamIndex(team), entryOptions{})
		}
	}
}

func (r *Registry) postTeams(e *entity.Entity, options entryOptions) {
	// A reservation is for a name or an owner.
	options.reservation = 0
	for _, team := range indexedTeams(e) {
		r.postEntry(e, space.TeamIndex(team), options)
	}
}
