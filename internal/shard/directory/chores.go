package directory

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// doChores applies on_disconnect to what a leaving player owns, or unparks what an arriving one does,
// and has the game's hooks run. If any of it fails, all is done again.
func (d *Directory) doChores(s *session) {
	// An activation that has been replaced may hear of entities that the player got after it came back.
	d.k.Commit()
	index := space.OwnerIndex(s.user)
	s.failed = false
	if s.phase == leaving && len(d.reservations[index]) > 0 {
		// A spawn that is under way may yet make an entity.
		d.revoke(d.reservations[index], 0)
		s.failed = true
	}
	// This counts as a chore itself, so that the session does not move on before all have begun.
	s.chores++
	for _, e := range d.indexes.entries(index) {
		if d.hasChore(s, e) {
			d.giveChore(s, e)
		}
	}
	// A player's hooks must not be told of an avatar that a crash has taken.
	s.unannounced = s.phase == arriving && len(d.trackedOf(s)) > 0
	if !s.unannounced {
		d.announce(s)
	}
	d.endChore(s, nil)
}

// hasChore is true of a transient entity on an arrival, when the chore shows whether it still exists.
func (d *Directory) hasChore(s *session, e *entry) bool {
	typ, err := d.k.World.Schema.Type(e.typeName.Value())
	if err != nil || typ.OnDisconnect == schema.Park {
		return true
	}
	if s.phase == leaving {
		return typ.OnDisconnect == schema.Destroy
	}
	return e.tracked
}

func (d *Directory) trackedOf(s *session) []*entry {
	return slices.DeleteFunc(d.indexes.entries(space.OwnerIndex(s.user)), func(e *entry) bool { return !e.tracked })
}

// giveChore signs the chore with this activation's epoch. An entity takes none from an older one than it has heard from.
func (d *Directory) giveChore(s *session, e *entry) {
	chore := nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_BACK
	if s.phase == leaving {
		chore = nodepb.InternalCommand_INTERNAL_COMMAND_OWNER_LEFT
	}
	send := func(done func(*nodepb.Outcome)) {
		d.router.Send(d.k.Now, &nodepb.Command{
			Body: &clientpb.Command{Id: e.id}, InternalCommand: chore, User: s.user, Role: clientpb.Role_ROLE_SERVER,
			Fence: &nodepb.Fence{Partition: uint32(d.k.Key.Partition), Epoch: d.k.Epoch},
		}, d.k.Now, route.SinkFunc(done))
	}
	s.chores++
	d.reach(e, send, func(outcome *nodepb.Outcome) { d.endChore(s, outcome) })
}

func (d *Directory) announce(s *session) {
	for _, mapName := range d.k.World.Logic.PresenceMaps() {
		s.chores++
		done := route.SinkFunc(func(outcome *nodepb.Outcome) { d.endChore(s, outcome) })
		d.router.SendTo(d.k.Now, space.MapKey(mapName).String(), d.announcement(s), done)
	}
}

// announcement has a map run the game's hooks for a player who joins or leaves.
func (d *Directory) announcement(s *session) *nodepb.Command {
	command := &nodepb.Command{InternalCommand: nodepb.InternalCommand_INTERNAL_COMMAND_JOINED, User: s.user, Role: clientpb.Role_ROLE_SERVER}
	if s.phase == leaving {
		command.InternalCommand = nodepb.InternalCommand_INTERNAL_COMMAND_LEFT
	}
	command.Body = &clientpb.Command{Key: AnnouncementKey(s.encode())}
	for _, e := range d.indexes.entries(space.OwnerIndex(s.user)) {
		command.Owned = append(command.Owned, &nodepb.IndexEntry{Id: e.id, Type: e.typeName.Value()})
	}
	return command
}

// AnnouncementKey returns the key under which a map runs its hooks once for a session's phase. The map
// keeps it until it is told that the announcement is over, since no outage may outlast it.
func AnnouncementKey(s *nodepb.Session) string {
	// Stored receipts depend on these prefixes.
	if s.GetPhase() == leaving {
		return "CHORE_LEFT" + schema.FormatID(s.GetVisit())
	}
	return "CHORE_JOINED" + schema.FormatID(s.GetVisit())
}

func (d *Directory) endChore(s *session, outcome *nodepb.Outcome) {
	s.chores--
	s.failed = s.failed || outcome.GetFailure() != nil && !notFound(outcome)
	if s.chores == 0 && !s.failed && s.unannounced {
		s.unannounced = false
		d.announce(s)
	}
	if s.chores == 0 && !s.failed {
		d.finishChores(s)
	}
}

func (d *Directory) finishChores(s *session) {
	for _, mapName := range d.k.World.Logic.PresenceMaps() {
		d.k.SendLetter(&nodepb.Letter{To: space.MapKey(mapName).String(), Lazy: true, Body: &nodepb.Letter_Announced{Announced: s.encode()}})
	}
	if s.phase == leaving {
		d.enter(s, gone)
		delete(d.presence.sessions, s.user)
		d.presence.departed.note(d.k.Now, s)
	} else {
		d.enter(s, online)
	}
	if query := s.asking; query != nil {
		s.asking = nil
		d.Handle(query)
	}
}
