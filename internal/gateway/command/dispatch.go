// Package command carries out the ops of the client protocol. It checks what a gateway can check by itself, and passes
// each command on to a group, the directory or another part of the gateway. Whatever depends on an entity's state is
// for the entity's group to check.
//
// Every function here that takes a command either returns a failure, or sees to it that the command is finished.
package command

import (
	"math/rand/v2"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/gateway/calls"
	"github.com/ambit-net/ambit/internal/gateway/presence"
	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	invalid     = clientpb.Code_CODE_INVALID
	notFound    = clientpb.Code_CODE_NOT_FOUND
	forbidden   = clientpb.Code_CODE_FORBIDDEN
	tooLarge    = clientpb.Code_CODE_TOO_LARGE
	unavailable = clientpb.Code_CODE_UNAVAILABLE
)

// Dispatcher is ready once its exported fields are set.
type Dispatcher struct {
	World    *world.World
	Uplink   *uplink.Uplink
	Sessions *session.Registry
	Calls    *calls.Exchange
	Presence *presence.Tracker
	Rand     *rand.Rand
	// Verify checks the token with which a session is renewed.
	Verify func(token string) (access.Identity, error)

	kicks []kickKey
}

// Dispatch carries out one command. An op that only goes to its entity's group needs no case here.
func (d *Dispatcher) Dispatch(s *session.Session, command *clientpb.Command) *clientpb.Failure {
	if failure := command.CheckRole(s.Role); failure != nil {
		return failure
	}
	if command.GetKey() != "" {
		d.wrapPlaces(command)
	}
	switch op := command.GetOp().(type) {
	case *clientpb.Command_Set:
		return d.set(s, command, op.Set)
	case *clientpb.Command_Input:
		if failure := s.Viewer.VetSightings(&op.Input.Sightings); failure != nil {
			return failure
		}
		return forward(s, command, d.sendBy(command))
	case *clientpb.Command_Own:
		if failure := s.Quota.CheckName("owner", op.Own.GetOwner()); failure != nil {
			return failure
		}
		return forward(s, command, d.Uplink.Now)
	case *clientpb.Command_Call:
		if command.GetId() == 0 {
			return noID()
		}
		if failure := s.Viewer.VetSightings(&op.Call.Sightings); failure != nil {
			return failure
		}
		return d.Calls.Call(s, command)
	case *clientpb.Command_Spawn:
		return d.spawn(s, command, op.Spawn)
	case *clientpb.Command_Transact:
		return d.transact(s, command)
	case *clientpb.Command_Get:
		return d.get(s, command, op.Get)
	case *clientpb.Command_List:
		return d.list(s, command, op.List)
	case *clientpb.Command_Drop:
		return d.drop(s, command, op.Drop)
	case *clientpb.Command_Instances:
		return d.instances(s, command, op.Instances)
	case *clientpb.Command_Team:
		return d.team(s, command)
	case *clientpb.Command_Kick:
		return d.kick(s, command, op.Kick)
	case *clientpb.Command_View:
		return d.view(s, command, op.View)
	case *clientpb.Command_Pin:
		s.Finish(command, s.Viewer.Pin(command.GetId(), op.Pin.GetLevel()))
	case *clientpb.Command_Serve:
		s.Finish(command, d.Calls.Servers.Serve(s, op.Serve.GetMethods()))
	case *clientpb.Command_Answer:
		s.Finish(command, d.Calls.Answer(s, op.Answer))
	case *clientpb.Command_Presence:
		d.Presence.Watch(s, func(failure *clientpb.Failure) { s.Finish(command, failure) })
	case *clientpb.Command_Renew:
		s.Finish(command, d.renew(s, op.Renew.GetToken()))
	case *clientpb.Command_Ping:
		s.FinishWith(command, &clientpb.Reply{Time: d.Uplink.WorldTime().UnixMicro()})
	default:
		if !command.Has(clientpb.ToEntity) {
			return clientpb.Failf(invalid, "the command has no op that this gateway knows")
		}
		return forward(s, command, d.Uplink.Now)
	}
	return nil
}

func (d *Dispatcher) set(s *session.Session, command *clientpb.Command, set *clientpb.Set) *clientpb.Failure {
	if to := set.GetAt(); to != nil && !s.IsServer() {
		if failure := s.Quota.ChargeMove(d.Uplink.Now, s.Viewer.Owned(command.GetId()), to.Metres()); failure != nil {
			return failure
		}
	}
	if command.IsMove() {
		d.move(s, command, set)
		return nil
	}
	return forward(s, command, d.sendBy(command))
}

// move holds a move that has come early, by its date, for a later tick than the next.
func (d *Dispatcher) move(s *session.Session, command *clientpb.Command, set *clientpb.Set) {
	var tick int64
	if date := set.GetMadeAt(); date != 0 {
		set.MadeAt = 0
		tick = s.Pacer.TickFor(d.World, d.Uplink.Now, date)
	}
	if tick > d.World.TickAt(d.Uplink.Now)+1 {
		s.SendMove(command, d.justBefore(tick), true)
	} else {
		s.SendMove(command, d.sendBy(command), false)
	}
}

// justBefore returns when the quiet writes for a tick leave the gateway.
func (d *Dispatcher) justBefore(tick int64) time.Time {
	return d.World.TickStart(tick).Add(-time.Second / time.Duration(d.World.TickRate) / 5)
}

// sendBy keeps a quiet write until just before the next tick. The write is seen no later for that, and a
// group gets one message a tick in place of one for each player.
func (d *Dispatcher) sendBy(command *clientpb.Command) time.Time {
	now := d.Uplink.Now
	if !command.GetQuiet() {
		return now
	}
	length := time.Second / time.Duration(d.World.TickRate)
	usual := d.justBefore(d.World.TickAt(now) + 1)
	// A write that comes later than that may still make the tick, with those that follow it closely.
	if soon := now.Add(length / 25); soon.After(usual) {
		return soon
	}
	return usual
}

// forward sends a command to its entity's group, whose outcome is the reply.
func forward(s *session.Session, command *clientpb.Command, sendBy time.Time) *clientpb.Failure {
	if command.GetId() == 0 {
		return noID()
	}
	s.Send(s.Wrap(command), sendBy, s)
	return nil
}

func noID() *clientpb.Failure {
	return clientpb.Failf(invalid, "the command needs the id of an entity")
}

// ask puts a query that is one step of a command. If the query fails, so does the command.
func (d *Dispatcher) ask(s *session.Session, command *clientpb.Command, to space.Key, query *nodepb.Query, then func(*nodepb.QueryResult)) {
	d.Uplink.Ask(to, query, func(result *nodepb.QueryResult) {
		if failure := result.GetFailure(); failure != nil {
			s.Finish(command, failure)
		} else {
			then(result)
		}
	})
}
