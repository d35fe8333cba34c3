package outbound

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A call with no handler goes to a client that serves it. When a client makes such a call, its gateway names the
// gateway of a server. Game logic knows no gateways, so a group that has a call to make asks them all what they serve.

const (
	askEvery    = time.Second
	answerLasts = 3 * askEvery
)

// Servers sends game logic's calls to the clients that serve them.
type Servers struct {
	k *grain.Kernel
	// gateways is sorted by name.
	gateways []gateway
	askedAt  time.Time
	waiting  []waitingCall
	warnedAt map[string]time.Time
}

type gateway struct {
	name    string
	methods []string
	until   time.Time
}

type waitingCall struct {
	call   *nodepb.Event
	giveUp time.Time
}

func NewServers(k *grain.Kernel) *Servers { return &Servers{k: k, warnedAt: map[string]time.Time{}} }

// Learn takes a gateway's list of the methods that its clients serve.
func (s *Servers) Learn(name string, methods []string) {
	s.gateways = slices.DeleteFunc(s.gateways, func(g gateway) bool { return g.name == name || s.k.Now.After(g.until) })
	s.gateways = append(s.gateways, gateway{name, methods, s.k.Now.Add(answerLasts)})
	slices.SortFunc(s.gateways, func(a, b gateway) int { return cmp.Compare(a.name, b.name) })
}

// TrySend sends a call if a gateway is known to serve it, and reports whether one is. It chooses among
// several by the entity, as gateways do.
func (s *Servers) TrySend(call *nodepb.Event) bool {
	if s.k.Now.Sub(s.askedAt) >= askEvery {
		s.askedAt = s.k.Now
		question := &nodepb.Envelope_ServedMethods{ServedMethods: &nodepb.ServedMethods{Asking: true}}
		s.k.SendNow(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAYS, Body: question})
	}
	var serving []string
	for _, g := range s.gateways {
		if s.k.Now.Before(g.until) && slices.Contains(g.methods, fullMethodName(call)) {
			serving = append(serving, g.name)
		}
	}
	if len(serving) == 0 {
		return false
	}
	to := serving[call.GetId()%uint64(len(serving))]
	call = call.CloneVT()
	call.CallRoute.ServingGateway = to
	// The server must not act on a cause that a crash can take back.
	s.k.Commit()
	s.k.Send(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: to, Body: &nodepb.Envelope_Call{Call: call}})
	return true
}

// Queue has Advance send a rule's call, unless the rule is undone. The call is dropped if nobody serves it within call_timeout.
func (s *Servers) Queue(call *nodepb.Event) {
	s.k.Defer(func() { s.waiting = append(s.waiting, waitingCall{call, s.k.Now.Add(s.k.World.Limits.CallTimeout)}) })
}

// Waiting counts the queued calls.
func (s *Servers) Waiting() int { return len(s.waiting) }

// Advance tries the queued calls, and returns when to try again, or zero.
func (s *Servers) Advance() (wakeAt time.Time) {
	s.waiting = slices.DeleteFunc(s.waiting, func(w waitingCall) bool {
		sent := s.TrySend(w.call)
		switch {
		case sent:
		case s.k.Now.Before(w.giveUp):
			wakeAt = s.askedAt.Add(askEvery)
			return false
		default:
			s.Warn("game logic sent a call that no server serves, so it was dropped", w.call)
		}
		return true
	})
	return wakeAt
}

// Warn logs about a call, but not so often for one method as to flood the log.
func (s *Servers) Warn(message string, call *nodepb.Event) {
	if method := fullMethodName(call); s.k.Now.Sub(s.warnedAt[method]) >= logic.PanicLogEvery {
		s.warnedAt[method] = s.k.Now
		s.k.Log.Warn(message, "method", method, "entity", schema.FormatID(call.GetId()), "group", s.k.Name)
	}
}

func fullMethodName(call *nodepb.Event) string {
	return call.GetCallRoute().GetType() + "." + call.GetMethod()
}
