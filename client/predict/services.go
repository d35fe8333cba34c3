package predict

import "slices"

// serviceKind names a service. The manager runs them in this order, each for every model before the next.
type serviceKind uint8

const (
	rollback serviceKind = iota
	localInput
	fixedTick
	frameTick
	interpolation
	extrapolation
	finalise
	carry
	serviceKinds
)

// mask is the set of services that an instance is registered with.
type mask uint8

func maskOf(kinds ...serviceKind) (m mask) {
	for _, kind := range kinds {
		m |= 1 << kind
	}
	return m
}

func (m mask) has(kind serviceKind) bool { return m&(1<<kind) != 0 }

// service does one job in each frame, for a dense list of one model's instances.
type service[I, S any] struct {
	members []*instance[I, S]
	serve   func(*instance[I, S])
}

func (s *service[I, S]) run() {
	for _, in := range s.members {
		s.serve(in)
	}
}

// service makes a service when the model first needs it.
func (s *store[I, S]) service(kind serviceKind) *service[I, S] {
	if s.services[kind] == nil {
		jobs := [serviceKinds]func(*instance[I, S]){
			rollback: s.rollBack, localInput: s.takeInput, fixedTick: s.stepTicks, frameTick: s.stepFrame,
			interpolation: s.interpolate, extrapolation: s.extrapolate, finalise: s.finalise, carry: s.carry,
		}
		s.services[kind] = &service[I, S]{serve: jobs[kind]}
		s.manager.services[kind] = append(s.manager.services[kind], s.services[kind].run)
	}
	return s.services[kind]
}

// setServices changes an instance's mask, and touches only the services whose bits differ.
func (s *store[I, S]) setServices(in *instance[I, S], want mask) {
	for kind := range serviceKinds {
		if !(in.mask ^ want).has(kind) {
			continue
		}
		list := &s.service(kind).members
		if want.has(kind) {
			in.indexes[kind] = int32(len(*list))
			*list = append(*list, in)
			continue
		}
		place, last := in.indexes[kind], len(*list)-1
		swapped := (*list)[last]
		(*list)[place], swapped.indexes[kind] = swapped, place
		*list = slices.Delete(*list, last, last+1)
	}
	in.mask = want
}
