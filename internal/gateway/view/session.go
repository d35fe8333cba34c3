package view

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Session is one connection of one user.
type Session struct {
	Identity
	viewer
	link
	gateway *Gateway
	conn    Conn
	login   uint64
	attempt uint32
	// resuming is set if the client had a session before this one.
	resuming bool

	welcomed, ended bool
	// seen is the number of the last command read.
	seen                    uint64
	inFlight, quietInFlight int
	control                 *clientpb.ServerMessage
	allowances              allowances
	// askedAt is by the numbers of commands, and held is in their order.
	askedAt map[uint64]time.Time
	held    []heldAnswer
	// traced ends the spans of sampled commands, by their numbers.
	traced map[uint64]func(*clientpb.Failure)

	serves []string
	// attaching is by parent.
	attaching map[uint64]*attaching
}

func (s *Session) isPlayer() bool { return s.Role == clientpb.Role_ROLE_PLAYER }

func (s *Session) isServer() bool { return s.Role == clientpb.Role_ROLE_SERVER }

func (s *Session) record() *nodepb.Session {
	return &nodepb.Session{User: s.User, Login: s.login, Attempt: s.attempt}
}

func (s *Session) directory() space.Key { return space.DirectoryOf(space.OwnerIndex(s.User)) }

// Connect starts a session for a client whose token the shell has checked. It returns nil if the
// client has been sent to try another gateway.
func (g *Gateway) Connect(now time.Time, conn Conn, hello *clientpb.Hello, identity Identity) *Session {
	g.setTime(now)
	if g.turnsAway(hello) {
		turnAway(conn)
		return nil
	}
	s := &Session{Identity: identity, gateway: g, conn: conn, login: hello.GetLogin(), attempt: hello.GetAttempt()}
	s.link = link{revision: hello.GetRevision(), heardAt: now, spokeAt: now, flow: newFlow()}
	if s.Role == clientpb.Role_ROLE_UNSPECIFIED {
		s.Role = clientpb.Role_ROLE_PLAYER
	}
	if s.resuming = s.login != 0; !s.resuming {
		s.login = g.Rand.Uint64() | 1
	}
	s.hasOwned = s.resuming
	if s.isServer() {
		s.audience = schema.Servers
	}
	if g.frames.at.IsZero() {
		g.dueAt = now
	}
	s.ledgers = &g.frames.ledgers
	s.rankPhase = g.Rand.Int64N(int64(g.World.TickRate))
	if len(g.byUser[s.User]) == 0 {
		g.hearUser(s.User, true)
	}
	g.sessions, g.byUser[s.User] = append(g.sessions, s), append(g.byUser[s.User], s)
	g.clients++

	switch limits := &g.World.Limits; {
	case s.User == "" || len(s.User) > limits.NameBytes:
		g.dismiss(s, clientpb.Reason_REASON_REFUSED, "a user's name must have at least one byte, and no more than the limit name_bytes")
	case len(g.byUser[s.User]) > limits.ConnectionsPerUser:
		g.dismiss(s, clientpb.Reason_REASON_REFUSED, "the user has as many connections as the limit connections_per_user allows")
	default:
		query := &nodepb.Query{Kind: &nodepb.Query_ReadIndex{ReadIndex: space.OwnerIndex(s.User)}}
		if s.isPlayer() {
			login := s.record()
			login.Resuming = s.resuming
			query.Kind = &nodepb.Query_Login{Login: login}
		}
		g.router.AskWhile(now, s.directory(), query, func() bool { return !s.ended }, func(f *nodepb.QueryResult) { g.loggedIn(s, hello, f) })
	}
	return s
}

func (g *Gateway) hearUser(user string, on bool) {
	topic := Topic{Route: nodepb.Route_ROUTE_USER, Name: user}
	g.mirror.Subscriptions = append(g.mirror.Subscriptions, mirror.Subscription{Topic: topic, On: on})
}

func (g *Gateway) loggedIn(s *Session, hello *clientpb.Hello, finding *nodepb.QueryResult) {
	switch {
	case s.ended:
		return
	case finding.GetFailure() != nil:
		if finding.GetFailure().GetCode() == clientpb.Code_CODE_CONFLICT {
			// Before its first welcome, a client comes back only to a gateway that says that it is stalled.
			s.outgoing().Stalled = new(true)
		}
		g.dismiss(s, clientpb.Reason_REASON_LOST, finding.GetFailure().GetMessage())
		return
	case len(finding.GetReplaced()) > 0:
		g.replace(s)
		return
	}
	g.findDestroyed(s, hello.GetOwned(), finding.GetIds(), func(destroyed []uint64) {
		if !s.ended {
			g.welcome(s, finding.GetIds(), destroyed)
		}
	})
}

func (g *Gateway) welcome(s *Session, owned, destroyed []uint64) {
	w, now := g.World, g.worldTime()
	s.welcomed, s.heardAt, s.framedAt = true, g.now, g.now
	s.lastTick = max(g.frames.tick, w.TickAt(now)-1)
	s.credit = s.burst()
	welcome := &clientpb.Welcome{
		User: s.User, Role: s.Role, Owned: owned, Destroyed: destroyed, Time: now.UnixMicro(), Login: s.login, Schema: g.playerSchema,
		TickRate: uint32(w.TickRate), Tick: uint64(s.lastTick), AckEvery: uint32(ackEvery(w)),
		MaxMessageBytes: uint32(w.Limits.MessageBytes), MaxInFlight: uint32(w.Limits.CommandsInFlight),
	}
	if s.isServer() {
		welcome.Schema = g.serverSchema
	}
	if !s.Expires.IsZero() {
		welcome.Expires = s.Expires.Unix()
	}
	g.transmit(s, Control(&clientpb.ServerMessage{Welcome: welcome}))
}

