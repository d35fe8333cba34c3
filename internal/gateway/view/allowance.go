package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// allowance is a rate limit, kept as the time until which it has been used up.
type allowance struct{ spentUntil time.Time }

// take reports whether one more fits a rate, of which saved's worth may be used at once.
func (a *allowance) take(now time.Time, perSecond float64, saved time.Duration) bool {
	cost := time.Duration(float64(time.Second) / perSecond)
	from := now.Add(-max(saved, cost))
	if a.spentUntil.After(from) {
		from = a.spentUntil
	}
	if from.Add(cost).After(now) {
		return false
	}
	a.spentUntil = from.Add(cost)
	return true
}

// allowances bind players and spectators.
type allowances struct {
	commands, calls allowance
	methods         map[*schema.Method]*allowance
	// entered holds the groups that recent moves have paid for.
	entered map[space.Key]struct{}
}

const (
	// blindSide stands in for the side of a group, in metres, where the gateway does not mirror the entity.
	blindSide  = 64
	maxEntered = 256
)

func (g *Gateway) admit(s *Session, command *clientpb.Command) *clientpb.Failure {
	limits := &g.World.Limits
	// One server may drive a whole crowd with quiet moves.
	quietLimit := limits.CommandsInFlight
	if s.isServer() {
		quietLimit *= 16
	}
	switch {
	case s.inFlight > limits.CommandsInFlight || s.quietInFlight > quietLimit:
		return clientpb.Failf(rateLimited, "more commands await replies than the limit commands_in_flight, %d", limits.CommandsInFlight)
	case len(command.GetKey()) > limits.NameBytes:
		return g.nameTooLong("key")
	case !s.isServer() && !s.allowances.commands.take(g.now, float64(limits.CommandsPerSecond), 2*time.Second):
		return clientpb.Failf(rateLimited, "commands come faster than the limit commands_per_second, %d", limits.CommandsPerSecond)
	default:
		return nil
	}
}

func (g *Gateway) nameTooLong(what string) *clientpb.Failure {
	return clientpb.Failf(tooLarge, "the %s is longer than the limit name_bytes, %d", what, g.World.Limits.NameBytes)
}

// admitCall takes the methods that a call may turn out to be.
func (g *Gateway) admitCall(s *Session, methods []typeMethod) *clientpb.Failure {
	if s.isServer() {
		return nil
	}
	if limit := g.World.Limits.CallsPerSecond; !s.allowances.calls.take(g.now, float64(limit), 2*time.Second) {
		return clientpb.Failf(rateLimited, "calls come faster than the limit calls_per_second, %d", limit)
	}
	for _, m := range methods {
		if m.MaxRate == 0 {
			continue
		}
		if s.allowances.methods == nil {
			s.allowances.methods = map[*schema.Method]*allowance{}
		}
		if s.allowances.methods[m.Method] == nil {
			s.allowances.methods[m.Method] = &allowance{}
		}
		if !s.allowances.methods[m.Method].take(g.now, m.MaxRate, time.Second) {
			return clientpb.Failf(rateLimited, "%s may be called %v times a second", m.Name, m.MaxRate)
		}
	}
	return nil
}

// openers holds each user's allowance of new groups, which a new connection must not refill.
type openers struct {
	byUser  map[string]*allowance
	sweepAt time.Time
}

func (o *openers) of(now time.Time, user string) *allowance {
	if !now.Before(o.sweepAt) {
		spent := o.byUser
		o.byUser, o.sweepAt = map[string]*allowance{}, now.Add(time.Minute)
		for user, a := range spent {
			if now.Sub(a.spentUntil) < time.Minute {
				o.byUser[user] = a
			}
		}
	}
	if o.byUser[user] == nil {
		o.byUser[user] = &allowance{}
	}
	return o.byUser[user]
}

// admitGroup is for a command that may make a grain where there was none.
func (g *Gateway) admitGroup(s *Session) *clientpb.Failure {
	limit := g.World.Limits.NewGroupsPerMinute
	if s.isServer() || g.openers.of(g.now, s.User).take(g.now, float64(limit)/60, time.Minute) {
		return nil
	}
	return clientpb.Failf(rateLimited, "new places are entered faster than the limit new_groups_per_minute, %d", limit)
}

func (g *Gateway) admitMove(s *Session, id uint64, to *clientpb.Point) *clientpb.Failure {
	if to == nil || s.isServer() {
		return nil
	}
	e := g.ownedBy(s, id)
	// What another owns counts as unknown, or the limit would tell whether it exists.
	if e == nil {
		return g.admitEntry(s, space.Key{Cell: space.CellOf(to.Metres(), blindSide)})
	}
	key := e.Home.Key
	key.Cell = space.CellOf(to.Metres(), e.Home.Map.Rules.Side(key.Tier))
	if key == e.Home.Key || key.Kind == space.MapGrain || e.Parent != 0 {
		return nil
	}
	return g.admitEntry(s, key)
}

// admitEntry charges for an occupied group as for an empty one, or a refusal would tell which is which.
func (g *Gateway) admitEntry(s *Session, key space.Key) *clientpb.Failure {
	a := &s.allowances
	if _, paid := a.entered[key]; paid {
		return nil
	}
	if failure := g.admitGroup(s); failure != nil {
		return failure
	}
	if a.entered == nil || len(a.entered) >= maxEntered {
		a.entered = map[space.Key]struct{}{}
	}
	a.entered[key] = struct{}{}
	return nil
}
