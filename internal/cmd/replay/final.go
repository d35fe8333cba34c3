package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

const recheckInterval = 50 * time.Millisecond

// compareLastStates waits until every viewer that is left has the recording's last state, and counts
// what is still missing when Options.Patience has passed.
func (r *replay) compareLastStates(ctx context.Context) error {
	stayed := slices.DeleteFunc(slices.Clone(r.players), func(p *player) bool { return p.leaving.Load() })
	err := forEach(ctx, stayed, bots.JoinsAtOnce, func(p *player, ctx context.Context) (err error) {
		p.viewer.expected, err = r.inViewOf(ctx, p, stayed)
		return err
	})
	if err != nil {
		return err
	}
	deadline := time.Now().Add(r.Patience)
	for _, p := range stayed {
		var faults []string
		err := bots.Retry(ctx, deadline, recheckInterval, func() bool {
			faults = p.viewer.lastStateFaults()
			return len(faults) == 0
		})
		if err != nil {
			return err
		}
		for _, description := range faults {
			r.addFault(&r.report.Missing, description)
		}
	}
	return nil
}

// inViewOf returns the players that a viewer must hold at the end. On an operator's map the rules of view are
// unknown, so a new client in the server role follows the viewer's entity, and what that client sees counts.
func (r *replay) inViewOf(ctx context.Context, p *player, stayed []*player) ([]*player, error) {
	if r.inFullView {
		return stayed, nil
	}
	witness, err := r.Dial(ctx, p.user+"-witness", client.Server, nil)
	if err != nil {
		return nil, err
	}
	defer witness.Close()
	if err := follow(ctx, witness, p.id); err != nil {
		return nil, fmt.Errorf("a server cannot follow %s: %w", p.ID, err)
	}
	return slices.DeleteFunc(slices.Clone(stayed), func(other *player) bool {
		_, seen := witness.Entity(other.id)
		return !seen
	}), nil
}

// lastStateFaults describes each way in which the replica now differs from the recording's last state.
func (v *viewer) lastStateFaults() (faults []string) {
	differs := func(of *player, what string, args ...any) { faults = append(faults, v.describe(of, what, args...)) }
	v.player.client.Inspect(func() {
		for _, other := range v.expected {
			if s := v.byPlayer[other]; s == nil || !s.held {
				differs(other, "is absent at the end")
			}
		}
		for other, s := range v.byPlayer {
			last, yaw := other.Samples[len(other.Samples)-1], s.entity.Field(bots.YawField)
			// Below its own level a field keeps an old value, and the SDK does not say which level that is.
			judgeYaw := v.replay.writesYaw && s.entity.Level() == client.Foreground
			switch {
			case !s.held:
			case other.leaving.Load():
				differs(other, "was never removed")
			case !s.near(s.entity.At(), last.At):
				differs(other, "ends at %v and not at %v", s.entity.At(), last.At)
			case judgeYaw && yaw.Held() && !sameYaw(yaw, last.Yaw):
				differs(other, "ends with the yaw %v and not %v", yaw, last.Yaw)
			}
		}
	})
	return faults
}
