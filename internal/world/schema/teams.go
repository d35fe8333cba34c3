package schema

import (
	"encoding/json"
	"slices"
	"strings"
)

// Teams is the teams of an entity: at most one of each kind, sorted, with a space between two. It is a string so that
// a header which holds it can be compared with ==. Frames carry it as it is.
type Teams string

// TeamsOf sorts the names, which must be valid ones.
func TeamsOf(names []string) Teams {
	if len(names) == 0 {
		return ""
	}
	return Teams(strings.Join(slices.Sorted(slices.Values(names)), " "))
}

// KindOf returns the kind of a team: party for party/7.
func KindOf(team string) string {
	kind, _, _ := strings.Cut(team, "/")
	return kind
}

// All yields the names in order.
func (t Teams) All(yield func(string) bool) {
	for rest := string(t); rest != ""; {
		var team string
		team, rest, _ = strings.Cut(rest, " ")
		if !yield(team) {
			return
		}
	}
}

// List returns the names in order, or nil.
func (t Teams) List() []string { return slices.Collect(t.All) }

// Of returns the team of a kind, or "".
func (t Teams) Of(kind string) string {
	for team := range t.All {
		if KindOf(team) == kind {
			return team
		}
	}
	return ""
}

// MarshalJSON prints a list, which is empty and not null for no team.
func (t Teams) MarshalJSON() ([]byte, error) {
	return json.Marshal(slices.AppendSeq([]string{}, t.All))
}
