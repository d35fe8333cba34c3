package bench

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

const (
	// settleTimeout is how long replicas have to come right once everything has stopped.
	settleTimeout = 30 * time.Second
	settleEvery   = 250 * time.Millisecond
	// surelyInView is how far on each axis a viewer sees, however it and the entity stray over borders.
	surelyInView = GroupSide * 0.89
)

// check compares every SDK bot's replica with the world, and the world with what the bots last wrote.
func (r *run) check(ctx context.Context) error {
	if broken := r.fullMeter.Broken.Load(); broken > 0 {
		return fmt.Errorf("%d clients lost their connections; try fewer", broken)
	}
	if r.tally.err != nil {
		return fmt.Errorf("asking the gateways what they follow: %w", r.tally.err)
	}
	if refusal := r.refusal.Load(); refusal != nil {
		return fmt.Errorf("moves were refused: %v", refusal)
	}
	for _, p := range r.processes {
		p.tell("stop")
	}
	var wrong error
	err := bots.Retry(ctx, time.Now().Add(settleTimeout), settleEvery, func() bool {
		wrong = r.compareAll(ctx)
		return wrong == nil
	})
	if err == nil && wrong != nil {
		return fmt.Errorf("a replica is wrong: %w", wrong)
	}
	return err
}

func (r *run) compareAll(ctx context.Context) error {
	truth := map[client.ID]client.Entity{}
	// On an operator's map, other entities may be changing.
	list := client.List{Map: r.Map}
	if !r.ownWorld {
		list.Type = r.Type
	}
	for more := true; more; more = list.After != 0 {
		page, err := r.server.Do(ctx, list)
		if err != nil {
			return err
		}
		for _, record := range page.Entities {
			if r.ownWorld || r.historyOf[record.ID()] != nil {
				truth[record.ID()] = record.Entity
			}
		}
		list.After = page.Next
	}
	r.tally.ActiveGroups = activeGroups(truth)
	for id, history := range r.historyOf {
		if e, found := truth[id]; !found || !bots.Near(history.imageOf(e, r.server), history.last(), e.Precision()*nearShare) {
			return fmt.Errorf("the world does not have the last move of %v", id)
		}
	}
	for _, b := range r.full {
		if err := b.compare(truth); err != nil {
			return fmt.Errorf("%s: %w", b.Session().User, err)
		}
	}
	return nil
}

func (b *fullBot) compare(truth map[client.ID]client.Entity) error {
	for _, held := range b.Entities() {
		actual, found := truth[held.ID()]
		switch {
		case !found && b.run.ownWorld:
			return fmt.Errorf("it holds %v, which does not exist", held.ID())
		case !found:
			continue
		case held.MapAt() != actual.MapAt():
			return fmt.Errorf("it has %v at %v, and not at %v", held.ID(), held.MapAt(), actual.MapAt())
		}
		for _, field := range held.Fields() {
			if got, want := held.Field(field).String(), actual.Field(field).String(); got != want {
				return fmt.Errorf("it has %s of %v as %s, and not as %s", field, held.ID(), got, want)
			}
		}
	}
	from := b.history.last()
	for id, actual := range truth {
		at := actual.MapAt()
		inView := !b.run.Workload.Spread || max(math.Abs(at[0]-from[0]), math.Abs(at[1]-from[1])) < surelyInView
		if _, held := b.Entity(id); !held && (b.run.ownWorld && inView || id == b.id) {
			return fmt.Errorf("it lacks %v", id)
		}
	}
	return nil
}
