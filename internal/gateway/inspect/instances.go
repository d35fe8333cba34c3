package inspect

import (
	"fmt"

	"github.com/ambit-net/ambit/internal/gateway/session"
)

// dropNote adds what a drop would explain, for a user who views an instance and does not find an entity there.
func dropNote(s *session.Session) string {
	for _, view := range s.Viewer.Views {
		switch on := view.On; {
		case on == nil || !on.Rules.Instanced:
		case on.Rules.EvictTo == nil:
			return fmt.Sprintf("; if %s has been dropped, that destroyed all that was in it", on.Name)
		default:
			return fmt.Sprintf("; if %s has been dropped, that evicted what was owned to %s, and destroyed the rest", on.Name, on.Rules.EvictTo.Map)
		}
	}
	return ""
}
