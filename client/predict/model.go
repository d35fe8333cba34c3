package predict

// Model is a game's definition of something that its owner steers: an input I, a state S, and a step
// from one state to the next. The authority and the client run the same model. Both I and S travel
// as JSON.
type Model[I, S any] struct {
	// Type is the entity type. Its position must have server authority.
	Type string
	// Field names a string field of the type, with owner_only set, in which the authority keeps the
	// exact state and the number of the last input that it applied.
	Field string

	// Step advances a state by one tick of dt seconds. It must depend on its arguments alone.
	Step func(state S, input I, dt float64) S
	// Position returns where a state puts the entity, in metres.
	Position func(state S) [3]float64
	// Place returns the state moved to a position. It makes the first state, from the zero one, and
	// follows a teleport.
	Place func(state S, at [3]float64) S

	// Equal reports whether a predicted state is near enough to the authority's to need no correction.
	Equal func(predicted, actual S) bool
	// Blend returns the state that is a share t, from 0 to 1, of the way from a to b.
	Blend func(a, b S, t float64) S
}
