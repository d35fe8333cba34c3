package game

import (
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// Entity is an entity as a rule sees it. Its setters change a local entity at once, and send any other
// a command. They panic on what the world forbids: a field that the type lacks, a value that does not
// fit, or a write to what an owner has authority over.
type Entity struct {
	// On the authority:
	scope logic.Scope
	held  logic.Entity
	// near is set for an entity that was found across a seam. At is then the image nearest to that point.
	near *client.Point
	// On a client:
	runner *Runner
	seen   client.Entity
}

func (e Entity) context() Context { return Context{scope: e.scope, runner: e.runner} }

// Local reports whether the entity is in the group that runs the rule.
func (e Entity) Local() bool { return e.held != nil && e.held.Local() }

// ID returns the entity's id.
func (e Entity) ID() client.ID {
	if e.held == nil {
		return e.seen.ID()
	}
	return client.ID(e.held.ID())
}

// Type returns the name of the entity's type.
func (e Entity) Type() string {
	if e.held == nil {
		return e.seen.Type()
	}
	return e.held.Type().Name
}

// Name returns the entity's name, if it has one.
func (e Entity) Name() string {
	if e.held == nil {
		return e.seen.Name()
	}
	return e.held.Name()
}

// Owner returns the user who owns the entity, if any.
func (e Entity) Owner() string {
	if e.held == nil {
		return e.seen.Owner()
	}
	return e.held.Owner()
}

// Parent returns the entity that this one is attached to, or zero.
func (e Entity) Parent() client.ID {
	if e.held == nil {
		return e.seen.Parent()
	}
	return client.ID(e.held.Parent())
}

// Hidden reports whether [client.Hide] is in force for the entity. A client cannot tell, and gets false.
func (e Entity) Hidden() bool { return e.held != nil && e.held.Hidden() }

// At returns the position, in the map's coordinates. Where the entity is moved, that is not rounded to its precision.
//
// On a looping map, an entity that a query has found is at the image nearest to the query, and one from [Context.Find]
// at the image nearest to the rule's own entity. Either may be below zero or beyond the period.
func (e Entity) At() client.Point {
	switch {
	case e.near != nil:
		return e.imageNear()
	case e.held == nil:
		return e.runner.exactPosition(e.seen)
	default:
		return e.held.Metres()
	}
}

func (e Entity) imageNear() client.Point {
	near := *e.near
	e.near = nil
	return e.context().geometry().Nearest(e.At(), near)
}

// MoveTo sets the position. An entity that crosses a border changes group when the tick's rules have run.
func (e Entity) MoveTo(at client.Point) {
	if e.Local() {
		must(e.scope.Move(e.held, at))
		return
	}
	to := at
	must(e.context().Send(client.Set{ID: e.ID(), At: &to}))
	if e.held == nil {
		e.runner.keepPosition(e.seen, at)
	}
}

// After sets a local entity's timer, in place of any of that name. The name is one of [Logic.Timer].
// The timer goes where the entity goes, and is stored with it. Where nobody watches it waits.
// The delay counts from when the running rule was due, so a timer that sets itself again keeps its period.
func (e Entity) After(delay time.Duration, timer, data string) {
	e.setTimer(timer, max(0, delay), data)
}

// Cancel takes a local entity's timer away.
func (e Entity) Cancel(timer string) { e.setTimer(timer, -1, "") }

func (e Entity) setTimer(name string, delay time.Duration, data string) {
	if e.held == nil {
		panic(errOnClient)
	}
	must(e.scope.SetTimer(e.held, name, delay, data))
}
