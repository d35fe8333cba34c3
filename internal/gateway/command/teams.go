package command

import (
	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

func (d *Dispatcher) team(s *session.Session, command *clientpb.Command) *clientpb.Failure {
	failure := d.World.CheckTeamOp(command.GetTeam())
	if failure == nil {
		d.Uplink.Router.ChangeTeam(d.Uplink.Now, s.Wrap(command), func(reply *clientpb.Reply) { s.FinishWith(command, reply) })
	}
	return failure
}
