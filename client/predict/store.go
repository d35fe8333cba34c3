package predict

import (
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/client"
)

// store holds all the instances of one model. Its services share it, and never call each other.
type store[I, S any] struct {
	Model[I, S]
	manager *Manager
	// input is nil for a type that has no model.
	input func(client.Entity) I

	// inbox and stale are under the manager's lock. Stale means that the inbox has missed some updates.
	inbox, taken []update[S]
	stale        bool

	instances   []*instance[I, S]
	byEntity    map[client.Entity]*instance[I, S]
	services    [serviceKinds]*service[I, S]
	corrections int
}

// instance is one entity of a model.
type instance[I, S any] struct {
	pose
	entity client.Entity
	// state is what the services made of this frame. It puts the entity at pose.raw.
	state    S
	timeline timeline[S]
	// local is set while the instance is predicted.
	local *local[I, S]
	// index is the instance's place in the store's list, and indexes those in its services' lists.
	index   int
	indexes [serviceKinds]int32
}

func newStore[I, S any](m *Manager, model Model[I, S], input func(client.Entity) I) *store[I, S] {
	if model.Mode == nil {
		model.Mode = DefaultMode
	}
	return &store[I, S]{Model: model, manager: m, input: input, stale: true, byEntity: map[client.Entity]*instance[I, S]{}}
}

func (s *store[I, S]) admit(e client.Entity) *instance[I, S] {
	in := &instance[I, S]{entity: e, index: len(s.instances)}
	s.instances = append(s.instances, in)
	s.byEntity[e] = in
	s.manager.poses[e] = &in.pose
	return in
}

// unlist is for an instance whose entity has left the replica.
func (s *store[I, S]) unlist(in *instance[I, S]) {
	last := len(s.instances) - 1
	swapped := s.instances[last]
	s.instances[in.index], swapped.index = swapped, in.index
	s.instances = slices.Delete(s.instances, last, last+1)
}

// chooseServices gives an instance the services that its role and level call for.
func (s *store[I, S]) chooseServices(in *instance[I, S], n *update[S]) {
	was, want := in.mask, s.maskFor(n)
	if want == was {
		return
	}
	s.setServices(in, want)
	switch {
	case !want.has(localInput):
		in.local = nil
		if !was.inPast() {
			in.timeline.restart(n.sample)
		}
	case in.local == nil:
		in.local = &local[I, S]{}
	}
	in.revised, in.jumped = true, in.jumped || was == 0
}

func (s *store[I, S]) maskFor(n *update[S]) mask {
	owned := n.owner != "" && n.owner == s.manager.user
	attached := n.parent != client.Entity{}
	mode := s.Mode(owned, n.level)
	switch {
	case mode == Latest:
		return 0
	case owned && !attached && n.entity.ClientMoves() && (mode != Predicted || s.input == nil):
		// The game moves it, and an owner's moves fire no callback that a timeline could follow.
		return 0
	case mode == Extrapolated:
		return maskOf(extrapolation, finalise)
	case mode != Predicted || !owned || s.input == nil || s.Independent && attached || !s.fits(n):
		return maskOf(interpolation, finalise)
	case s.Independent:
		return maskOf(localInput, frameTick, finalise)
	case attached:
		return maskOf(rollback, localInput, fixedTick, finalise, carry)
	default:
		return maskOf(rollback, localInput, fixedTick, finalise)
	}
}

// fits reports whether the type of an owned entity is one that the model can predict.
func (s *store[I, S]) fits(n *update[S]) bool {
	var err error
	switch clientMoves := n.entity.ClientMoves(); {
	case s.Independent && !clientMoves:
		err = fmt.Errorf("an Independent model needs position_authority: AUTHORITY_CLIENT on %s", s.Type)
	case !s.Independent && clientMoves:
		err = fmt.Errorf("the owner moves a %s; give its position server authority, or make the model Independent", s.Type)
	case !s.Independent && !n.report.Held():
		err = fmt.Errorf("the model's field %q does not reach the owner; declare it with the field option input", s.Field)
	default:
		return true
	}
	s.manager.fail(n.entity, err)
	return false
}

func (s *store[I, S]) shownState(in *instance[I, S]) S {
	state := in.state
	if in.mask == 0 {
		state = s.observe(in.entity).state
	}
	return s.moveTo(state, vector(s.manager.At(in.entity)))
}

func (s *store[I, S]) state(e client.Entity) (state S, ok bool) {
	if in := s.byEntity[e]; in != nil {
		return s.shownState(in), true
	}
	return state, false
}

func (s *store[I, S]) nth(i int) (e client.Entity, state S, ok bool) {
	if i >= len(s.instances) {
		return e, state, false
	}
	return s.instances[i].entity, s.shownState(s.instances[i]), true
}
