package directory

import (
	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/route"
	"github.com/ambit-net/ambit/internal/schema"
	"github.com/ambit-net/ambit/internal/space"
)

// doChores applies on_disconnect to what a leaving player owns, or unparks what an arriving one does.
func (d *Directory) doChores(s *session) {
	chore := nodepb.Chore_CHORE_OWNER_BACK
	if s.phase == leaving {
		chore = nodepb.Chore_CHORE_OWNER_LEFT
	}
	s.failed = false
	done := route.SinkFunc(func(outcome *nodepb.Outcome) {
		s.failed = s.failed || outcome.GetFailure() != nil && outcome.GetFailure().GetCode() != clientpb.Code_CODE_NOT_FOUND
		s.chores--
		d.finishChores(s)
	})
	for _, e := range d.indexes.byName[space.OwnerIndex(s.user)] {
		typ, err := d.k.World.Schema.Type(e.typeName.Value())
		if e.live() && (err != nil || typ.OnDisconnect == schema.Park || typ.OnDisconnect == schema.Destroy && s.phase == leaving) {
			s.chores++
			command := &nodepb.Command{Body: &clientpb.Command{Id: e.id}, Chore: chore, User: s.user, Role: clientpb.Role_ROLE_SERVER}
			d.router.Send(d.k.Now, command, d.k.Now, done)
		}
	}
	for _, mapName := range d.k.World.Logic.PresenceMaps() {
		s.chores++
		d.router.SendTo(d.k.Now, space.MapKey(mapName).String(), d.announcement(s), done)
	}
	d.finishChores(s)
}

// announcement has a map run the game's hooks for a player who joins or leaves.
func (d *Directory) announcement(s *session) *nodepb.Command {
	command := &nodepb.Command{Chore: nodepb.Chore_CHORE_JOINED, User: s.user, Role: clientpb.Role_ROLE_SERVER}
	if s.phase == leaving {
		command.Chore = nodepb.Chore_CHORE_LEFT
	}
	command.Body = &clientpb.Command{Key: command.GetChore().String() + schema.FormatID(s.visit)}
	for _, e := range d.indexes.byName[space.OwnerIndex(s.user)] {
		if e.live() {
			command.Owned = append(command.Owned, &nodepb.Listing{Id: e.id, Type: e.typeName.Value()})
		}
	}
	return command
}

func (d *Directory) finishChores(s *session) {
	if s.chores > 0 || s.failed {
		return
	}
	if s.phase == leaving {
		d.enter(s, gone)
		delete(d.presence.sessions, s.user)
	} else {
		d.enter(s, online)
	}
	if query := s.asking; query != nil {
		s.asking = nil
		d.Handle(query)
	}
}
