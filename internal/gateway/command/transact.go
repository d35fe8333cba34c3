package command

import (
	"cmp"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/relay/route"
)

func (d *Dispatcher) transact(s *session.Session, command *clientpb.Command) *clientpb.Failure {
	if failure := command.CheckTransaction(s.Role); failure != nil {
		return failure
	}
	for i, part := range command.GetTransact().GetCommands() {
		if failure := d.checkPart(s, part); failure != nil {
			return failure.At(i)
		}
	}
	d.Uplink.Router.Transact(d.Uplink.Now, s.Wrap(command), func(reply *clientpb.Reply) { s.FinishWith(command, reply) })
	return nil
}

// checkPart makes the checks that one of a transaction's commands would get here if it came alone.
func (d *Dispatcher) checkPart(s *session.Session, part *clientpb.Command) *clientpb.Failure {
	spawn := part.GetSpawn()
	if spawn == nil {
		return s.Quota.CheckName("owner", part.GetOwn().GetOwner())
	}
	_, forbiddenMap := s.MapRules(d.World, spawn.GetMap())
	_, misplaced := route.PlanSpawn(d.World, spawn, "", 0)
	return cmp.Or(forbiddenMap, misplaced, s.Quota.CheckName("name", spawn.GetName()), s.Quota.CheckName("owner", spawn.GetOwner()))
}
