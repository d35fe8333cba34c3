package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
)

const recheckInterval = 50 * time.Millisecond

// compareLastStates waits until every viewer that is left has the trace's last state, and counts
// what is still amiss when patience ends.
func (r *replay) compareLastStates(ctx context.Context) error {
	stayed := slices.DeleteFunc(slices.Clone(r.actors), func(a *actor) bool { return a.leaving.Load() })
	err := forEach(ctx, stayed, joinsAtOnce, func(a *actor, ctx context.Context) (err error) {
		a.viewer.expected, err = r.inViewOf(ctx, a, stayed)
		return err
	})
	if err != nil {
		return err
	}
	deadline := time.Now().Add(r.Patience)
	for _, a := range stayed {
		for !a.viewer.hasLastState(time.Now().After(deadline)) {
			if err := sleepUntil(ctx, time.Now().Add(recheckInterval)); err != nil {
				return err
			}
		}
	}
	return nil
}

// inViewOf returns the actors that one must hold at the end.
func (r *replay) inViewOf(ctx context.Context, a *actor, stayed []*actor) ([]*actor, error) {
	if r.inFullView {
		return stayed, nil
	}
	witness, err := r.dial(ctx, a.user+"-witness", client.Server, nil)
	if err != nil {
		return nil, err
	}
	defer witness.Close()
	if err := follow(ctx, witness, a.id); err != nil {
		return nil, fmt.Errorf("a server cannot follow %s: %w", a.ID, err)
	}
	return slices.DeleteFunc(slices.Clone(stayed), func(other *actor) bool {
		_, seen := witness.Entity(other.id)
		return !seen
	}), nil
}

// hasLastState reports whether the viewer needs no more time. If it is out of time, what is amiss counts.
func (v *viewer) hasLastState(outOfTime bool) bool {
	exact := true
	amiss := func(of *actor, what string, args ...any) {
		if exact = false; outOfTime {
			v.fault(missing, of, what, args...)
		}
	}
	v.actor.client.Inspect(func() {
		for _, other := range v.expected {
			if s := v.byActor[other]; s == nil || !s.held {
				amiss(other, "is absent at the end")
			}
		}
		for other, s := range v.byActor {
			last, yaw := other.Samples[len(other.Samples)-1], s.entity.Field(yawField)
			// Below its own level a field keeps an old value, and the SDK does not say which level that is.
			judgeYaw := v.actor.replay.writesYaw && s.entity.Level() == client.Foreground
			switch {
			case !s.held:
			case other.leaving.Load():
				amiss(other, "was never removed")
			case !s.near(s.entity.At(), last.At):
				amiss(other, "ends at %v and not at %v", s.entity.At(), last.At)
			case judgeYaw && yaw.Held() && !sameYaw(yaw, last.Yaw):
				amiss(other, "ends with the yaw %v and not %v", yaw, last.Yaw)
			}
		}
	})
	return exact || outOfTime
}
