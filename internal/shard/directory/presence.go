package directory

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// sessionLease is how long after that a player counts as connected.
	sessionLease = 2*nodepb.RenewSessionsEvery + nodepb.RenewSessionsEvery/2
	// watchEvery is the step in which linger is counted.
	watchEvery = 200 * time.Millisecond
)

type presence struct {
	sessions map[string]*session
	unsaved  []*nodepb.Session
	log      rollLog
	departed departures

	watchAt time.Time
	// probe is an append that was started at probedAt, to see whether the cluster works.
	probe    grain.Ticket
	probedAt time.Time
}

func (p *presence) restore(stored *nodepb.Session) {
	if stored.GetPhase() == gone {
		delete(p.sessions, stored.GetUser())
		return
	}
	p.sessions[stored.GetUser()] = &session{
		user: stored.GetUser(), login: stored.GetLogin(), attempt: stored.GetAttempt(), phase: stored.GetPhase(), visit: stored.GetVisit(),
	}
}

func (p *presence) sorted() []*session {
	var out []*session
	for _, user := range slices.Sorted(maps.Keys(p.sessions)) {
		out = append(out, p.sessions[user])
	}
	return out
}

func (p *presence) collect(scope grain.Scope) []*nodepb.Session {
	out := p.unsaved
	p.unsaved = nil
	if scope != grain.Changes {
		out = nil
		for _, s := range p.sorted() {
			out = append(out, s.encode())
		}
	}
	return out
}

func (d *Directory) resumeSessions() {
	for _, s := range d.presence.sorted() {
		s.leasedUntil = d.k.Now.Add(nodepb.RenewSessionsEvery)
		if s.phase != online {
			d.doChores(s)
		}
	}
}

func (d *Directory) enter(s *session, phase nodepb.SessionPhase) {
	if (s.phase == online) != (phase == online) {
		d.presence.log.add(s.user, phase == online)
	}
	s.phase = phase
	d.presence.unsaved = append(d.presence.unsaved, s.encode())
	d.k.Commit()
}

// login takes the newest fresh login. A reconnect gives way to a login that has replaced it.
func (d *Directory) login(query *nodepb.Envelope, in *nodepb.Session) *nodepb.QueryResult {
	s := d.presence.sessions[in.GetUser()]
	switch {
	case s == nil && !in.GetResuming() && d.presence.departed.superseded(in):
		return &nodepb.QueryResult{Replaced: []*nodepb.Session{in}}
	case s == nil:
		s = d.arrive(in)
		s.noteLogin(d.k.Now, in)
	case s.phase == leaving:
		s.asking = query
		return nil
	case s.is(in):
	case s.outlives(in):
		return &nodepb.QueryResult{Replaced: []*nodepb.Session{in}}
	case s.overtook(d.k.Now, in):
		// It may be another client after all. That one tries again, which an abandoned try never does.
		return &nodepb.QueryResult{Failure: clientpb.Failf(clientpb.Code_CODE_CONFLICT, "the user has only just logged in")}
	default:
		d.evict(s)
		s.remember(s.login)
		s.login, s.attempt, s.closed = in.GetLogin(), in.GetAttempt(), false
		s.welcomed = false
		s.noteLogin(d.k.Now, in)
		d.enter(s, s.phase)
	}
	d.renew(s)
	if s.phase != online {
		s.asking = query
		return nil
	}
	return d.welcome(query, s)
}

// welcome lists what a player owns, once no spawn of an earlier connection can add to that, and no
// crash is still to take from it.
func (d *Directory) welcome(query *nodepb.Envelope, s *session) *nodepb.QueryResult {
	index := space.OwnerIndex(s.user)
	if !s.welcomed {
		d.revoke(d.reservations[index], 0)
	}
	if !s.welcomed && (len(d.reservations[index]) > 0 || !d.vouchFor(d.trackedOf(s))) {
		d.held.add(d.k.Now, index, query)
		return nil
	}
	s.welcomed = true
	return &nodepb.QueryResult{Ids: d.indexes.ids(index)}
}

