package replica

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// lasting holds the commands whose effect outlasts their reply. A gateway forgets them with the connection, so the
// client repeats them on the next.
type lasting struct {
	views    []*view
	serve    *clientpb.Command
	presence *clientpb.Command
	pins     map[uint64]clientpb.Level
	online   map[string]bool
}

type view struct {
	cmd *clientpb.Command
	// number is that of the command that opened the view on this connection, once that succeeded.
	number uint64
	synced bool
	// reported is set once the user has had the Synced event for the view.
	reported bool
	retryAt  time.Time
}

func (s *lasting) view(name string) int {
	return slices.IndexFunc(s.views, func(v *view) bool { return v.cmd.GetView().GetName() == name })
}

// Synced reports whether the replica is current and every view that was accepted has fully arrived.
func (r *Replica) Synced() bool {
	return r.loggedIn() && (r.resume == nil || r.arriving()) && r.lasting.synced()
}

func (s *lasting) synced() bool {
	return !slices.ContainsFunc(s.views, func(v *view) bool { return !v.synced })
}

// succeeded notes the lasting effect of a command.
func (r *Replica) succeeded(now time.Time, req *request, reply *clientpb.Reply) {
	s := &r.lasting
	switch op := req.cmd.Op.(type) {
	case *clientpb.Command_View:
		if r.welcome.Role != clientpb.Role_ROLE_SERVER && op.View != nil {
			// Any other role has one view, whatever it is called.
			op.View.Name = ""
		}
		s.viewed(req)
		r.focusOn(req)
		r.markReplaced(req)
	case *clientpb.Command_Serve:
		s.serve = req.cmd
	case *clientpb.Command_Presence:
		s.presence = req.cmd
	case *clientpb.Command_Pin:
		s.pins[req.cmd.Id] = op.Pin.GetLevel()
		if op.Pin.GetLevel() == clientpb.Level_LEVEL_UNSPECIFIED {
			delete(s.pins, req.cmd.Id)
		}
	case *clientpb.Command_Renew:
		r.link.token = op.Renew.GetToken()
		r.planRenewal(now, expiryOf(r.link.token))
	case *clientpb.Command_Ping:
		r.clock.sample(req.sentAt, now, time.UnixMicro(reply.Time))
	}
}

func (s *lasting) viewed(req *request) {
	opened := &view{cmd: req.cmd, number: req.cmd.Number}
	i := s.view(req.cmd.GetView().GetName())
	switch {
	case req.internal:
		if i >= 0 && s.views[i].number == 0 {
			s.views[i].number = opened.number
		}
	case req.replaced:
		// The reply to a later view of this name came first.
	case req.cmd.Id == 0 && req.cmd.GetView().GetMap() == "":
		if i >= 0 {
			s.views = slices.Delete(s.views, i, i+1)
		}
	case i >= 0:
		s.views[i] = opened
	default:
		s.views = append(s.views, opened)
	}
}

// markReplaced keeps the earlier views that are still in flight from undoing one that has been accepted.
func (r *Replica) markReplaced(by *request) {
	for number, req := range r.conn.inFlight {
		if view := req.cmd.GetView(); view != nil && number < by.cmd.Number {
			req.replaced = req.replaced || r.welcome.Role != clientpb.Role_ROLE_SERVER || view.GetName() == by.cmd.GetView().GetName()
		}
	}
}

// synced reports the views that a message completes.
func (r *Replica) synced(events []*clientpb.Event) {
	for _, event := range events {
		kind, ok := event.Kind.(*clientpb.Event_Synced)
		if !ok {
			continue
		}
		i := slices.IndexFunc(r.lasting.views, func(v *view) bool { return v.number == kind.Synced && v.number != 0 })
		if i >= 0 {
			v := r.lasting.views[i]
			v.synced = true
			v.reported = v.reported || r.resume == nil
		}
		if r.resume == nil {
			r.emit(Event{Kind: Synced})
		} else if kind.Synced == 0 {
			r.resume.teleported = true
		}
	}
}

func (r *Replica) setOnline(user string, online bool) {
	switch known := r.lasting.online[user]; {
	case online && !known:
		r.lasting.online[user] = true
		r.emit(Event{Kind: Joined, Text: user})
	case !online:
		delete(r.lasting.online, user)
		r.emit(Event{Kind: Left, Text: user})
	}
}
