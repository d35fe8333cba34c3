package directory

import (
	"testing"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// With another key, a map would not find its stored receipt after an upgrade, and would run OnJoin or OnLeave twice.
func TestAnAnnouncementHasTheKeyThatEarlierReleasesStored(t *testing.T) {
	for phase, want := range map[nodepb.SessionPhase]string{arriving: "CHORE_JOINED000000000000002a", leaving: "CHORE_LEFT000000000000002a"} {
		if got := AnnouncementKey(&nodepb.Session{Phase: phase, Visit: 42}); got != want {
			t.Errorf("the key for %v is %s, want %s", phase, got, want)
		}
	}
}
