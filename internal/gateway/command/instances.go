package command

import (
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/relay/route"
)

// instances lists only those that the token allows.
func (d *Dispatcher) instances(s *session.Session, command *clientpb.Command, list *clientpb.Instances) *clientpb.Failure {
	if failure := route.CheckInstances(d.World, list); failure != nil {
		return failure
	}
	prefix := list.GetMap() + "/"
	namesOne := func(pattern string) bool { return strings.HasPrefix(pattern, prefix) }
	if !s.AllowsMap(prefix) && !slices.ContainsFunc(s.Maps, namesOne) {
		return clientpb.Failf(forbidden, "the token allows no instance of the map %s", list.GetMap())
	}
	d.Uplink.Router.Instances(d.Uplink.Now, list, s.Maps, func(reply *clientpb.Reply) {
		if failure := reply.GetFailure(); failure != nil {
			s.Finish(command, failure)
		} else {
			s.FinishWith(command, reply)
		}
	})
	return nil
}
