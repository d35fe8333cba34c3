package game

import (
	"errors"
	"fmt"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// EntityType is [Entity], or a type that embeds it, as those of ambit gen do.
type EntityType interface{ plain() Entity }

func (e Entity) plain() Entity   { return e }
func (e *Entity) fill(in Entity) { *e = in }

func typed[E EntityType](e Entity) (out E) {
	any(&out).(interface{ fill(Entity) }).fill(e)
	return out
}

// Continuation names a rule that gets the outcome of a request, such as that of [Context.Await]. It runs on an entity
// of type E, wherever that is by then, with data of type D that is stored as JSON meanwhile.
//
// It runs exactly once, whether or not anyone watches. If it panics, or the running build of the game does not
// declare it, it is logged, kept and tried again. So keep its name, and let D read what earlier builds stored.
type Continuation[E EntityType, D any] struct{ name string }

// NewContinuation returns a name to keep in a package's variable. [Continuation.Declare] gives it its rule.
func NewContinuation[E EntityType, D any](name string) Continuation[E, D] {
	return Continuation[E, D]{name}
}

// Declare adds the continuation to a game's rules.
func (k Continuation[E, D]) Declare(l *Logic, run func(Context, E, D, Outcome)) {
	requireStorable[D](l, "continuation "+k.name)
	l.addContinuation(k.name, logic.Continuation{Run: resume(func(c Context, e Entity, data D, outcome Outcome) (string, error) {
		run(c, typed[E](e), data, outcome)
		return "", nil
	})})
}

// IfDestroyed adds what runs in the continuation's place if its entity has been destroyed. Without it, the data and
// the outcome are logged and dropped. Call it after Declare.
func (k Continuation[E, D]) IfDestroyed(l *Logic, run func(Context, D, Outcome)) {
	l.addIfDestroyed(k.name, resumeWithout(run))
}

// On returns where a rule goes on: in this continuation, on an entity of any group.
func (k Continuation[E, D]) On(e E, data D) Then { return then(k.name, e.plain().ID(), data) }

// MapContinuation is a [Continuation] for a rule that has no entity, such as that of [Logic.OnJoin]. It runs in the
// own group of the map on which the request was made.
type MapContinuation[D any] struct{ name string }

// NewMapContinuation is [NewContinuation] for a continuation with no entity.
func NewMapContinuation[D any](name string) MapContinuation[D] { return MapContinuation[D]{name} }

// Declare adds the continuation to a game's rules.
func (k MapContinuation[D]) Declare(l *Logic, run func(Context, D, Outcome)) {
	requireStorable[D](l, "continuation "+k.name)
	l.addContinuation(k.name, logic.Continuation{OnMap: true, Run: resumeWithout(run)})
}

// With returns where a rule goes on: in this continuation.
func (k MapContinuation[D]) With(data D) Then { return then(k.name, 0, data) }

// NoResult is the result of a method whose result has no members. Return nil.
type NoResult *struct{}

// ReplyContinuation is a [Continuation] that replies to a call, with a result of type R. A handler that goes on in it
// passes its caller's reply on, and the handler's own result is dropped. The continuation may pass the reply on again.
//
// An error that it returns goes to the caller, but unlike a handler's error it undoes nothing. So a continuation can
// give back what the handler took, and then report the failure.
type ReplyContinuation[E EntityType, D, R any] struct{ name, typeName, method string }

// NewReplyContinuation is [NewContinuation] for a continuation that replies to a method. Generated code calls it
// with the method's own types.
func NewReplyContinuation[E EntityType, D, R any](name, typeName, method string) ReplyContinuation[E, D, R] {
	return ReplyContinuation[E, D, R]{name, typeName, method}
}

// Declare adds the continuation to a game's rules.
func (k ReplyContinuation[E, D, R]) Declare(l *Logic, run func(Context, E, D, Outcome) (R, error)) {
	l.forType("continuation "+k.name, k.typeName, func(typ *schema.Type, _ *logic.TypeRules) error {
		_, err := typ.Method(k.method)
		return err
	})
	requireStorable[D](l, "continuation "+k.name)
	l.addContinuation(k.name, logic.Continuation{Method: k.method, Run: resume(func(c Context, e Entity, data D, outcome Outcome) (string, error) {
		result, err := run(c, typed[E](e), data, outcome)
		return k.encode(c, result, err), err
	})})
}

// IfDestroyed adds what runs and replies in the continuation's place if its entity has been destroyed. Without it, the
// data and the outcome are logged, and the caller gets [client.ErrUnknown]. Call it after Declare.
func (k ReplyContinuation[E, D, R]) IfDestroyed(l *Logic, run func(Context, D, Outcome) (R, error)) {
	l.addIfDestroyed(k.name, resume(func(c Context, _ Entity, data D, outcome Outcome) (string, error) {
		result, err := run(c, data, outcome)
		return k.encode(c, result, err), err
	}))
}

// On returns where a rule goes on: in this continuation, on the entity that was called. Only a rule that owes
// the reply to the continuation's method may go on there, and only once.
func (k ReplyContinuation[E, D, R]) On(e E, data D) Then { return then(k.name, e.plain().ID(), data) }

// encode panics for a result that does not fit the method.
func (k ReplyContinuation[E, D, R]) encode(c Context, result R, failure error) string {
	if failure != nil {
		return ""
	}
	text, err := schema.GoToJSON(result)
	must(err)
	if text == "null" {
		text = ""
	}
	typ, err := c.scope.Schema().Type(k.typeName)
	must(err)
	method, err := typ.Method(k.method)
	must(err)
	text, err = method.Result(text)
	must(err)
	return text
}

// resume gives a continuation's function the form in which groups run it.
func resume[D any](run func(Context, Entity, D, Outcome) (result string, err error)) logic.Resume {
	return func(s logic.Scope, e logic.Entity, text string, outcome *clientpb.Reply) (string, *clientpb.Failure) {
		data, err := decode[D](s.Schema(), text)
		if err != nil {
			panic(fmt.Errorf("the stored data does not fit the continuation: %w", err))
		}
		result, err := run(Context{scope: s}, Entity{scope: s, held: e}, data, outcomeOf(s.Schema(), outcome))
		return result, failureOf(err)
	}
}

// resumeWithout is resume for a function that has no entity and gives no reply.
func resumeWithout[D any](run func(Context, D, Outcome)) logic.Resume {
	return resume(func(c Context, _ Entity, data D, outcome Outcome) (string, error) {
		run(c, data, outcome)
		return "", nil
	})
}

func (l *Logic) addContinuation(name string, continuation logic.Continuation) {
	l.declarations().Add("continuation "+name, func(_ *schema.Schema, rules *logic.Rules) error {
		if name == "" || rules.Continuations[name] != nil {
			return errors.New("each continuation needs a name of its own")
		}
		rules.Continuations[name] = new(continuation)
		return nil
	})
}

func (l *Logic) addIfDestroyed(name string, run logic.Resume) {
	l.declarations().Add("continuation "+name, func(_ *schema.Schema, rules *logic.Rules) error {
		continuation := rules.Continuations[name]
		if continuation == nil || continuation.IfDestroyed != nil {
			return errors.New("call IfDestroyed once, after Declare")
		}
		continuation.IfDestroyed = run
		return nil
	})
}

func then(name string, id client.ID, data any) Then {
	text, err := schema.GoToJSON(data)
	if err != nil {
		return Then{err: &client.Error{Code: client.ErrInvalid, Message: fmt.Sprintf("the data of continuation %q: %v", name, err)}}
	}
	return Then{to: logic.Then{Name: name, Entity: uint64(id), Data: text}}
}
