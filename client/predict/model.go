package predict

import (
	"errors"
	"fmt"

	"github.com/ambit-net/ambit/client"
)

// Model is a game's definition of something that its owner steers: an input I, a state S, and a step
// from one state to the next. The authority and the client run the same model. I and S are structs
// that stand for two messages of the world's .proto, and ambit gen writes them.
type Model[I, S any] struct {
	// Type is the entity type. Its position must have server authority, unless the model is Independent.
	Type string
	// Field names the field of the type that has the input option. The authority keeps the state there.
	Field string

	// Step advances a state by one tick. It must depend on its arguments alone, and change nothing that they point to.
	// The state is in the map's coordinates, wherever the origin is. If a step crosses a seam, Place wraps the result.
	Step func(state S, input I, c Context) S
	// Idle, if set, gives the input of a player who does nothing, in place of the zero one. The authority steps on it
	// when no input comes. Once that changes nothing the player is at rest, and costs neither side anything.
	Idle func(state S) I
	// Aim, if set, gives the line of fire of an input that shoots. The input then carries what [Manager.Aim] adds to a call.
	Aim func(state S, input I) (from, direction [3]float64, shoots bool)
	// Spawns, if set, gives what the authority's OnInput hooks will spawn for an input. The owner shows that at once,
	// as with [Manager.Spawn]. It is asked once for each input that is sent, with the state that is drawn.
	Spawns func(state S, input I) []Spawn
	// Position returns where a state puts the entity, in metres.
	Position func(state S) [3]float64
	// Place returns the state moved to a position, with the rest of it kept. It makes the first state,
	// from the zero one, follows a teleport or a parent, and smooths a correction.
	Place func(state S, at [3]float64) S

	// Equal reports whether a predicted state is near enough to the authority's to need no correction.
	Equal func(predicted, actual S) bool
	// Blend returns the state that is a share t, from 0 to 1, of the way from a to b. What cannot
	// be blended comes from b.
	Blend func(a, b S, t float64) S

	// Independent makes a frame-rate model, for a type whose position has client authority. The owner
	// steps it once a frame, by the frame's length, and reports the position once a tick. The
	// authority does not run it, so it needs neither Field nor Equal.
	Independent bool
	// Observe, if set, fills in a state from the fields of an entity that this client does not predict,
	// of which it otherwise knows only the position. It runs as a callback of the client.
	Observe func(state S, e client.Entity) S
	// Mode, if set, replaces [DefaultMode]. It is asked again when ownership or the level changes.
	Mode func(owned bool, level client.Level) Mode
}

// Context is what a step is told, alike on the authority and on the client.
type Context struct {
	// Dt is the length of the step in seconds.
	Dt float64
	// Map is the map that the entity is on, with its instance if it is one, as in dungeon/7.
	Map string
	// Fields reads the entity's fields, other than the model's own and those that are server_only.
	Fields
}

// Fields is an entity as a step sees it. A [client.Entity] is one.
type Fields interface {
	Field(name string) client.Value
}

// Mode is a way of showing an entity.
type Mode uint8

const (
	// Latest shows the newest state that has arrived, and costs nothing in a frame.
	Latest Mode = iota
	// Interpolated shows the recent past, between two states that have arrived.
	Interpolated
	// Extrapolated is Interpolated, but carries on in a straight line when the next state is not there yet.
	Extrapolated
	// Predicted runs ahead of the authority on local input. For an entity that this client does not
	// own it means Interpolated.
	Predicted
)

// DefaultMode predicts what is owned, extrapolates the background, and interpolates the rest.
func DefaultMode(owned bool, level client.Level) Mode {
	switch {
	case owned:
		return Predicted
	case level == client.Background:
		return Extrapolated
	default:
		return Interpolated
	}
}

func (m *Model[I, S]) check() error {
	switch {
	case m.Type == "":
		return errors.New("a model needs a Type")
	case m.Step == nil || m.Position == nil || m.Place == nil || m.Blend == nil:
		return fmt.Errorf("the model of %s needs Step, Position, Place and Blend", m.Type)
	case !m.Independent && (m.Field == "" || m.Equal == nil):
		return fmt.Errorf("the model of %s needs Field and Equal, unless it is Independent", m.Type)
	default:
		return nil
	}
}

// positionModel is the model of a type that has none: its state is its position.
func positionModel(typeName string) Model[struct{}, vector] {
	return Model[struct{}, vector]{
		Type:     typeName,
		Position: func(at vector) [3]float64 { return at },
		Place:    func(_ vector, at [3]float64) vector { return at },
		Blend:    vector.towards,
	}
}
