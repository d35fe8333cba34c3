package directory

import (
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A session goes through four phases, each of which is stored:
//
//	arriving  what the player owns is unparked, and OnJoin runs
//	online    until the player has been absent for the world's linger
//	leaving   on_disconnect is applied to what the player owns, and OnLeave runs
//	gone
//
// Arriving and leaving are done by internal commands to entities and maps. All are safe to repeat, so after a
// failure or a crash the whole phase is run again.

// watchEvery is the step in which linger is counted.
const watchEvery = 200 * time.Millisecond

// sessionWatch is the state of watchSessions.
type sessionWatch struct {
	at time.Time
	// ticket is an append that was committed at stepStart, to see whether the cluster works. It is zero while nobody is absent.
	ticket    grain.Ticket
	stepStart time.Time
}

func (d *Directory) resumeSessions() {
	for _, s := range grain.InKeyOrder(d.sessions.byUser) {
		s.leasedUntil = d.k.Now.Add(nodepb.RenewSessionsEvery)
		if s.Phase != online {
			d.runPhase(s)
		}
	}
}

func (d *Directory) enter(s *session, phase nodepb.SessionPhase) {
	if (s.Phase == online) != (phase == online) {
		d.sessions.presence.add(s.User, phase == online)
	}
	s.Phase = phase
	d.k.Unsaved.Sessions = append(d.k.Unsaved.Sessions, s.CloneVT())
	d.k.Commit()
}

// watchSessions makes players leave whose linger is over, and runs failed phases again.
//
// When NATS is down or this shard is frozen, no gateway can be heard, and every player would seem absent.
// So absence counts only in steps during which an append went through promptly.
func (d *Directory) watchSessions() (wakeAt time.Time) {
	w, now := &d.watch, d.k.Now
	if len(d.sessions.byUser) == 0 {
		return time.Time{}
	}
	if now.Before(w.at) {
		return w.at
	}
	healthy := w.ticket != 0 && d.k.IsStored(w.ticket) && now.Sub(w.stepStart) < 3*watchEvery
	var due []*session
	anyAbsent, next := false, now.Add(nodepb.RenewSessionsEvery)
	for _, s := range d.sessions.byUser {
		absent := s.Phase == online && !now.Before(s.leasedUntil)
		if absent && healthy && !w.stepStart.Before(s.leasedUntil) {
			s.absent += now.Sub(w.stepStart)
		}
		switch {
		case absent && healthy && s.absent >= d.k.World.Linger, s.failed && s.commands == 0:
			due = append(due, s)
		case absent:
			anyAbsent = true
		case s.leasedUntil.After(now):
			next = deadline.Earliest(next, s.leasedUntil)
		}
	}
	slices.SortFunc(due, func(a, b *session) int { return strings.Compare(a.User, b.User) })
	for _, s := range due {
		if s.Phase == online {
			d.enter(s, leaving)
		}
		d.runPhase(s)
	}
	w.ticket, w.at = 0, next
	if anyAbsent {
		w.ticket, w.stepStart = d.k.Commit(), now
		w.at = now.Add(watchEvery)
	}
	return w.at
}

// runPhase sends the internal commands of an arriving or a leaving session.
func (d *Directory) runPhase(s *session) {
	// A replaced activation may hear of entities that the player got after coming back, so this needs a fence check.
	d.k.Commit()
	index := space.OwnerIndex(s.User)
	s.failed = false
	if s.Phase == leaving && len(d.reservations[index]) > 0 {
		// A spawn that is under way may yet make an entity.
		d.revoke(d.reservations[index], 0)
		s.failed = true
	}
	// This counts as a command itself, so that the session does not move on before all have begun.
	s.commands++
	for _, e := range d.indexes.entries(index) {
		if d.needsCommand(s, e) {
			d.sendCommand(s, e)
		}
	}
	// A player's hooks must not be told of an avatar that a crash has taken.
	s.unannounced = s.Phase == arriving && len(d.trackedOf(s)) > 0
	if !s.unannounced {
		d.announce(s)
	}
	d.commandEnded(s, nil)
}

// needsCommand reports whether a phase concerns an entity. On arrival that includes a tracked one,
// since the command shows whether the entity still exists.
func (d *Directory) needsCommand(s *session, e *entry) bool {
	typ, err := d.k.World.Schema.Type(e.typeName.Value())
	if err != nil || typ.OnDisconnect == schema.Park {
		return true
	}
	if s.Phase == leaving {
		return typ.OnDisconnect == schema.Destroy
	}
	return e.tracked
}

func (d *Directory) trackedOf(s *session) []*entry {
	return slices.DeleteFunc(d.indexes.entries(space.OwnerIndex(s.User)), func(e *entry) bool { return !e.tracked })
}

// sendCommand signs a command with this activation's epoch. An entity refuses an older epoch than it has heard from,
// so a late command of a replaced activation cannot park the avatar of a player who has come back.
func (d *Directory) sendCommand(s *session, e *entry) {
	internal := nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_BACK
	if s.Phase == leaving {
		internal = nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT
	}
	send := func(done func(*nodepb.Outcome)) {
		d.router.Send(d.k.Now, &nodepb.Command{
			Body: &clientpb.Command{Id: e.id}, InternalCommand: internal, User: s.User, Role: clientpb.Role_ROLE_SERVER,
			Fence: &nodepb.Fence{Partition: uint32(d.k.Key.Partition), Epoch: d.k.Epoch},
		}, d.k.Now, route.SinkFunc(done))
	}
	s.commands++
	d.reach(e, send, func(outcome *nodepb.Outcome) { d.commandEnded(s, outcome) })
}

func (d *Directory) announce(s *session) {
	for _, mapName := range d.k.World.Logic.PresenceMaps() {
		s.commands++
		done := route.SinkFunc(func(outcome *nodepb.Outcome) { d.commandEnded(s, outcome) })
		d.router.SendTo(d.k.Now, space.MapKey(mapName).String(), d.announcement(s), done)
	}
}

// announcement has a map run the game's hooks for a player who joins or leaves.
func (d *Directory) announcement(s *session) *nodepb.Command {
	command := &nodepb.Command{InternalCommand: nodepb.InternalCommand_INTERNAL_COMMAND_JOINED, User: s.User, Role: clientpb.Role_ROLE_SERVER}
	if s.Phase == leaving {
		command.InternalCommand = nodepb.InternalCommand_INTERNAL_COMMAND_LEFT
	}
	command.Body = &clientpb.Command{Key: AnnouncementKey(s.Session)}
	for _, e := range d.indexes.entries(space.OwnerIndex(s.User)) {
		command.Owned = append(command.Owned, &nodepb.IndexEntry{Id: e.id, Type: e.typeName.Value()})
	}
	return command
}

// AnnouncementKey returns the key under which a map runs its hooks once for a session's phase. An outage
// could outlast any expiry, so the map keeps the receipt until endPhase tells it that the announcement is over.
func AnnouncementKey(s *nodepb.Session) string {
	// Stored receipts depend on these prefixes.
	if s.GetPhase() == leaving {
		return "CHORE_LEFT" + schema.FormatID(s.GetVisit())
	}
	return "CHORE_JOINED" + schema.FormatID(s.GetVisit())
}

func (d *Directory) commandEnded(s *session, outcome *nodepb.Outcome) {
	s.commands--
	s.failed = s.failed || outcome.GetFailure() != nil && !notFound(outcome)
	if s.commands == 0 && !s.failed && s.unannounced {
		s.unannounced = false
		d.announce(s)
	}
	if s.commands == 0 && !s.failed {
		d.endPhase(s)
	}
}

func (d *Directory) endPhase(s *session) {
	for _, mapName := range d.k.World.Logic.PresenceMaps() {
		d.k.SendLetter(&nodepb.Letter{To: space.MapKey(mapName).String(), Lazy: true, Body: &nodepb.Letter_Announced{Announced: s.CloneVT()}})
	}
	if s.Phase == leaving {
		d.enter(s, gone)
		delete(d.sessions.byUser, s.User)
		d.sessions.ended[s.User] = endedSession{s.Login, s.former, d.k.Now}
	} else {
		d.enter(s, online)
	}
	if query := s.waitingLogin; query != nil {
		s.waitingLogin = nil
		d.Handle(query)
	}
}