// Disconnect says that a session's socket has died. It may be called more than once.
func (g *Gateway) Disconnect(now time.Time, s *Session) {
	g.setTime(now)
	g.end(s)
}

// Dismiss tells a client why its session ends, and closes its connection.
func (g *Gateway) Dismiss(now time.Time, s *Session, reason clientpb.Reason, message string) {
	g.setTime(now)
	g.dismiss(s, reason, message)
}

func (g *Gateway) dismiss(s *Session, reason clientpb.Reason, message string) {
	if s.ended {
		return
	}
	last := s.outgoing()
	last.Goodbye = &clientpb.Goodbye{Reason: reason, Message: message}
	g.transmit(s, Control(last))
	g.end(s)
	s.conn.Close()
}

func (g *Gateway) replace(s *Session) {
	g.dismiss(s, clientpb.Reason_REASON_REPLACED, "the user has logged in again")
}

func (g *Gateway) end(s *Session) {
	if s.ended {
		return
	}
	s.ended, s.control = true, nil
	g.clients--
	// A fresh slice, since callers may be walking the old one.
	if g.byUser[s.User] = without(g.byUser[s.User], s); len(g.byUser[s.User]) == 0 {
		delete(g.byUser, s.User)
		g.hearUser(s.User, false)
	}
	g.closeViewer(s)
	g.stopServing(s)
	g.roll.watchers = slices.DeleteFunc(g.roll.watchers, func(w *watcher) bool { return w.session == s })
	if s.isPlayer() {
		g.router.Ask(g.now, s.directory(), &nodepb.Query{Kind: &nodepb.Query_Logout{Logout: s.record()}}, func(*nodepb.QueryResult) {})
	}
}

func without(sessions []*Session, s *Session) []*Session {
	i := slices.Index(sessions, s)
	return slices.Concat(sessions[:i], sessions[i+1:])
}

func (g *Gateway) evict(user string, eviction *nodepb.Eviction) {
	only := eviction.GetSession()
	for _, s := range g.byUser[user] {
		if only == nil || s.isPlayer() && s.login == only.GetLogin() && s.attempt == only.GetAttempt() {
			g.dismiss(s, eviction.GetGoodbye().GetReason(), eviction.GetGoodbye().GetMessage())
		}
	}
}

func (g *Gateway) watchSessions() {
	for _, s := range g.sessions {
		g.releaseAnswers(s)
		if !s.Expires.IsZero() && !g.now.Before(s.Expires) {
			g.dismiss(s, clientpb.Reason_REASON_TOKEN_EXPIRED, "the token has expired")
		}
	}
	g.watchLinks()
	g.sessions = slices.DeleteFunc(g.sessions, func(s *Session) bool { return s.ended })
	if !g.now.Before(g.roll.attendAt) && g.reachable {
		g.roll.attendAt = g.now.Add(nodepb.RenewSessionsEvery - choresEvery/2)
		g.attend()
	}
}

func (g *Gateway) dismissSlow(s *Session, why string) {
	g.Log.Warn("dropped a client that is too slow", "user", s.User, "cause", why)
	g.dismiss(s, clientpb.Reason_REASON_TOO_SLOW, "the client is too slow: "+why)
}

// attend tells the directory which players are here. An answer that is lost is not asked for again:
// the next attendance says it better.
func (g *Gateway) attend() {
	var present [space.Partitions][]*nodepb.Session
	for _, s := range g.sessions {
		if s.isPlayer() && s.welcomed {
			partition := s.directory().Partition
			present[partition] = append(present[partition], s.record())
		}
	}
	for partition, sessions := range present {
		if len(sessions) == 0 {
			continue
		}
		query := &nodepb.Query{Kind: &nodepb.Query_SessionRenewal{SessionRenewal: &nodepb.SessionRenewal{Sessions: sessions}}}
		until := g.roll.attendAt
		g.router.AskWhile(g.now, space.PartitionKey(partition), query, func() bool { return g.now.Before(until) }, func(f *nodepb.QueryResult) {
			for _, old := range f.GetReplaced() {
				goodbye := &clientpb.Goodbye{Reason: clientpb.Reason_REASON_REPLACED, Message: "the user has logged in again"}
				g.evict(old.GetUser(), &nodepb.Eviction{Session: old, Goodbye: goodbye})
			}
		})
	}
}

// outgoing returns the message that the next Flush sends to the session, outside any frame.
func (s *Session) outgoing() *clientpb.ServerMessage {
	if s.control == nil {
		s.control = &clientpb.ServerMessage{}
		s.gateway.replying = append(s.gateway.replying, s)
	}
	return s.control
}

func (g *Gateway) sendReplies() {
	for _, s := range g.replying {
		if !s.ended {
			g.frames.buffer = appendMessage(append(g.frames.buffer[:0], wire.ControlPrefix), s.control)
			g.transmit(s, g.frames.buffer)
		}
		s.control = nil
	}
	clear(g.replying)
	g.replying = g.replying[:0]
}
