package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// explainAnywhere is explain for an entity that the user holds wherever it is, and that no view reaches.
// It reports false for any other.
func (in *Inspector) explainAnywhere(s *session.Session, e *table.Entry) (Explanation, bool) {
	if e == nil || e.Removed {
		return Explanation{}, false
	}
	team, frozen := s.Viewer.HeldAnywhereBy(e), s.Viewer.Frozen(e)
	out := Explanation{Entity: schema.FormatID(e.ID), Seen: s.Viewer.Sees(e.Slot)}
	where := fmt.Sprintf("it is on %s, which the user does not view", e.Home.Key.Map)
	if i := slices.IndexFunc(s.Viewer.Views, func(v *viewer.View) bool { return v.On == e.Home.Map }); i >= 0 {
		out.Distance = float64(s.Viewer.Views[i].Score(in.table.Point(e.Slot), e.Type)) * e.Type.Priority
		where = "it is beyond the buffer"
	}
	switch {
	case frozen:
		out.Reason = "the user keeps it as it last was, and is sent no changes for now"
	case team == "", team != space.WorldTeam && s.Viewer.InBuffer(e):
		return Explanation{}, false
	case !out.Seen && s.Viewer.MayKnow(e):
		out.Reason = "it has only just reached the gateway"
	case !out.Seen:
		out.Reason = whyUnseen(s, e)
	case team == space.WorldTeam:
		out.Reason = fmt.Sprintf("its type has RELEVANCY_WORLD, so everyone holds it; it is on %s", e.Home.Key.Map)
	default:
		out.Reason = fmt.Sprintf("%s, but its team %s has anywhere", where, team)
		if s.Viewer.Level(e.Slot) != schema.Background {
			out.Reason += "; " + whySeen(s, e, 0)
		}
	}
	if out.Seen {
		out.Level = s.Viewer.Level(e.Slot).String()
	}
	return out, true
}

// explainMissing says why the user's teams do not bring an entity that the gateway lacks. It starts with a semicolon.
func explainMissing(s *session.Session) string {
	teams := s.Viewer.AnywhereTeams()
	if len(teams) == 0 {
		return ""
	}
	return fmt.Sprintf("; and it is parked, or is in none of the user's teams that have anywhere (%s)", strings.Join(teams, ", "))
}