func (d *Directory) arrive(in *nodepb.Session) *session {
	s := &session{user: in.GetUser(), login: in.GetLogin(), attempt: in.GetAttempt(), visit: d.k.NewID()}
	d.presence.sessions[s.user] = s
	d.presence.departed.passOn(s)
	d.enter(s, arriving)
	d.doChores(s)
	return s
}

func (d *Directory) evict(s *session) {
	d.k.Commit()
	d.k.Send(&nodepb.Envelope{Route: nodepb.Route_ROUTE_USER, To: s.user, Body: &nodepb.Envelope_Eviction{Eviction: &nodepb.Eviction{
		Session: s.encode(), Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_REPLACED, Message: "the user has logged in again"},
	}}})
}

func (d *Directory) renew(s *session) {
	if !s.closed {
		s.leasedUntil, s.absent = d.k.Now.Add(sessionLease), 0
	}
}

func (d *Directory) logout(in *nodepb.Session) {
	switch s := d.presence.sessions[in.GetUser()]; {
	case s == nil:
	case s.login != in.GetLogin():
		s.remember(in.GetLogin())
	case s.is(in) && !s.closed:
		s.closed, s.leasedUntil = true, d.k.Now
		// Cutting a step short would void its probe, and a stream of logouts would stop linger for all.
		if d.presence.probe == 0 {
			d.presence.watchAt = d.k.Now
		}
	}
}

// attend renews leases. A player whose gateway was cut off for longer than linger joins again.
func (d *Directory) attend(attendance *nodepb.SessionRenewal) (replaced []*nodepb.Session) {
	for _, in := range attendance.GetSessions() {
		switch s := d.presence.sessions[in.GetUser()]; {
		case attendance.GetRenewOnly() && (s == nil || !s.is(in)):
		case s == nil && d.presence.departed.superseded(in):
			replaced = append(replaced, in)
		case s == nil:
			d.renew(d.arrive(in))
		case s.is(in):
			d.renew(s)
		case s.phase != leaving:
			// Only the newest activation may say so: an older one has missed logins.
			d.k.Commit()
			replaced = append(replaced, in)
		}
	}
	return replaced
}

// watchSessions counts linger only in steps during which an append went through promptly. So when
// NATS is down or this node is frozen, and no gateway could be heard, nobody's time runs out.
func (d *Directory) watchSessions() time.Time {
	p, now := &d.presence, d.k.Now
	if len(p.sessions) == 0 {
		return time.Time{}
	}
	if now.Before(p.watchAt) {
		return p.watchAt
	}
	healthy := p.probe != 0 && d.k.IsStored(p.probe) && now.Sub(p.probedAt) < 3*watchEvery
	var due []*session
	overdue, next := false, now.Add(nodepb.RenewSessionsEvery)
	for _, s := range p.sessions {
		lapsed := s.phase == online && !now.Before(s.leasedUntil)
		if lapsed && healthy && !p.probedAt.Before(s.leasedUntil) {
			s.absent += now.Sub(p.probedAt)
		}
		if lapsed && healthy && s.absent >= d.k.World.Linger || s.failed && s.chores == 0 {
			due = append(due, s)
		} else if overdue = overdue || lapsed; s.leasedUntil.After(now) && s.leasedUntil.Before(next) {
			next = s.leasedUntil
		}
	}
	slices.SortFunc(due, func(a, b *session) int { return strings.Compare(a.user, b.user) })
	for _, s := range due {
		if s.phase == online {
			d.enter(s, leaving)
		}
		d.doChores(s)
	}
	if p.probe = 0; overdue {
		p.probe, p.probedAt, next = d.k.Commit(), now, now.Add(watchEvery)
	}
	p.watchAt = next
	return next
}
