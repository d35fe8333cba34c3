package ambittest

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/inspect"
)

// Line is one line of a watch. Its members are those that ambit watch prints with --json.
type Line struct {
	Time time.Time
	// Entity is the id of the entity that is watched, and Type is its type.
	Entity string
	Type   string
	// Kind is state, change, move, call, timer, send, promise, hand-over, destroy, refusal, wait, panic, log, group or gap.
	Kind string
	// Name is that of a field, method, timer or command.
	Name string
	// From and To are values before and after.
	From json.RawMessage
	To   json.RawMessage
	Text string
	// Rule caused it while running for RuleEntity. User gave the command, or set the rule off. Each may be empty.
	Rule       string
	RuleEntity string
	User       string
	// Undone means that the rule failed later, so that this never took effect.
	Undone bool
	// Summary is all that comes after Kind, in words.
	Summary string
}

// String returns the line as ambit watch prints it.
func (l Line) String() string { return inspect.Line(l).String() }

// watcher polls one watch in each frame, unless its last poll is still under way.
type watcher struct {
	world   *World
	watch   inspect.Watch
	each    func(Line)
	poll    *inspect.Poll
	polled  bool
	refusal error
	stopped bool
}

// Watch gives a function a line for each thing that happens to an entity, with its cause, as ambit watch does.
// The entity is an id, a name, or a user, whose entities are then all watched. Time passes until the watch has begun.
// A line comes up to two frames after what it tells of, and the function must not let time pass.
//
//	stop, err := w.Watch(wolf.String(), func(line ambittest.Line) { t.Log(line) })
func (w *World) Watch(entity string, each func(Line)) (stop func(), err error) {
	started := &watcher{world: w, watch: inspect.Watch{Entity: entity}, each: each}
	started.frame()
	begun := w.Until(started.begun)
	if started.refusal == nil && !begun {
		started.refusal = errors.New("the watch did not begin within a minute")
	}
	started.stopped = started.refusal != nil
	return func() { started.stopped = true }, started.refusal
}

func (w *watcher) begun() bool {
	return w.refusal != nil || w.watch.Found && !slices.ContainsFunc(w.watch.Cursors, func(c inspect.Cursor) bool { return c.Begins })
}

func (w *watcher) frame() {
	if w.polled && !w.stopped {
		w.take(w.poll.End())
	}
	if w.stopped || w.watch.Ended() || w.refusal != nil {
		return
	}
	cluster := w.world.cluster
	cluster.After(FrameLength, w.frame)
	if w.poll == nil {
		cluster.Gateways()[0].Inspect(func(in *inspect.Inspector) { w.poll = in.Poll(w.watch, func() { w.polled = true }) })
	}
}

func (w *watcher) take(page inspect.Page) {
	w.watch, w.poll, w.polled = page.Next, nil, false
	if page.Refusal != "" {
		w.refusal = errors.New(page.Refusal)
	}
	for _, line := range page.Lines {
		if !w.stopped {
			w.each(Line(line))
		}
	}
}
