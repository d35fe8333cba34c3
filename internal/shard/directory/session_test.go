package directory

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/space"
)

func ada(login uint64) *nodepb.Session { return &nodepb.Session{User: "ada", Login: login, Attempt: 1} }

func (s *story) login(session *nodepb.Session) func() *nodepb.QueryResult {
	return s.ask(&nodepb.Query{Kind: &nodepb.Query_Login{Login: session}})
}

func (s *story) logout(session *nodepb.Session) {
	s.ask(&nodepb.Query{Kind: &nodepb.Query_Logout{Logout: session}})
}

// storedPhase is that of the last session in the journal.
func (s *story) storedPhase() (phase nodepb.SessionPhase) {
	for _, record := range s.journal {
		for _, session := range record.GetSessions() {
			phase = session.GetPhase()
		}
	}
	return phase
}

func TestASessionArrivesIsOnlineLeavesAndIsGoneDespiteACrash(t *testing.T) {
	s, linger := newStory(t), testworld.Load().Linger
	// A dinghy is parked while its owner is away.
	s.reportEntry(&nodepb.IndexEntry{Index: space.OwnerIndex("ada"), Id: 7, Revision: 1, Type: "Dinghy"})

	welcome := s.login(ada(1))
	s.want("the login waits while the session arrives", s.storedPhase() == arriving && welcome() == nil)
	s.obey(nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_BACK, &nodepb.Outcome{})
	s.want("the player is online, and is told of the dinghy", s.storedPhase() == online && slices.Equal(welcome().GetIds(), []uint64{7}))

	s.logout(ada(1))
	s.runFor(linger / 2)
	s.want("the player lingers", s.storedPhase() == online)
	s.runFor(linger)
	s.want("the player is leaving", s.storedPhase() == leaving)

	// The command to park the dinghy is lost in a crash, and the next activation sends it again.
	s.restart()
	s.obey(nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT, &nodepb.Outcome{})
	s.want("the player is gone", s.storedPhase() == gone)
}

func TestLingerDoesNotRunWhileTheStoreIsDown(t *testing.T) {
	s, linger := newStory(t), testworld.Load().Linger
	s.login(ada(1))

	s.storeDown = true
	s.runFor(sessionLease + 10*linger)
	s.storeDown = false
	s.runFor(linger / 2)
	s.want("the gateway still has time to renew the session", s.storedPhase() == online)
	s.runFor(linger)
	s.want("without a renewal the player is gone", s.storedPhase() == gone)
}

func TestAFreshLoginReplacesASessionAndAReconnectDoesNot(t *testing.T) {
	s := newStory(t)
	s.login(ada(1))
	s.want("the second login is welcomed", granted(s.login(ada(2))()))
	s.want("the first is evicted", len(s.evictions) == 1 && s.evictions[0].GetSession().GetLogin() == 1)

	reconnect := &nodepb.Session{User: "ada", Login: 1, Attempt: 2, Resuming: true}
	s.want("the first client's reconnect gives way", len(s.login(reconnect)().GetReplaced()) == 1 && len(s.evictions) == 1)
}

func TestAPollForPresenceGetsTheChangesSinceTheLastOrElseEverybody(t *testing.T) {
	s := newStory(t)
	poll := func(since *nodepb.Serial) *nodepb.PresenceChanges {
		return s.ask(&nodepb.Query{Kind: &nodepb.Query_Presence{Presence: since}})().GetPresenceChanges()
	}
	s.login(ada(1))
	first := poll(&nodepb.Serial{})
	s.want("the first poll gets everybody", first.GetWhole() && len(first.GetChanges()) == 1)

	s.login(&nodepb.Session{User: "bob", Login: 2})
	next := poll(first.GetSerial())
	s.want("the next gets only the change", !next.GetWhole() && len(next.GetChanges()) == 1 && next.GetChanges()[0].GetUser() == "bob")
	s.want("a poll whose answer was lost can be repeated", proto.Equal(poll(first.GetSerial()), next))

	s.restart()
	again := poll(next.GetSerial())
	s.want("a new activation gives everybody", again.GetWhole() && len(again.GetChanges()) == 2)
}

// With another key, a map would not find its stored receipt after an upgrade, and would run OnJoin or OnLeave twice.
func TestAnAnnouncementHasTheKeyThatEarlierReleasesStored(t *testing.T) {
	for phase, want := range map[nodepb.SessionPhase]string{arriving: "CHORE_JOINED000000000000002a", leaving: "CHORE_LEFT000000000000002a"} {
		if got := AnnouncementKey(&nodepb.Session{Phase: phase, Visit: 42}); got != want {
			t.Errorf("the key for %v is %s, want %s", phase, got, want)
		}
	}
}

func TestALeavingPlayersNewEntityIsLookedForAgainThoughItsReportCameTwice(t *testing.T) {
	s := newStory(t)
	s.login(ada(1))
	dinghy := &nodepb.IndexEntry{Index: space.OwnerIndex("ada"), Id: 7, Revision: 1, Type: "Dinghy"}
	s.reportEntry(dinghy)
	s.logout(ada(1))
	for i := 0; i < 100 && len(s.commands) == 0; i++ {
		s.runFor(100 * time.Millisecond)
	}

	// The dinghy's location has yet to reach its partition.
	s.reportEntry(dinghy)
	s.obey(nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT, &nodepb.Outcome{Failure: clientpb.NoEntity(7)})
	s.want("the player is still leaving", s.storedPhase() == leaving)
	s.obey(nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT, &nodepb.Outcome{})
	s.want("the player is gone", s.storedPhase() == gone)
}
