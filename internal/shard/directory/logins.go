package directory

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A user has at most one session, but may have several connections that compete for it. A login is one run of a
// client, and an attempt counts that client's connections. Queries about any of them may come late or twice.

// sessionLease is how long a player counts as connected after the gateway last said so.
const sessionLease = 2*nodepb.RenewSessionsEvery + nodepb.RenewSessionsEvery/2

// login gives the session to the newest fresh login. A reconnect gives way to a login that has replaced it.
// The result is nil while the login must wait.
func (d *Directory) login(query *nodepb.Envelope, in *nodepb.Session) *nodepb.QueryResult {
	s := d.sessions.byUser[in.GetUser()]
	switch {
	case s == nil && !in.GetResuming() && d.sessions.superseded(in):
		return &nodepb.QueryResult{Replaced: []*nodepb.Session{in}}
	case s == nil:
		s = d.arrive(in)
		s.noteLogin(d.k.Now, in)
	case s.Phase == leaving:
		s.waitingLogin = query
		return nil
	case s.is(in):
		// The query has been repeated.
	case s.outlives(in):
		return &nodepb.QueryResult{Replaced: []*nodepb.Session{in}}
	case s.overtook(d.k.Now, in):
		// It may be another client after all. Such a client tries again, which an abandoned attempt never does.
		return &nodepb.QueryResult{Failure: clientpb.Failf(clientpb.Code_CODE_CONFLICT, "the user has only just logged in")}
	default:
		d.evict(s)
		s.remember(s.Login)
		s.Login, s.Attempt = in.GetLogin(), in.GetAttempt()
		s.closed, s.welcomed = false, false
		s.noteLogin(d.k.Now, in)
		d.enter(s, s.Phase)
	}
	d.renew(s)
	if s.Phase != online {
		s.waitingLogin = query
		return nil
	}
	return d.welcome(query, s)
}

// welcome answers a login with what the player owns. It waits until that list is true: a spawn of an earlier
// connection may still add an entity, and a crash may have taken a transient one.
func (d *Directory) welcome(query *nodepb.Envelope, s *session) *nodepb.QueryResult {
	index := space.OwnerIndex(s.User)
	if !s.welcomed {
		d.revoke(d.reservations[index], 0)
		if len(d.reservations[index]) > 0 || !d.confirmAll(d.trackedOf(s)) {
			d.held.add(d.k.Now, index, query)
			return nil
		}
	}
	s.welcomed = true
	return d.indexes.read(index)
}

func (d *Directory) arrive(in *nodepb.Session) *session {
	s := &session{Session: &nodepb.Session{User: in.GetUser(), Login: in.GetLogin(), Attempt: in.GetAttempt(), Visit: d.k.NewID()}}
	d.sessions.add(s)
	d.enter(s, arriving)
	d.runPhase(s)
	return s
}

func (d *Directory) evict(s *session) {
	d.k.Commit()
	d.k.Send(&nodepb.Envelope{Route: nodepb.Route_ROUTE_USER, To: s.User, Body: &nodepb.Envelope_Eviction{Eviction: &nodepb.Eviction{
		Session: s.CloneVT(), Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_REPLACED, Message: "the user has logged in again"},
	}}})
}

func (d *Directory) renew(s *session) {
	if !s.closed {
		s.leasedUntil, s.absent = d.k.Now.Add(sessionLease), 0
	}
}

func (d *Directory) logout(in *nodepb.Session) {
	switch s := d.sessions.byUser[in.GetUser()]; {
	case s == nil:
	case s.Login != in.GetLogin():
		s.remember(in.GetLogin())
	case s.is(in) && !s.closed:
		s.closed, s.leasedUntil = true, d.k.Now
		// Cutting a step of the watch short would void the step, and a stream of logouts would stop linger for all.
		if d.watch.ticket == 0 {
			d.watch.at = d.k.Now
		}
	}
}

// renewAll renews leases. A player whose gateway was cut off for longer than linger joins again.
func (d *Directory) renewAll(renewal *nodepb.SessionRenewal) (replaced []*nodepb.Session) {
	for _, in := range renewal.GetSessions() {
		switch s := d.sessions.byUser[in.GetUser()]; {
		case renewal.GetRenewOnly() && (s == nil || !s.is(in)):
		case s == nil && d.sessions.superseded(in):
			replaced = append(replaced, in)
		case s == nil:
			d.renew(d.arrive(in))
		case s.is(in):
			d.renew(s)
		case s.Phase != leaving:
			// A replaced activation has missed logins, so this answer needs a fence check.
			d.k.Commit()
			replaced = append(replaced, in)
		}
	}
	return replaced
}
