package view

import (
	"fmt"
	"slices"
	"time"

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
func (g *Gateway) Explain(now time.Time, user, entity string) (Explanation, bool) {
	g.setTime(now)
	var best Explanation
	for _, s := range g.byUser[user] {
		if !best.Seen {
			best = g.explain(s, g.subjectCalled(s, entity))
		}
	}
	if best.User = user; best.Entity == "" {
		best.Entity = entity
	}
	return best, len(g.byUser[user]) > 0
}

// subjectCalled prefers, of the entities with a name, the one that the viewer sees.
func (g *Gateway) subjectCalled(s *Session, entity string) *subject {
	if id, err := schema.ParseID(entity); err == nil && g.stage.byID[id] != nil {
		return g.stage.byID[id]
	}
	var found *subject
	for _, sub := range g.stage.byID {
		if sub.Name == entity && entity != "" && (found == nil || s.sees(sub.Slot)) {
			found = sub
		}
	}
	return found
}

func (g *Gateway) explain(s *Session, sub *subject) Explanation {
	switch {
	case !slices.ContainsFunc(s.views, func(v *view) bool { return v.on != nil }):
		return Explanation{Reason: "the user has no view"}
	case sub == nil || sub.Removed:
		return Explanation{Reason: "it is in none of the groups in the user's view: it is further away, on another map, or does not exist"}
	}
	out := Explanation{Entity: schema.FormatID(sub.ID)}
	i := slices.IndexFunc(s.views, func(v *view) bool { return v.on == sub.Home.Map })
	if i < 0 {
		out.Reason = fmt.Sprintf("it is on %s, which the user does not view", sub.Home.Key.Map)
		return out
	}
	out.Distance = float64(score(&s.views[i].point, g.stage.point(sub.Slot), sub.Type)) * sub.Type.Priority
	if out.Seen = s.sees(sub.Slot); !out.Seen {
		out.Reason = g.whyUnseen(s, sub)
		return out
	}
	out.Level = s.holdingOf(sub.Slot).level(bitOf(sub.Slot)).String()
	out.Rank = g.rankOf(s, sub)
	out.Reason = g.whySeen(s, sub, out.Rank)
	if v := s.views[i]; sub.Parent == 0 && sub.Type.Relevancy == schema.Spatial && v.covers(sub.Span) && !v.box.Overlaps(sub.Span) {
		out.Reason += "; its group has left the buffer, and goes when the removal delay is over"
	}
	return out
}

func (g *Gateway) whyUnseen(s *Session, sub *subject) string {
	switch {
	case sub.Parked:
		return "it is parked until its owner is back"
	case !g.concealed(s, sub):
		return fmt.Sprintf("its group, %s, is beyond the user's buffer of %d", sub.Home.Name, sub.Home.Map.Rules.Buffer)
	case sub.Hidden:
		return "it is hidden, so only its owner and servers see it"
	case sub.Type.Relevancy == schema.OwnerOnly:
		return "its type has RELEVANCY_OWNER, and the user does not own it"
	default:
		return "it is attached to an entity that the user may not see"
	}
}

func (g *Gateway) rankOf(s *Session, sub *subject) int {
	if s.isServer() || !competes(sub.Type) || s.holdingOf(sub.Slot).far&bitOf(sub.Slot) != 0 {
		return 0
	}
	own, rank := score(&s.views[0].point, g.stage.point(sub.Slot), sub.Type), 1
	for _, c := range g.gatherCandidates(s) {
		if c.score < own {
			rank++
		}
	}
	return rank
}

func (g *Gateway) whySeen(s *Session, sub *subject, rank int) string {
	level, rules := s.holdingOf(sub.Slot).level(bitOf(sub.Slot)), sub.Home.Map.Rules
	switch {
	case s.isServer():
		return "a server has everything in its view in the foreground"
	case s.owns(sub):
		return "the user owns it"
	case sub.Type.Relevancy != schema.Spatial:
		return "it is held by the map, and takes no place in the ranking"
	case level != schema.Background && s.pinOf(sub.ID) == level:
		return "the user has pinned it"
	case level != schema.Background && sub.Type.MinLevel == level:
		return "its type's min_level holds it there"
	case rank == 0:
		return "it is beyond the buffer, on a map with background: map"
	default:
		return fmt.Sprintf("it is number %d by distance over priority; the foreground takes %d and the midground the next %d",
			rank, rules.Levels[schema.Foreground].Count, rules.Levels[schema.Midground].Count)
	}
}
