package group

import (
	"container/heap"
	"fmt"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/logic"
)

const (
	// maxTimers bounds the timers of one entity.
	maxTimers = 64
	// heldTimerDelay is how often a timer that is held back is looked at again.
	heldTimerDelay = 5 * time.Second
	// restoreGrace is how long an owner has to bring a restored entity up to date.
	restoreGrace = 2 * time.Second
)

func (it *item) plans() *nodepb.LogicState {
	more := it.extra()
	if more.plans == nil {
		more.plans = &nodepb.LogicState{}
	}
	return more.plans
}

// resumePlans takes up the timers and inputs of an entity that was restored or has arrived.
func (g *Group) resumePlans(it *item) {
	g.enlist(it)
	g.clampClock(it)
	if g.k.World.Logic == nil {
		return
	}
	g.queueTimers(it)
	if hasInputs(it) {
		g.play.steered = append(g.play.steered, it)
	}
}

func (g *Group) queueTimers(it *item) {
	for _, timer := range it.peek().plans.GetTimers() {
		heap.Push(&g.play.timers, dueTimer{timer.GetDue(), it})
	}
}

// dueTimer says when to look at an entity's timers. The timer may since have been changed.
type dueTimer struct {
	due  int64
	item *item
}

type timerQueue []dueTimer

func (q timerQueue) Len() int           { return len(q) }
func (q timerQueue) Less(i, j int) bool { return q[i].due < q[j].due }
func (q timerQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *timerQueue) Push(x any)        { *q = append(*q, x.(dueTimer)) } //nolint:forcetypeassert // Only this file pushes.

func (q *timerQueue) Pop() any {
	last := len(*q) - 1
	timer := (*q)[last]
	(*q)[last], *q = dueTimer{}, (*q)[:last]
	return timer
}

func (t dueTimer) index() int {
	if t.item.gone {
		return -1
	}
	return slices.IndexFunc(t.item.peek().plans.GetTimers(), func(timer *nodepb.Timer) bool { return timer.GetDue() == t.due })
}

func (g *Group) setTimer(it *item, name string, delay time.Duration, data string) error {
	switch limit := g.k.World.Limits.FieldBytes; {
	case g.k.World.Logic.Timers[name] == nil:
		return fmt.Errorf("the game's logic has no timer named %q", name)
	case len(data) > limit:
		return fmt.Errorf("the data of timer %q is larger than the limit field_bytes, %d", name, limit)
	}
	plans, queue := it.plans(), &g.play.timers
	before := plans.GetTimers()
	g.onUndo(func() {
		plans.Timers = before
		g.queueTimers(it)
	})
	plans.Timers = slices.DeleteFunc(slices.Clone(before), func(timer *nodepb.Timer) bool { return timer.GetName() == name })
	g.touchStored(it)
	if delay < 0 {
		return nil
	}
	if len(plans.Timers) >= maxTimers {
		return fmt.Errorf("an entity may have at most %d timers", maxTimers)
	}
	// Never in this very tick, or a timer that sets itself would not let it end.
	due := g.k.Now.Add(delay).UnixMicro() + 1
	plans.Timers = append(plans.Timers, &nodepb.Timer{Name: name, Due: due, Data: data})
	if len(*queue) > g.play.timersKept*2+maxTimers {
		// A rule that was undone has queued its entities' timers a second time.
		seen := map[dueTimer]bool{}
		*queue = slices.DeleteFunc(*queue, func(t dueTimer) bool {
			repeated := seen[t]
			seen[t] = true
			return repeated || t.index() < 0
		})
		heap.Init(queue)
		g.play.timersKept = len(*queue)
	}
	heap.Push(queue, dueTimer{due, it})
	return nil
}

func (g *Group) fireTimers() {
	for queue := &g.play.timers; len(*queue) > 0 && (*queue)[0].due <= g.k.Now.UnixMicro(); {
		next := (*queue)[0]
		heap.Pop(queue)
		i, it := next.index(), next.item
		if i < 0 {
			continue
		}
		plans := it.plans()
		timer := plans.GetTimers()[i]
		if g.k.Rules.Holds("timer " + timer.GetName()) {
			g.postpone(it, i)
			continue
		}
		// A timer that only a newer version of the game knows stays with the entity.
		if run := g.k.World.Logic.Timers[timer.GetName()]; run != nil {
			plans.Timers = slices.Delete(plans.Timers, i, i+1)
			g.touchStored(it)
			g.runRule("timer "+timer.GetName(), it, func() bool {
				run((*scope)(g), (*local)(it), timer.GetData())
				return true
			})
			g.depart()
		}
	}
}

// postpone keeps a timer whose rule is held back, to fire once it no longer is.
func (g *Group) postpone(it *item, index int) {
	plans := it.plans()
	later := plans.GetTimers()[index].CloneVT()
	later.Due = g.k.Now.Add(heldTimerDelay).UnixMicro()
	plans.Timers = slices.Clone(plans.GetTimers())
	plans.Timers[index] = later
	heap.Push(&g.play.timers, dueTimer{later.GetDue(), it})
}

// excuse keeps validators and max_speed from an entity that was restored. Its owner has moved on meanwhile, and
// its times are from another shard's clock.
func (g *Group) excuse(it *item) {
	// A player can bring about a rest, by standing still, and must gain nothing by it.
	if it.peek().travelledBy != 0 && !g.k.Inactive() {
		g.setTravelledBy(it, 0)
	}
	if plans := it.peek().plans; plans.GetValidatedAt() != nil {
		plans.ValidatedAt, plans.ValidatedTime = nil, g.k.Now.Add(restoreGrace).UnixMicro()
	}
}

// validate shows an owned entity to its validators. After the server has placed it, they start afresh.
func (g *Group) validate(s logic.Scope, e logic.Entity) {
	it := itemOf(e)
	if it.owner == "" || it.peek().plans.GetValidatedTime() >= g.k.Now.UnixMicro() {
		return
	}
	plans := it.plans()
	from, since := plans.GetValidatedAt(), plans.GetValidatedTime()
	continues := from != nil && plans.GetValidatedGrant() == uint64(it.grant)
	plans.ValidatedAt, plans.ValidatedTime, plans.ValidatedGrant = clientpb.PointAt(it.metres()), g.k.Now.UnixMicro(), uint64(it.grant)
	for _, validator := range it.array.rules.Validators {
		if continues && !it.gone {
			validator(s, e, from.Metres(), g.k.Now.Sub(time.UnixMicro(since)))
		}
	}
}
