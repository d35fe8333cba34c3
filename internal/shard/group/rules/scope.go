package rules

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// These are what a rule is given. Each holds one pointer, so putting one in an interface allocates nothing.
type (
	// scope is the group as a logic.Scope.
	scope struct{ *Runtime }
	// local is the group's entity as a logic.Entity, and mirrored is a neighbour's.
	local    struct{ e *entity.Entity }
	mirrored struct{ e *mirror.Entity }
)

func (l local) ID() uint64                             { return l.e.ID }
func (l local) Type() *schema.Type                     { return l.e.Type() }
func (l local) Name() string                           { return l.e.Name }
func (l local) Owner() string                          { return l.e.Owner }
func (l local) Parent() uint64                         { return l.e.Extra().Parent }
func (l local) Metres() [3]float64                     { return l.e.ExactMetres() }
func (l local) Value(field *schema.Field) schema.Value { return l.e.Values[field.Index] }
func (l local) Number(field *schema.Field) float64     { return l.e.Exact(field) }
func (l local) Hidden() bool                           { return l.e.Hidden }
func (l local) Teams() schema.Teams                    { return l.e.Extra().Teams }
func (l local) Local() bool                            { return !l.e.Gone() }

func (m mirrored) ID() uint64                             { return m.e.ID }
func (m mirrored) Type() *schema.Type                     { return m.e.Type }
func (m mirrored) Name() string                           { return m.e.Name }
func (m mirrored) Owner() string                          { return m.e.Owner }
func (m mirrored) Parent() uint64                         { return m.e.Parent }
func (m mirrored) Metres() [3]float64                     { return m.e.Metres() }
func (m mirrored) Value(field *schema.Field) schema.Value { return m.e.Values[field.Index] }
func (m mirrored) Number(field *schema.Field) float64     { return field.Float(m.Value(field)) }
func (m mirrored) Hidden() bool                           { return m.e.Hidden }
func (m mirrored) Teams() schema.Teams                    { return m.e.Teams }
func (m mirrored) Local() bool                            { return false }

var errNotLocal = errors.New("the entity is not in this group; send it a command")

func asError(failure *clientpb.Failure) error {
	if failure == nil {
		return nil
	}
	return logic.RefusalError{Failure: failure}
}

func (s scope) Now() time.Time            { return s.k.Now }
func (s scope) TickLength() time.Duration { return time.Second / time.Duration(s.k.World.TickRate) }
func (s scope) Map() string               { return cmp.Or(s.mapName, s.k.Key.Map) }
func (s scope) Schema() *schema.Schema    { return s.k.World.Schema }

func (s scope) Write(e logic.Entity, field *schema.Field, value schema.Value) error {
	return s.write(e, field, value, 0)
}

func (s scope) WriteNumber(e logic.Entity, field *schema.Field, x float64) error {
	value, err := field.FromNumber(x)
	if err != nil {
		return err
	}
	return s.write(e, field, value, schema.Remainder(x, field.Precision))
}

func (s scope) write(e logic.Entity, field *schema.Field, value schema.Value, remainder float64) error {
	if !e.Local() {
		return errNotLocal
	}
	return asError(s.Commands.Write(e.(local).e, field, value, remainder))
}

func (s scope) Move(e logic.Entity, metres [3]float64) error {
	if !e.Local() {
		return errNotLocal
	}
	return asError(s.Commands.Move(e.(local).e, metres))
}

func (s scope) SetTimer(e logic.Entity, name string, delay time.Duration, data string) error {
	if !e.Local() {
		return errNotLocal
	}
	s.Store.Undo.CheckLimit()
	switch limit := s.k.World.Limits.FieldBytes; {
	case s.k.World.Logic.Timers[name] == nil:
		return fmt.Errorf("the game's logic has no timer named %q", name)
	case len(data) > limit:
		return fmt.Errorf("the data of timer %q is larger than the limit field_bytes, %d", name, limit)
	}
	held := e.(local).e
	s.Store.Watches.NoteTimerSet(held, name, delay)
	if delay > 0 {
		delay = max(0, delay-s.lateness(held))
	}
	return s.Store.SetTimer(held, name, delay, data)
}

func (s scope) Send(body *clientpb.Command) (logic.Entity, error) {
	s.Store.Watches.NoteSent(nodepb.LineSend, body)
	spawned, err := s.send(body)
	// The command may have set off a rule that was obstructed.
	s.Store.Undo.Unwind()
	s.logRefusal(entity.SendFailed, body, err)
	return spawned, err
}

// logRefusal logs even what the rule is told of, since a rule that fires and forgets would hide the refusal.
func (s scope) logRefusal(message string, body *clientpb.Command, err error) {
	if refusal, refused := errors.AsType[logic.RefusalError](err); refused {
		s.Store.LogFailure(message, s.Store.Cause, body, refusal.Failure)
	}
}

func (s scope) send(body *clientpb.Command) (logic.Entity, error) {
	s.Store.Undo.CheckLimit()
	switch e := s.Store.Get(body.GetId()); {
	case body.GetSpawn() != nil:
		spawned, failure := s.Commands.SpawnForRule(body, s.Map())
		if failure != nil {
			return nil, asError(failure)
		}
		return local{spawned}, nil
	case s.Commands.TooManyEvents():
		return nil, asError(clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE, "the group has too many events waiting"))
	case body.GetKick() != nil:
		s.Sender.Kick(body.GetKick())
		return nil, nil
	case body.GetTeam() != nil:
		if failure := s.k.World.CheckTeamOp(body.GetTeam()); failure != nil {
			return nil, asError(failure)
		}
		return nil, asError(s.Sender.Send(body))
	case !forEntity(body):
		return nil, notForEntity()
	case e != nil && s.runsHere(body, e):
		return nil, asError(s.Commands.RunForRule(body, e))
	default:
		return nil, asError(s.Sender.Send(body))
	}
}

// runsHere reports whether a rule's command to a local entity can take effect at once.
func (s scope) runsHere(body *clientpb.Command, e *entity.Entity) bool {
	if body.GetKey() != "" {
		return false
	}
	if parentID := body.GetAttach().GetParent(); parentID != 0 {
		parent := s.Store.Get(parentID)
		return parent != nil && s.Store.MapOf(parent) == s.Store.MapOf(e)
	}
	// A handler must run on its entity's own map.
	return body.GetCall() == nil || !s.Store.OnOtherMap(e)
}

func (s scope) Promise(body, otherwise *clientpb.Command) error {
	s.Store.Watches.NoteSent(nodepb.LinePromise, body)
	err := s.promise(body, otherwise)
	s.logRefusal(entity.PromiseRefused, body, err)
	return err
}

func (s scope) promise(body, otherwise *clientpb.Command) error {
	return asError(s.Promises.Make(body, otherwise, s.Map()))
}

func forEntity(body *clientpb.Command) bool { return body.Has(clientpb.FromLogic) && body.GetId() != 0 }

func notForEntity() error {
	return asError(clientpb.Failf(clientpb.Code_CODE_INVALID, "Send takes a command that changes one entity, and it needs the entity's id; Await takes others"))
}
