package directory

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A gateway that was cut off speaks for the players that it held, and has missed word that they logged in elsewhere.
// If such a player counts as gone just then, the old login would take the new one's place.

// departureKept is how long a gateway may be cut off without that happening.
const departureKept = 5 * time.Minute

// departure is a session that is gone, with the logins that came before it.
type departure struct {
	login  uint64
	former []uint64
	at     time.Time
}

// departures holds each user's last, in memory alone.
type departures map[string]departure

func (ds departures) note(now time.Time, s *session) { ds[s.user] = departure{s.login, s.former, now} }

// superseded reports whether a later login has come and gone since this one.
func (ds departures) superseded(in *nodepb.Session) bool {
	last := ds[in.GetUser()]
	return in.GetLogin() != last.login && slices.Contains(last.former, in.GetLogin())
}

// passOn tells a user's new session of the earlier logins.
func (ds departures) passOn(s *session) {
	last, known := ds[s.user]
	delete(ds, s.user)
	s.former = last.former
	if known && last.login != s.login {
		s.remember(last.login)
	}
}

func (ds departures) sweep(now time.Time) {
	maps.DeleteFunc(ds, func(_ string, d departure) bool { return now.Sub(d.at) > departureKept })
}
