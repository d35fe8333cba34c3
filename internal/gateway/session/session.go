// Package session holds a gateway's sessions, from login to goodbye, and sees that each of their commands gets one
// reply. It does not know what any op does.
package session

import (
	"runtime"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/gateway/downlink"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Session is one connection of one user.
type Session struct {
	access.Identity
	Viewer viewer.Viewer
	// The end of every move reads both of these, so they lie side by side in memory.
	absences absences
	Quota    access.Quota
	Pacer    Pacer
	Steering Steering

	registry *Registry
	link     downlink.Link
	// login names a player's visit, which goes on across reconnects, and attempt one connection of that visit.
	login   uint64
	attempt uint32

	welcomed, ended bool
	// toldStalled is what the client last heard of the gateway's state.
	toldStalled bool
	// toldTeams is what the client last heard of its user's teams.
	toldTeams []string
	// control is nil unless something waits to be sent outside a frame.
	control  *clientpb.ServerMessage
	attaches attachQueues
	// transfer is nil unless the client is being steered. Its last gateway carried out the commands up to carriedOut.
	transfer   *transfer
	carriedOut uint64
	// answerRequest is set on a session that has no connection, and takes the reply to its one command.
	answerRequest func(*clientpb.Reply)
	// binaryCalls holds the methods of the calls whose results are wanted in protobuf's encoding, by their numbers.
	binaryCalls map[uint64]*schema.Method
	// traced ends the spans of sampled commands, by their numbers.
	traced map[uint64]func(*clientpb.Failure)
}

// Active reports whether the session has been welcomed, and has not ended.
func (s *Session) Active() bool { return s.welcomed && !s.ended }

// Directory returns the partition of the directory that knows the user.
func (s *Session) Directory() space.Key { return directoryOf(s.User) }

func directoryOf(user string) space.Key { return space.DirectoryOf(space.OwnerIndex(user)) }

// Lease names the session to the directory. It is nil unless the session is a player's.
func (s *Session) Lease() *nodepb.Session {
	if !s.IsPlayer() {
		return nil
	}
	return &nodepb.Session{User: s.User, Login: s.login, Attempt: s.attempt}
}

// Progress says that a long message is on its way to or from the client, and holds up its acknowledgements.
func (s *Session) Progress(now time.Time) { s.link.Progress(now) }

// outgoing returns the message that the next SendReplies sends.
func (s *Session) outgoing() *clientpb.ServerMessage {
	if s.control == nil {
		s.control = &clientpb.ServerMessage{}
		s.registry.replying = append(s.registry.replying, s)
	}
	return s.control
}

// Notify sends an event outside any frame.
func (s *Session) Notify(event *clientpb.Event) {
	out := s.outgoing()
	out.Events = append(out.Events, event)
}

// Dismiss tells the client why its session ends, and closes the connection.
func (s *Session) Dismiss(reason clientpb.Reason, message string) {
	if s.ended {
		return
	}
	last := s.outgoing()
	last.Goodbye = &clientpb.Goodbye{Reason: reason, Message: message}
	s.link.SendControl(s.registry.Uplink.Now, last)
	s.End()
	s.link.Close()
}

// DismissSlow is Dismiss for a client that does not keep up.
func (s *Session) DismissSlow(why string) {
	s.registry.Log.Warn("dropped a client that is too slow", "user", s.User, "cause", why)
	s.Dismiss(clientpb.Reason_REASON_TOO_SLOW, "the client is too slow: "+why)
}

// End ends the session without a word to the client. It may be called more than once.
func (s *Session) End() {
	if s.ended {
		return
	}
	s.ended, s.control = true, nil
	r := s.registry
	r.remove(s)
	s.Viewer.Close()
	r.Ended(s)
	if s.holdsLease() {
		r.Uplink.Tell(s.Directory(), &nodepb.Query{Kind: &nodepb.Query_Logout{Logout: s.Lease()}})
	}
}

// PrefetchRun is how many sessions to prefetch at a time.
const PrefetchRun = 32

// Prefetch readies sessions for a move each, or a frame, and changes nothing. A tick touches more memory than the
// processor's near caches hold, and waiting for it is much of the cost. Loads in a tight loop wait together.
func Prefetch(sessions []*Session) {
	var sum int64
	for _, s := range sessions {
		sum += int64(len(s.User)) + s.Viewer.Prefetch()
	}
	for _, s := range sessions {
		sum += s.Viewer.PrefetchOwned()
	}
	runtime.KeepAlive(sum)
}
