package shard

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/ambit-net/ambit/cluster"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/activation"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/world/space"
)

// An activation that fails keeps its place for a while, so that mail cannot restart it in a tight loop.
const (
	faultBackoff = time.Second
	// storeBackoff is for a journal that cannot be read or written.
	storeBackoff = 10 * time.Second
)

// A runner gets these signals besides those of package cluster.
type (
	alarm struct{}
	// completion is the outcome of work on the journal, to be run by the actor.
	completion func(now time.Time)
)

// runner is the actor of one activation, and the shell around its core.
type runner struct {
	shard      *Shard
	activation *cluster.Activation
	key        space.Key
	// core is nil once the activation is over.
	core  *activation.Core
	stats runnerStats
	spans spans
	rules ruleWatch

	// ctx ends the runner's work on the journal.
	ctx    context.Context
	cancel context.CancelFunc
	timer  *time.Timer
	wakeAt time.Time
	// memorySignalled means that a memoryTight is on its way.
	memorySignalled atomic.Bool
}

// Receive implements actor.Actor.
func (r *runner) Receive(ctx actor.Context) {
	defer r.recoverPanic()
	switch message := ctx.Message().(type) {
	case *actor.Started:
		r.start()
	case *cluster.Work:
		r.step(message.Signals)
	case *actor.Stopped:
		r.finish()
	}
}

// recoverPanic stands in for Proto.Actor's supervision, whose directives do not fit. Resume would go on with a grain that
// is half changed. Restart keeps the mailbox, so the new grain would be told that the old one's append was its own.
// Stop takes effect at once, so the mail that is waiting would start the grain again in a tight loop.
func (r *runner) recoverPanic() {
	if cause := recover(); cause != nil {
		r.shard.log.Error("a grain panicked; it will be loaded again from its journal",
			"grain", r.activation.Key, "panic", cause, "stack", string(debug.Stack()))
		r.shard.telemetry.panics.Add(context.Background(), 1)
		r.retire(faultBackoff)
	}
}

func (r *runner) start() {
	r.ctx, r.cancel = context.WithCancel(r.shard.ctx)
	if err := r.makeCore(); err != nil {
		// In a rolling upgrade, newer nodes know maps that this one does not.
		r.shard.log.Debug("dropping the mail of an unknown grain", "error", err)
		r.shard.telemetry.drop("unknown_grain")
		r.retire(faultBackoff)
		return
	}
	r.shard.runners.Store(r, true)
	grainState := r.activation.GrainState
	r.activation.GrainState = nil
	if r.core.Resume(time.Now(), grainState) {
		r.step(nil)
	} else {
		r.load()
	}
}

func (r *runner) makeCore() error {
	if len(r.activation.Key) > longestKey {
		return errors.New("its key is too long")
	}
	key, err := space.ParseKey(r.activation.Key)
	if err != nil {
		return err
	}
	env := r.shard.env
	env.Rules = &r.rules
	g, err := r.shard.cfg.NewGrain(key, env)
	if err != nil {
		return err
	}
	r.key, r.core = key, activation.New(g)
	return nil
}

// step gives the core its signals and its mail, and then flushes it.
func (r *runner) step(signals []any) {
	now := time.Now()
	defer r.noteRun(now)
	for _, signal := range signals {
		if r.core != nil {
			r.handle(now, signal)
		}
	}
	if r.core == nil {
		return
	}
	r.activation.PauseMail(!r.core.TakesMail())
	for mail := range r.activation.TakeMail(now) {
		if r.ctx.Err() != nil {
			break
		}
		r.spans.received(r.shard.telemetry.tracer, mail)
		r.core.Receive(now, mail.Envelope)
	}
	r.flush()
}

func (r *runner) handle(now time.Time, signal any) {
	switch signal := signal.(type) {
	case alarm:
		r.stats.due, r.wakeAt = r.wakeAt, time.Time{}
	case completion:
		signal(now)
	case cluster.Migrate:
		r.core.Migrate(now)
	case cluster.CheckFence:
		r.core.RequireFenceCheck()
	case memoryTight:
		r.memorySignalled.Store(false)
	}
}

