package shard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/ambit-net/ambit/cluster"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/world/space"
)

// An activation that ends badly keeps its place for a while, so that mail cannot restart it in a tight loop.
const (
	restAfterFence = 100 * time.Millisecond
	restAfterFault = time.Second
)

// Signals from the runner's own timer and from its work on the journal.
type (
	alarm  struct{}
	loaded struct {
		records []*nodepb.Record
		lastSeq uint64
	}
	stored struct{ seq uint64 }
	// checked says where the journal ended when the runner knew it to end at expected.
	checked struct{ expected, found uint64 }
	failed  struct{ err error }
)

// runner is the actor of one activation. It calls the grain, and carries out its effects.
type runner struct {
	shard      *Shard
	activation *cluster.Activation
	key        space.Key
	grain      grain.Grain
	tally      tally
	spans      spans
	rules      ruleWatch

	// life ends the runner's work on the journal.
	life   context.Context
	cancel context.CancelFunc
	timer  *time.Timer
	wakeAt time.Time

	restored, claimed, appending, yielding, finished bool
	// doubted means that the journal must be checked before any more mail is taken, and checking that it is being.
	doubted, checking bool
	// squeezed means that a squeeze is on its way.
	squeezed atomic.Bool
}

// Receive implements actor.Actor.
func (r *runner) Receive(ctx actor.Context) {
	defer r.survivePanic()
	switch message := ctx.Message().(type) {
	case *actor.Started:
		r.start()
	case *cluster.Turn:
		r.takeTurn(message.Signals)
	case *actor.Stopped:
		r.finish()
	}
}

func (r *runner) survivePanic() {
	if cause := recover(); cause != nil {
		r.shard.log.Error("a grain panicked; it will be loaded again from its journal",
			"grain", r.activation.Key, "panic", cause, "stack", string(debug.Stack()))
		r.shard.telemetry.panics.Add(context.Background(), 1)
		r.abandon(restAfterFault)
	}
}

func (r *runner) start() {
	s, a := r.shard, r.activation
	r.life, r.cancel = context.WithCancel(s.life)
	var err error
	if r.key, err = space.ParseKey(a.Key); err == nil && len(a.Key) <= longestKey {
		env := s.env
		env.Rules = &r.rules
		r.grain, err = s.cfg.NewGrain(r.key, env)
	}
	if err != nil || r.grain == nil {
		// In a rolling upgrade, newer nodes know maps that this one does not.
		s.log.Debug("dropping the mail of an unknown grain", "error", err)
		s.telemetry.drop("unknown_grain")
		r.abandon(restAfterFault)
		return
	}
	s.census.add(r)
	encoded, parcel := a.Parcel, &nodepb.GrainState{}
	a.Parcel = nil
	if parcel.UnmarshalVT(encoded) == nil && parcel.State != nil {
		r.takeTurn([]any{loaded{[]*nodepb.Record{parcel.State}, parcel.LastSeq}})
		return
	}
	r.inBackground(r.load)
}

func (r *runner) load() (any, error) {
	if err := r.checkRoom(); err != nil {
		return nil, err
	}
	records, lastSeq, err := r.shard.store.Load(r.life, r.activation.Key)
	// After a fail-over many groups begin to load at once, while there is room for each.
	return loaded{records, lastSeq}, cmp.Or(err, r.checkRoom())
}

// inBackground works on the journal, and signals the outcome.
func (r *runner) inBackground(work func() (any, error)) {
	go func() {
		signal, err := work()
		if err != nil {
			signal = failed{err}
		}
		r.activation.Signal(signal)
	}()
}

func (r *runner) takeTurn(signals []any) {
	now := time.Now()
	for _, signal := range signals {
		if !r.finished {
			r.handle(now, signal)
		}
	}
	if r.finished || !r.restored {
		return
	}
	r.activation.HoldMail(r.yielding || r.doubted || r.checking)
	for mail := range r.activation.TakeMail(now) {
		if r.life.Err() != nil {
			break
		}
		r.spans.received(r.shard.telemetry.tracer, mail)
		r.grain.Receive(now, mail.Envelope)
	}
	r.flush()
}

