package predict

import (
	"slices"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// actual returns the state from which the authority takes its next step, and the last input that went into it.
func (s *store[I, S]) actual(in *instance[I, S]) (state S, applied uint64, err error) {
	l := in.local
	n := &l.latest
	field, value := client.UnwrapValue(n.report)
	if l.codecs == nil || l.codecs.Field != field {
		codecs, err := schema.NewCodecs[I, S](field)
		if err != nil {
			return state, 0, err
		}
		l.codecs = codecs
	}
	report := field.Report(value)
	state, err = l.codecs.State.Decode(report.State)
	if err != nil {
		// The authority cannot read it either, and starts afresh.
		state, report.State = *new(S), nil
	}
	if len(report.State) == 0 || !vector(in.geometry.Offset(s.Position(state), n.at)).within(n.entity.Precision()) {
		state = s.Place(state, n.at)
	}
	return state, report.Applied, nil
}

// rollBack starts from the authority's state and takes the unacknowledged steps again. It does so even if that state
// is the predicted one, since the fields that those steps read may have changed.
func (s *store[I, S]) rollBack(in *instance[I, S]) {
	l := in.local
	if !l.unapplied {
		return
	}
	actual, applied, err := s.actual(in)
	if err != nil {
		s.manager.fail(in.entity, err)
		return
	}
	before := l.head()
	l.acknowledge(s.manager, applied)
	predicted := l.base
	s.replay(in, actual)
	fresh, loose := !l.started || in.jumped, l.parent == client.Entity{} && l.latest.parent == client.Entity{}
	l.started, l.unapplied = true, false
	if !fresh && loose {
		if s.Equal(s.beside(in, predicted, actual), actual) && s.Equal(s.beside(in, before, l.head()), l.head()) {
			return
		}
		// The idle steps that follow a push are reported one by one, and are all one correction.
		if l.resting || applied != l.disputed {
			s.corrections++
		}
	}
	l.resting, l.disputed = false, applied
	l.parent, l.anchor = l.latest.parent, l.latest.anchor

	// The picture is part of a tick behind the newest state, and stays so.
	if fresh {
		in.state = l.head()
	} else {
		shift := vector(in.geometry.Offset(s.Position(before), s.Position(l.head())))
		in.state = s.Place(in.state, in.raw.plus(shift))
	}
	in.absorb(l.carriedBy(s.manager).plus(s.Position(in.state)), s.manager.options.Smoothing)
}

func (s *store[I, S]) replay(in *instance[I, S], state S) {
	l, c := in.local, s.context(in, s.manager.clock.tickSeconds())
	l.base = state
	for i := range l.steps {
		state = s.step(in, state, l.steps[i].input, c)
		l.steps[i].state = state
	}
}

// acknowledge forgets the steps up to a number, and makes base what was predicted for it. A number
// that has gone back forgets none: the authority has lost inputs, and will take the rest as they come.
func (l *local[I, S]) acknowledge(m *Manager, applied uint64) {
	done := 0
	for ; done < len(l.steps) && l.steps[done].number <= applied; done++ {
		l.base = l.steps[done].state
		if result := l.steps[done].outcome; result != nil {
			m.settle(result, false)
		}
	}
	l.steps = slices.Delete(l.steps, 0, done)
	l.applied, l.number = applied, max(l.number, applied)
}