func (r *runner) flush() {
	began := time.Now()
	effects := r.core.Flush(began)
	if r.ctx.Err() != nil {
		r.finish()
		return
	}
	for _, envelope := range effects.Send {
		r.send(envelope)
	}
	r.recordStats(began)
	if effects.Append != nil {
		r.append(*effects.Append, effects.Claim)
	}
	r.spans.flushed()
	if effects.CheckFence {
		r.checkFence()
	}
	if effects.End != nil {
		r.end(effects.End)
		return
	}
	r.setAlarm(effects.WakeAt)
}

func (r *runner) send(envelope *nodepb.Envelope) {
	if envelope.Route == nodepb.Route_ROUTE_SERVICE {
		r.shard.callService(envelope)
		return
	}
	if envelope.Route != nodepb.Route_ROUTE_GRAIN {
		r.shard.link.Send(envelope)
		return
	}
	// The receiver takes over what it is given, and the sender keeps its letters to send again.
	r.shard.node.Send(&cluster.Mail{Envelope: envelope.CloneVT(), Trace: traceHandOver(r.shard.telemetry.tracer, envelope)})
}

// inBackground works on the journal, and has the actor run the completion, or fail.
func (r *runner) inBackground(work func() (completion, error)) {
	go func() {
		done, err := work()
		if err != nil {
			done = func(time.Time) { r.fail(err) }
		}
		r.activation.Signal(done)
	}()
}

func (r *runner) load() {
	r.inBackground(func() (completion, error) {
		if err := r.checkMemory(); err != nil {
			return nil, err
		}
		records, lastSeq, err := r.shard.store.Load(r.ctx, r.activation.Key)
		// After a fail-over many groups begin to load at once, while there is room for each. So look again.
		err = cmp.Or(err, r.checkMemory())
		return func(now time.Time) {
			r.activation.LastSeq.Store(lastSeq)
			r.core.Restore(now, records, lastSeq)
		}, err
	})
}

func (r *runner) append(write nodepb.Append, claim bool) {
	traced := r.spans.beginAppend(r.shard.telemetry.tracer, len(write.Record))
	r.inBackground(func() (completion, error) {
		seq, err := r.shard.store.Append(r.ctx, r.activation.Key, write)
		endSpans(traced, err)
		if claim && err == nil {
			err = r.loadSuspects()
		}
		return func(now time.Time) {
			r.spans.appending = false
			r.activation.LastSeq.Store(seq)
			r.core.Stored(now, seq)
		}, err
	})
}

func (r *runner) checkFence() {
	r.inBackground(func() (completion, error) {
		found, err := r.shard.store.Last(r.ctx, r.activation.Key)
		return func(time.Time) { r.core.FenceChecked(found) }, err
	})
}

func (r *runner) fail(err error) {
	switch {
	case r.ctx.Err() != nil:
		r.retire(0)
	case errors.Is(err, journal.ErrFenced):
		r.core.Fenced()
	case errors.Is(err, errNoMemory):
		r.shard.telemetry.drop("no_memory")
		r.retire(faultBackoff)
	default:
		r.shard.log.Error("cannot run a grain", "grain", r.activation.Key, "error", err)
		r.retire(storeBackoff)
	}
}

func (r *runner) setAlarm(at time.Time) {
	if at.Equal(r.wakeAt) {
		return
	}
	r.wakeAt = at
	switch {
	case at.IsZero():
		r.timer.Stop()
	case r.timer == nil:
		r.timer = time.AfterFunc(time.Until(at), func() { r.activation.Signal(alarm{}) })
	default:
		r.timer.Reset(time.Until(at))
	}
}

func (r *runner) end(end *activation.End) {
	if end.Fenced {
		r.shard.telemetry.fenced.Add(r.ctx, 1)
	}
	if end.GrainState == nil {
		r.retire(end.Backoff)
		return
	}
	r.finish()
	r.activation.Offer(end.GrainState)
}

// retire drops the grain with whatever it has not stored.
func (r *runner) retire(backoff time.Duration) {
	r.finish()
	time.AfterFunc(backoff, r.activation.Retire)
}

func (r *runner) finish() {
	r.core = nil
	r.activation.PauseMail(true)
	r.cancel()
	r.setAlarm(time.Time{})
	r.spans.flushed()
	r.shard.runners.Delete(r)
}
