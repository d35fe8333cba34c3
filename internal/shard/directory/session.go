package directory

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// overtaking is how far a client's abandoned attempt may be behind its next.
	overtaking = 500 * time.Millisecond
	maxFormer  = 8
	// endedSessionLasts is how long a gateway may be cut off and still learn that its players have been replaced.
	endedSessionLasts = 5 * time.Minute

	arriving = nodepb.SessionPhase_SESSION_PHASE_ARRIVING
	online   = nodepb.SessionPhase_SESSION_PHASE_ONLINE
	leaving  = nodepb.SessionPhase_SESSION_PHASE_LEAVING
	gone     = nodepb.SessionPhase_SESSION_PHASE_GONE
)

// session is a user's stay in the world, across any reconnects.
type session struct {
	// Session is the part that is stored. It changes, so only copies may leave the directory.
	*nodepb.Session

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
	// commands counts the phase's internal commands that are under way. With failed set, the phase must be run again.
	commands int
	failed   bool
	// unannounced is set while the game's hooks wait for those commands.
	unannounced bool
	// waitingLogin is answered when the phase ends.
	waitingLogin *nodepb.Envelope
}

func (s *session) is(other *nodepb.Session) bool {
	return s.Login == other.GetLogin() && s.Attempt == other.GetAttempt()
}

// outlives reports whether another connection of the user's must give way to this one.
func (s *session) outlives(other *nodepb.Session) bool {
	switch {
	case s.Login == other.GetLogin():
		return s.Attempt > other.GetAttempt()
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
	s.freshAt = now
	if in.GetResuming() {
		s.freshAt = time.Time{}
	}
}

// overtook reports whether a login looks like an earlier attempt of this session's own client. Until its
// first welcome a client has no login to repeat, so only its count of attempts can tell.
func (s *session) overtook(now time.Time, in *nodepb.Session) bool {
	return !s.closed && !in.GetResuming() && in.GetAttempt() < s.Attempt && now.Sub(s.freshAt) < overtaking
}

// endedSession is kept, in memory alone, for a while after a session is gone. A gateway that was cut off renews the
// logins that it held, and does not know which were replaced meanwhile. If such a user has no session just then,
// the old login would start one.
type endedSession struct {
	login  uint64
	former []uint64
	at     time.Time
}

// sessions holds those of the partition's users.
type sessions struct {
	byUser   map[string]*session
	ended    map[string]endedSession
	presence presenceLog
}

// add gives a new session the earlier logins of its user.
func (ss *sessions) add(s *session) {
	last, known := ss.ended[s.User]
	delete(ss.ended, s.User)
	ss.byUser[s.User] = s
	s.former = last.former
	if known && last.login != s.Login {
		s.remember(last.login)
	}
}

// superseded reports whether a later login has come and gone since this one.
func (ss *sessions) superseded(in *nodepb.Session) bool {
	last := ss.ended[in.GetUser()]
	return in.GetLogin() != last.login && slices.Contains(last.former, in.GetLogin())
}

func (ss *sessions) sweep(now time.Time) {
	ss.presence.sweep(now)
	maps.DeleteFunc(ss.ended, func(_ string, last endedSession) bool { return now.Sub(last.at) > endedSessionLasts })
}

func (ss *sessions) apply(stored *nodepb.Session) {
	if stored.GetPhase() == gone {
		delete(ss.byUser, stored.GetUser())
	} else {
		ss.byUser[stored.GetUser()] = &session{Session: stored.CloneVT()}
	}
}
