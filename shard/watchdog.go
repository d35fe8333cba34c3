package shard

import (
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Go can neither stop a goroutine nor recover from a stack overflow. So a rule that never returns holds its
// group for ever, and one that recurses without end kills each shard that the group comes to.
//
// The watchdog looks for rules that run for long, and at once notes a strike against each in the store. It takes
// the strike back when the rule returns. A strike that is left standing tells the group's next activation what its
// predecessor was doing when it ended, and that activation holds the rule back and does all else as usual.
//
// The watchdog counts its polls and reads no clock, so a frozen process or a debugger blames no rule.
const (
	pollInterval = 25 * time.Millisecond
	// pollsUntilBlocked is when a rule is named, and pollsUntilGivenUp when its group is started again without it.
	pollsUntilBlocked = int(time.Second / pollInterval)
	pollsUntilGivenUp = int(4 * time.Second / pollInterval)
	// pauseAfterReturn bounds the notes that are written for a rule that is merely slow.
	pauseAfterReturn = 250 * time.Millisecond
)

type watchdog struct {
	shard *Shard
	// following holds the runners whose rule is being followed.
	following sync.Map

	mu sync.Mutex
	// blocked counts, by rule, the runs that have been named and have not returned.
	blocked map[string]int
}

func (d *watchdog) run() {
	thisBuild() // When a rule runs away there is no time to hash the program.
	for range wait.EveryAligned(d.shard.ctx, pollInterval) {
		for r := range d.shard.activeRunners {
			run, lasting := r.rules.poll()
			if lasting {
				d.startFollowing(r, run)
			}
		}
	}
}

func (d *watchdog) startFollowing(r *runner, run ruleRun) {
	if _, busy := d.following.LoadOrStore(r, true); busy {
		return
	}
	d.shard.goroutines.Go(func() {
		d.follow(r, run)
		time.AfterFunc(pauseAfterReturn, func() { d.following.Delete(r) })
	})
}

// follow sees one run of a rule to its end.
func (d *watchdog) follow(r *runner, run ruleRun) {
	log := d.shard.log.With("rule", run.rule, "group", r.activation.Key)
	d.writeNote(r, r.rules.noteWithStrike(run.rule, 1))
	if d.ends(r, run, pollsUntilBlocked) {
		d.writeNote(r, r.rules.clearStrikes(run.rule))
		return
	}
	log.Warn("a rule has blocked its group for a second; rules must not wait, or loop for long")
	d.countBlocked(run.rule, 1)
	defer d.countBlocked(run.rule, -1)
	if d.ends(r, run, pollsUntilGivenUp-pollsUntilBlocked) {
		d.writeNote(r, r.rules.clearStrikes(run.rule))
		return
	}
	log.Error("a rule does not return; its group will be loaded from its journal, and go on without it")
	d.writeNote(r, r.rules.noteWithStrike(run.rule, strikesToHold))
	r.giveUp()
	for !d.ends(r, run, pollsUntilBlocked) {
		// The metric shows the rule for as long as it keeps a goroutine, and the old group's memory.
	}
}

// ends reports whether a run ends, or the shard closes, within some polls.
func (d *watchdog) ends(r *runner, run ruleRun, polls int) bool {
	for range polls {
		if !r.rules.isRunning(run) || !wait.For(d.shard.ctx, pollInterval) {
			return true
		}
	}
	return false
}

func (d *watchdog) writeNote(r *runner, note []byte) {
	s := d.shard
	if err := s.store.WriteNote(s.ctx, r.activation.Key, note); err != nil {
		s.log.Debug("cannot note which rule a group is running", "group", r.activation.Key, "error", err)
	}
}

func (d *watchdog) countBlocked(rule string, change int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.blocked[rule] += change
}

// observe reports the rules that block and those that are held back. A game has only so many names of rules.
func (d *watchdog) observe(o metric.Observer, blocked, held metric.Int64Observable) {
	// The series with no rule lets an alert be checked against a shard that is well.
	groups := map[string]int{"": 0}
	now := time.Now()
	for r := range d.shard.activeRunners {
		for rule := range r.rules.held(now) {
			groups[rule]++
		}
	}
	for rule, count := range groups {
		o.ObserveInt64(held, int64(count), metric.WithAttributes(attribute.String("rule", rule)))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for rule, count := range d.blocked {
		o.ObserveInt64(blocked, int64(count), metric.WithAttributes(attribute.String("rule", rule)))
	}
}

// loadSuspects comes before the grain hears that its claim is stored, and so before it runs any rule.
func (r *runner) loadSuspects() error {
	if r.shard.cfg.World.Logic == nil || r.key.Kind == space.DirectoryGrain {
		return nil
	}
	note, err := r.shard.store.ReadNote(r.ctx, r.activation.Key)
	if err != nil || note == nil {
		return err
	}
	now := time.Now()
	suspects := decodeSuspects(note, now)
	if len(suspects) == 0 {
		r.shard.watchdog.writeNote(r, nil)
	}
	r.rules.setSuspects(suspects)
	for rule, until := range r.rules.held(now) {
		r.shard.log.Error("holding back a rule that has blocked this group or killed its shards; mend it, and start the new build",
			"rule", rule, "group", r.activation.Key, "until", until)
	}
	return nil
}

// giveUp ends an activation from outside its actor, which is stuck in a rule. Should that ever return,
// the runner finds its context cancelled, and carries out nothing that the grain asks.
func (r *runner) giveUp() {
	r.cancel()
	r.shard.runners.Delete(r)
	r.activation.Retire()
}
