package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Explanation says why a user sees an entity at its level, or not at all.
type Explanation struct {
	User   string `json:"user"`
	Entity string `json:"entity"`
	Seen   bool   `json:"seen"`
	Level  string `json:"level,omitempty"`
	Reason string `json:"reason"`
	// Distance is in metres. Rank counts from 1, and is zero for an entity that is not ranked.
	Distance float64 `json:"distance_m"`
	Rank     int     `json:"rank,omitempty"`
}

// Explain takes an entity's id or name, and reports whether the user is at this gateway.
func (in *Inspector) Explain(user, entity string) (Explanation, bool) {
	var best Explanation
	for _, s := range in.sessions.OfUser(user) {
		if !best.Seen {
			e := in.entryNamed(s, entity)
			best = in.explain(s, e)
			best.Reason += in.explainTeams(s, e)
		}
	}
	best.User, best.Entity = user, cmp.Or(best.Entity, entity)
	return best, len(in.sessions.OfUser(user)) > 0
}

// entryNamed prefers, of the entities with a name, the one that the viewer sees.
func (in *Inspector) entryNamed(s *session.Session, entity string) *table.Entry {
	if id, err := schema.ParseID(entity); err == nil && in.table.ByID[id] != nil {
		return in.table.ByID[id]
	}
	var found *table.Entry
	for _, e := range in.table.ByID {
		if e.Name == entity && entity != "" && (found == nil || s.Viewer.Sees(e.Slot)) {
			found = e
		}
	}
	return found
}

func (in *Inspector) explain(s *session.Session, e *table.Entry) Explanation {
	if out, explained := in.explainAnywhere(s, e); explained {
		return out
	}
	switch {
	case !slices.ContainsFunc(s.Viewer.Views, func(v *viewer.View) bool { return v.On != nil }):
		return Explanation{Reason: "the user has no view" + explainMissing(s)}
	case e == nil || e.Removed:
		return Explanation{Reason: "it is in none of the groups in the user's view: it is further away, on another map, or does not exist" +
			in.relevancyNote() + explainMissing(s) + dropNote(s)}
	}
	out := Explanation{Entity: schema.FormatID(e.ID)}
	i := slices.IndexFunc(s.Viewer.Views, func(v *viewer.View) bool { return v.On == e.Home.Map })
	if i < 0 {
		out.Reason = fmt.Sprintf("it is on %s, which the user does not view", e.Home.Key.Map)
		return out
	}
	out.Distance = float64(s.Viewer.Views[i].Score(in.table.Point(e.Slot), e.Type)) * e.Type.Priority
	out.Seen = s.Viewer.Sees(e.Slot)
	if !out.Seen {
		out.Reason = whyUnseen(s, e)
		return out
	}
	out.Level = s.Viewer.Level(e.Slot).String()
	out.Rank = s.Viewer.Rank(e)
	out.Reason = whySeen(s, e, out.Rank)
	if v := s.Viewer.Views[i]; e.Parent == 0 && e.Type.Relevancy == schema.Spatial && v.Covers(e.Span) && !v.On.Rules.Grid.Overlaps(v.Box, e.Span) {
		out.Reason += "; its group has left the buffer, and goes when the removal delay is over"
	}
	if precision := e.Home.Map.Rules.Levels[s.Viewer.Level(e.Slot)].Precision; precision > 0 {
		out.Reason += fmt.Sprintf("; while it moves, the %s's precision of %v m applies", out.Level, precision)
	}
	return out
}

// relevancyNote gives one more reason why the gateway may lack an entity.
func (in *Inspector) relevancyNote() string {
	if !in.world.Schema.HasOwnerRelevancy() {
		return ""
	}
	return ", or else its type has RELEVANCY_OWNER and the user does not own it"
}

func whyUnseen(s *session.Session, e *table.Entry) string {
	switch {
	case e.Parked:
		return "it is parked until its owner is back"
	case s.Viewer.MayKnow(e):
		return fmt.Sprintf("its group, %s, is beyond the user's buffer of %d", e.Home.Name, e.Home.Map.Rules.Buffer)
	case e.Hidden && s.Viewer.TeamThatShows(e) == "":
		return "it is hidden, so only its owner and servers see it"
	case e.Type.Relevancy == schema.OwnerOnly:
		return "its type has RELEVANCY_OWNER, and the user does not own it"
	default:
		return "it is attached to an entity that the user may not see"
	}
}

func whySeen(s *session.Session, e *table.Entry, rank int) string {
	level, rules := s.Viewer.Level(e.Slot), e.Home.Map.Rules
	switch {
	case s.IsServer():
		return "a server has everything in its view in the foreground"
	case e.Owner == s.User:
		return "the user owns it"
	case e.Type.Relevancy != schema.Spatial:
		return "it is held by the map, and takes no place in the ranking"
	case level != schema.Background && s.Viewer.PinnedAt(e.ID) == level:
		return "the user has pinned it"
	case level != schema.Background && e.Type.MinLevel == level:
		return "its type's min_level holds it there"
	case rank == 0:
		return "it is beyond the buffer, on a map with background: map"
	default:
		return fmt.Sprintf("it is number %d by distance over priority; the foreground takes %d and the midground the next %d",
			rank, rules.Levels[schema.Foreground].Count, rules.Levels[schema.Midground].Count)
	}
}
