package session

import (
	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Request carries out one command of a server that has no connection, under the same checks as Session.Receive.
// The command's session is not in the registry, so the op must not be one that needs frames or events.
// Request calls done once, at once or later.
func (r *Registry) Request(
	identity access.Identity, command *clientpb.Command, dispatch func(*Session, *clientpb.Command) *clientpb.Failure, done func(*clientpb.Reply),
) {
	s := &Session{Identity: identity, registry: r, answerRequest: done}
	s.Viewer = r.Viewers.NewViewer(&s.Identity, &s.link, false, 0)
	s.Quota = r.limiter.NewQuota(&s.Identity)
	command.Number, command.Quiet = 1, false
	s.begin(command, dispatch)
}
