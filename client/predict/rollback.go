package predict

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/client"
)

// report is what the authority writes in a model's field.
type report[S any] struct {
	Applied uint64 `json:"n"`
	State   S      `json:"s"`
}

// actual returns the state from which the authority takes its next step.
func (s *store[I, S]) actual(n *update[S]) report[S] {
	var r report[S]
	if n.report != "" {
		if err := json.Unmarshal([]byte(n.report), &r); err != nil {
			s.manager.fail(n.entity, fmt.Errorf("the field %s does not hold this model's state; run the same model on both sides: %w", s.Field, err))
		}
	}
	if n.report == "" || !n.at.minus(s.Position(r.State)).within(n.entity.Precision()) {
		r.State = s.Place(r.State, n.at)
	}
	return r
}

// rollBack compares the authority's state with what was predicted for the same input. If they differ, it starts from
// the authority's state and takes the unacknowledged steps again.
func (s *store[I, S]) rollBack(in *instance[I, S]) {
	l := in.local
	if !l.unapplied {
		return
	}
	actual, before := s.actual(&l.latest), l.head()
	l.acknowledge(actual.Applied)
	fresh, reparented := !l.started || in.jumped, l.parent != l.latest.parent
	l.started, l.unapplied = true, false
	if !fresh && !reparented && s.Equal(l.base, actual.State) {
		return
	}
	if !fresh && !reparented && l.parent == (client.Entity{}) {
		s.corrections++
	}
	l.base, l.stepped = actual.State, 0
	l.parent, l.anchor = l.latest.parent, l.latest.anchor
	s.simulate(l)

	// The picture is part of a tick behind the newest state, and stays so.
	if fresh {
		in.state = l.head()
	} else {
		shift := vector(s.Position(l.head())).minus(s.Position(before))
		in.state = s.Place(in.state, in.raw.plus(shift))
	}
	in.absorb(l.carriedBy(s.manager).plus(s.Position(in.state)), s.manager.options.Smoothing)
}

// acknowledge forgets the steps up to a number, and makes base what was predicted for it. A number
// that has gone back forgets none: the authority has lost inputs, and will take the rest as they come.
func (l *local[I, S]) acknowledge(applied uint64) {
	done := 0
	for ; done < len(l.steps) && l.steps[done].number <= applied; done++ {
		l.base = l.steps[done].state
	}
	l.steps = slices.Delete(l.steps, 0, done)
	l.stepped, l.number = len(l.steps), max(l.number, applied)
}
