package predict

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// The manager works in the map's coordinates, as the authority does, and converts what it gives to the game. So nothing
// that it holds changes when the origin moves. On a looping map it may hold any image of a place: two positions are
// brought to the same side of the seam before they are blended or subtracted.

// geometryOf returns the geometry of a map or an instance.
func (m *Manager) geometryOf(onMap string) schema.Geometry {
	return schema.Looping(m.client.Coordinates().Loop(onMap))
}

func (m *Manager) origin() vector { return vector(m.client.Coordinates().Origin()) }

// inMap converts a path that a game has just given. The path stays continuous, so it is not wrapped.
func (m *Manager) inMap(path func(seconds float64) client.Point) func(seconds float64) vector {
	origin := m.origin()
	return func(seconds float64) vector { return vector(path(seconds)).plus(origin) }
}

// moveTo returns a state at a position, and the very same state if it is there already.
func (s *store[I, S]) moveTo(state S, at vector) S {
	if at == s.Position(state) {
		return state
	}
	return s.Place(state, at)
}

// step returns the next state, wrapped as the authority wraps it.
func (s *store[I, S]) step(in *instance[I, S], state S, input I, c Context) S {
	state = s.Step(state, input, c)
	if !in.geometry.Loops() {
		return state
	}
	return s.moveTo(state, in.geometry.Wrap(s.Position(state)))
}

// beside returns the image of a state that is nearest to another state.
func (s *store[I, S]) beside(in *instance[I, S], state, other S) S {
	if !in.geometry.Loops() {
		return state
	}
	return s.moveTo(state, in.geometry.Nearest(s.Position(state), s.Position(other)))
}

// continuing returns the image of a sample that carries on from an instance's timeline.
func (s *store[I, S]) continuing(in *instance[I, S], next sample[S]) sample[S] {
	if at := vector(in.geometry.Nearest(next.at, in.timeline.newest().at)); at != next.at {
		next.at, next.state = at, s.Place(next.state, at)
	}
	return next
}
