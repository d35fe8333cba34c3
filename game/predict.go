package game

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Steering is the authority's side of a model.
type Steering[S any] struct {
	field    *Field
	position func(S) [3]float64
	place    func(S, [3]float64) S
	// codec is for the field as it was last found.
	codec atomic.Pointer[stateCodec[S]]
}

type stateCodec[S any] struct {
	schema.Codec[S]
	field *schema.Field
}

// Predict runs a model on the authority. Each input of an entity's owner is applied once, in order. When none comes,
// the model steps on its idle input until that changes nothing. The owner's calls to the entity take their turn
// among the inputs.
func Predict[I, S any](l *Logic, model predict.Model[I, S]) *Steering[S] {
	steering := &Steering[S]{field: NewField(model.Field), position: model.Position, place: model.Place}
	l.forType("model "+model.Field, model.Type, func(typ *schema.Type, rules *logic.TypeRules) error {
		switch {
		case model.Step == nil || model.Position == nil || model.Place == nil:
			return errors.New("it needs Step, Position and Place")
		case model.Independent || typ.ClientMoves:
			return errors.New("the authority steps only a fixed-tick model, of a type whose position_authority is the server's")
		case rules.Model != nil:
			return fmt.Errorf("%s has a model already", typ.Name)
		}
		codecs, err := codecsOf(model, typ)
		if err != nil {
			return err
		}
		s := stepper[I, S]{model, codecs, steering}
		rules.Model = &logic.Model{Field: codecs.Field, Check: s.check, Step: s.onInput, Idle: s.idle}
		return nil
	})
	return steering
}

// OnInput adds a hook that sees each input to a model, just before the step that takes it. The entity is then where
// its owner saw it. The call says what else the owner saw, so that [Context.WithinAsSeen] can judge a shot.
// The hook does not run for idle steps.
func OnInput[I, S any](l *Logic, model predict.Model[I, S], run func(Context, Entity, Call, I)) {
	l.forType("OnInput", model.Type, func(typ *schema.Type, rules *logic.TypeRules) error {
		codecs, err := codecsOf(model, typ)
		if err != nil {
			return err
		}
		rules.InputHooks = append(rules.InputHooks, func(s logic.Scope, e logic.Entity, data []byte, call logic.Call) {
			input, err := codecs.Input.Decode(data)
			must(err)
			run(Context{scope: s}, Entity{scope: s, held: e}, callOf(call), input)
		})
		return nil
	})
}

func codecsOf[I, S any](model predict.Model[I, S], typ *schema.Type) (*schema.Codecs[I, S], error) {
	field, err := typ.Field(model.Field)
	if err != nil {
		return nil, err
	}
	return schema.NewCodecs[I, S](field)
}

// stepper is a model that has met its world.
type stepper[I, S any] struct {
	model    predict.Model[I, S]
	codecs   *schema.Codecs[I, S]
	steering *Steering[S]
}

func (s stepper[I, S]) check(data []byte) error {
	if _, err := s.codecs.Input.Decode(data); err != nil {
		return fmt.Errorf("the input is no %s: %w", s.codecs.Field.Input.Name(), err)
	}
	return nil
}

func (s stepper[I, S]) onInput(scope logic.Scope, e logic.Entity, data []byte) logic.Step {
	input, err := s.codecs.Input.Decode(data)
	must(err)
	return s.step(scope, e, func(S) I { return input })
}

func (s stepper[I, S]) idle(scope logic.Scope, e logic.Entity) logic.Step {
	if s.model.Idle != nil {
		return s.step(scope, e, s.model.Idle)
	}
	return s.step(scope, e, func(S) (zero I) { return zero })
}

