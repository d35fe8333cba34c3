package game

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Steering is the authority's side of a model.
type Steering[S any] struct {
	field    *Field
	position func(S) [3]float64
	place    func(S, [3]float64) S
}

// steered is what the model's field holds.
type steered[S any] struct {
	Applied uint64 `json:"n"`
	State   S      `json:"s"`
}

// Predict runs a model on the authority: each input of an entity's owner is applied once, in order.
func Predict[I, S any](l *Logic, model predict.Model[I, S]) *Steering[S] {
	steering := &Steering[S]{field: NewField(model.Field), position: model.Position, place: model.Place}
	check := func(text string) error {
		if err := json.Unmarshal([]byte(text), new(I)); err != nil {
			return fmt.Errorf("the input does not fit the model: %w", err)
		}
		return nil
	}
	step := func(s logic.Scope, held logic.Entity, in *clientpb.Input) {
		var input I
		must(json.Unmarshal([]byte(in.GetJson()), &input))
		e := Entity{scope: s, held: held}
		steering.store(e, steered[S]{in.GetNumber(), model.Step(steering.load(e).State, input, s.TickLength().Seconds())})
	}
	applied := func(s logic.Scope, held logic.Entity) uint64 {
		var current steered[json.RawMessage]
		// A field that a server has cleared or overwritten counts from zero, as it does for the owner.
		_ = json.Unmarshal([]byte(Entity{scope: s, held: held}.Text(steering.field)), &current)
		return current.Applied
	}
	l.forType("model "+model.Field, model.Type, func(typ *schema.Type, rules *logic.TypeRules) error {
		field, err := typ.Field(model.Field)
		switch {
		case err != nil:
			return err
		case model.Step == nil || model.Position == nil || model.Place == nil:
			return errors.New("it needs Step, Position and Place")
		case model.Independent || typ.ClientMoves:
			return errors.New("the authority steps only a fixed-tick model, of a type whose position_authority is the server's")
		case field.Form != clientpb.Form_FORM_STRING || field.Audience != schema.Owner:
			return fmt.Errorf("%s.%s must be a string with owner_only set", typ.Name, field.Name)
		}
		rules.Models = append(rules.Models, logic.Model{Field: field, Check: check, Step: step, Applied: applied})
		return nil
	})
	return steering
}

// State returns an entity's state.
func (st *Steering[S]) State(e Entity) S { return st.load(e).State }

// Push replaces a local entity's state, as for a knock-back. Its owner is corrected.
func (st *Steering[S]) Push(e Entity, state S) {
	if !e.Local() {
		panic("only an entity's own group can push it; send it a call")
	}
	st.store(e, steered[S]{st.load(e).Applied, state})
}

// load reads an entity's state. If something else has moved the entity, such as a teleport, the state is moved there.
func (st *Steering[S]) load(e Entity) steered[S] {
	var current steered[S]
	text := e.Text(st.field)
	// A state that another version of the game wrote, and this one cannot read, starts afresh.
	moved := text == "" || json.Unmarshal([]byte(text), &current) != nil
	at, believed := e.At(), st.position(current.State)
	for axis := range at {
		moved = moved || math.Abs(at[axis]-believed[axis]) > e.precision()
	}
	if moved {
		current.State = st.place(current.State, at)
	}
	return current
}

func (e Entity) precision() float64 {
	if e.held == nil {
		return e.seen.Precision()
	}
	return e.held.Type().Precision
}

func (st *Steering[S]) store(e Entity, next steered[S]) {
	text, err := json.Marshal(next)
	must(err)
	e.MoveTo(st.position(next.State))
	must(e.scope.Write(e.held, st.field.of(e.held.Type()), schema.Value{Data: string(text)}))
}
