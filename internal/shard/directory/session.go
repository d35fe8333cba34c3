package directory

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// overtaking is how far a client's abandoned try may be behind its next.
	overtaking = 500 * time.Millisecond
	maxFormer  = 8
)

const (
	arriving = nodepb.SessionPhase_SESSION_PHASE_ARRIVING
	online   = nodepb.SessionPhase_SESSION_PHASE_ONLINE
	leaving  = nodepb.SessionPhase_SESSION_PHASE_LEAVING
	gone     = nodepb.SessionPhase_SESSION_PHASE_GONE
)

type session struct {
	user    string
	login   uint64
	attempt uint32
	phase   nodepb.SessionPhase
	visit   uint64

	// freshAt is when the login came, unless it was a reconnect.
	freshAt     time.Time
	leasedUntil time.Time
	// closed means that its gateway has reported the end of this attempt.
	closed bool
	// welcomed means that this attempt's login has been answered, so the player's spawns are now its own.
	welcomed bool
	// former holds the last few other logins that have ended, whose queries may still be under way.
	former []uint64
	// absent is how long the player has been gone while the cluster was in working order.
	absent time.Duration
	// chores counts those under way, and failed is set if they must be done again.
	chores int
	failed bool
	// unannounced is set while the game's hooks wait for the chores.
	unannounced bool
	// asking is a login that waits for the chores.
	asking *nodepb.Envelope
}

func (s *session) encode() *nodepb.Session {
	return &nodepb.Session{User: s.user, Login: s.login, Attempt: s.attempt, Phase: s.phase, Visit: s.visit}
}

func (s *session) is(other *nodepb.Session) bool {
	return s.login == other.GetLogin() && s.attempt == other.GetAttempt()
}

// outlives reports whether another connection of the user's must give way to this one.
func (s *session) outlives(other *nodepb.Session) bool {
	switch {
	case s.login == other.GetLogin():
		return s.attempt > other.GetAttempt()
	case other.GetResuming():
		return !s.closed
	default:
		return slices.Contains(s.former, other.GetLogin())
	}
}

func (s *session) remember(login uint64) {
	if !slices.Contains(s.former, login) {
		s.former = append(s.former[max(0, len(s.former)-maxFormer):], login)
	}
}

func (s *session) noteLogin(now time.Time, in *nodepb.Session) {
	if s.freshAt = now; in.GetResuming() {
		s.freshAt = time.Time{}
	}
}

// overtook reports whether a login looks like an earlier try of this session's own client. Until its
// first welcome a client has no login to repeat, so only its count of tries can tell.
func (s *session) overtook(now time.Time, in *nodepb.Session) bool {
	return !s.closed && !in.GetResuming() && in.GetAttempt() < s.attempt && now.Sub(s.freshAt) < overtaking
}