func (s stepper[I, S]) step(scope logic.Scope, e logic.Entity, input func(S) I) logic.Step {
	field, fields := s.codecs.Field, &stepFields{entity: e}
	geometry := scope.Geometry()
	state, displaced := s.steering.follow(geometry, s.codecs.State, field.Report(e.Value(field)), e.Metres(), e.Type().Precision)
	// TickLength is rounded to a nanosecond, and a client's dt is not.
	dt := 1 / math.Round(1/scope.TickLength().Seconds())
	state = s.model.Step(state, input(state), predict.Context{Dt: dt, Map: scope.Map(), Fields: fields})
	state = s.steering.wrap(geometry, state)
	encoded, err := s.codecs.State.Encode(state)
	must(err)
	return logic.Step{State: encoded, At: s.model.Position(state), Displaced: displaced, Read: fields.read}
}

// stepFields shows a step its entity's fields, and keeps a hash of what the step has read.
type stepFields struct {
	entity logic.Entity
	read   uint64
}

func (f *stepFields) Field(name string) client.Value {
	field, err := f.entity.Type().Field(name)
	must(err)
	if field.Audience == schema.Servers || field.Input != nil {
		panic(fmt.Sprintf("a step cannot read %s, since the owner does not have that value to predict with", name))
	}
	value := f.entity.Value(field)
	const oddMultiplier = 0x9e3779b97f4a7c15
	f.read = (f.read+uint64(value.N))*oddMultiplier + xxhash.Sum64String(value.Data)
	return client.WrapValue(field, value)
}

// State returns an entity's state.
func (st *Steering[S]) State(e Entity) (state S) {
	var field *schema.Field
	var value schema.Value
	if e.held != nil {
		field, value = e.value(st.field)
	} else {
		field, value = client.UnwrapValue(e.seen.Field(st.field.name))
	}
	if field == nil {
		return st.place(state, e.At())
	}
	// With a flat geometry, the state is moved to whichever image At gives.
	state, _ = st.follow(&schema.Geometry{}, st.codecFor(field), field.Report(value), e.At(), e.precision())
	return state
}

// Push replaces a local entity's state, as for a knock-back. Its owner is corrected.
func (st *Steering[S]) Push(e Entity, state S) {
	if !e.Local() {
		panic("only an entity's own group can push it; send it a call")
	}
	field := st.field.of(e.held.Type())
	state = st.wrap(e.scope.Geometry(), state)
	encoded, err := st.codecFor(field).Encode(state)
	must(err)
	e.MoveTo(st.position(state))
	must(e.scope.Write(e.held, field, field.FromReport(schema.Report{State: encoded})))
}

func (st *Steering[S]) codecFor(field *schema.Field) schema.Codec[S] {
	if known := st.codec.Load(); known != nil && known.field == field {
		return known.Codec
	}
	if field.Input == nil {
		panic(fmt.Sprintf("the field %s is not a model's", field.Name))
	}
	codec, err := schema.NewCodec[S](field.Descriptor.Message())
	must(err)
	st.codec.Store(&stateCodec[S]{codec, field})
	return codec
}

// wrap brings back a state that has crossed a seam. The owner does the same after each step, so the two stay alike.
func (st *Steering[S]) wrap(geometry *schema.Geometry, state S) S {
	if !geometry.Loops() {
		return state
	}
	at := st.position(state)
	if wrapped := geometry.Wrap(at); wrapped != at {
		return st.place(state, wrapped)
	}
	return state
}

// follow decodes a state. If something else has moved the entity, such as a teleport, the state is moved there.
func (st *Steering[S]) follow(g *schema.Geometry, codec schema.Codec[S], report schema.Report, at [3]float64, precision float64) (_ S, displaced bool) {
	state, err := codec.Decode(report.State)
	if err != nil {
		// A server has written a state that the model's type cannot hold, so the model starts afresh.
		state, report.State = *new(S), nil
	}
	for _, gap := range g.Offset(st.position(state), at) {
		displaced = displaced || math.Abs(gap) > precision
	}
	if displaced || len(report.State) == 0 {
		state = st.place(state, at)
	}
	return state, displaced
}

func (e Entity) precision() float64 {
	if e.held == nil {
		return e.seen.Precision()
	}
	return e.held.Type().Precision
}