func (r *runner) handle(now time.Time, signal any) {
	switch signal := signal.(type) {
	case alarm:
		r.tally.due, r.wakeAt = r.wakeAt, time.Time{}
	case loaded:
		r.restored = true
		r.activation.LastSeq.Store(signal.lastSeq)
		r.grain.Restore(now, signal.records, signal.lastSeq)
	case stored:
		r.appending = false
		r.activation.LastSeq.Store(signal.seq)
		r.grain.Stored(now, signal.seq)
	case cluster.Yield:
		if r.yielding = true; r.restored {
			r.grain.Migrate(now)
		} else {
			r.abandon(0)
		}
	case squeeze:
		r.squeezed.Store(false)
	case cluster.Doubt:
		r.doubted = true
	case checked:
		// An append that was made meanwhile is a check of its own.
		r.checking = false
		if signal.found != signal.expected && !r.appending && r.activation.LastSeq.Load() == signal.expected {
			r.fail(journal.ErrFenced)
		}
	case failed:
		r.fail(signal.err)
	}
}

func (r *runner) fail(err error) {
	switch {
	case r.life.Err() != nil:
		r.abandon(0)
	case errors.Is(err, journal.ErrFenced):
		r.shard.telemetry.fenced.Add(r.life, 1)
		r.abandon(restAfterFence)
	case errors.Is(err, errNoRoom):
		r.shard.telemetry.drop("no_memory")
		r.abandon(restAfterFault)
	default:
		r.shard.log.Error("cannot run a grain", "grain", r.activation.Key, "error", err)
		r.abandon(10 * restAfterFault)
	}
}

func (r *runner) flush() {
	began := time.Now()
	effects := r.grain.Flush(began)
	if r.life.Err() != nil {
		r.finish()
		return
	}
	for _, envelope := range effects.Send {
		r.send(envelope)
	}
	r.count(began)
	if effects.Append != nil {
		r.append(*effects.Append)
	}
	r.spans.flushed(r.appending)
	if effects.Stopped {
		r.stop(effects.GrainState)
		return
	}
	r.setAlarm(effects.WakeAt)
	if r.doubted && !r.checking && !r.appending {
		r.check()
	}
}

func (r *runner) send(envelope *nodepb.Envelope) {
	if envelope.Route != nodepb.Route_ROUTE_GRAIN {
		r.shard.link.Send(envelope)
		return
	}
	// The receiver takes over what it is given, and the sender keeps its letters to send again.
	r.shard.node.Send(&cluster.Mail{Envelope: envelope.CloneVT(), Trace: traceHandOver(r.shard.telemetry.tracer, envelope)})
}

func (r *runner) append(a nodepb.Append) {
	claim := !r.claimed
	r.appending, r.claimed = true, true
	a.Record = bytes.Clone(a.Record) // Effects hold only until the next call.
	traced := r.spans.appending(r.shard.telemetry.tracer, len(a.Record))
	r.inBackground(func() (any, error) {
		seq, err := r.shard.store.Append(r.life, r.activation.Key, a)
		endSpans(traced, err)
		if claim && err == nil {
			err = r.loadSuspects()
		}
		return stored{seq}, err
	})
}

// check finds out whether the grain was taken over. One that writes nothing would never be fenced.
func (r *runner) check() {
	r.doubted, r.checking = false, true
	expected := r.activation.LastSeq.Load()
	r.inBackground(func() (any, error) {
		found, err := r.shard.store.Last(r.life, r.activation.Key)
		return checked{expected, found}, err
	})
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

func (r *runner) stop(parcel *nodepb.GrainState) {
	r.finish()
	if !r.yielding || parcel == nil {
		r.activation.Retire()
		return
	}
	encoded, _ := parcel.MarshalVT()
	r.activation.Ship(encoded)
}

// abandon drops the grain with whatever it has not stored.
func (r *runner) abandon(rest time.Duration) {
	r.finish()
	time.AfterFunc(rest, r.activation.Retire)
}

func (r *runner) finish() {
	r.finished, r.grain = true, nil
	r.activation.HoldMail(true)
	r.cancel()
	r.setAlarm(time.Time{})
	r.spans.flushed(false)
	r.shard.census.remove(r)
}
