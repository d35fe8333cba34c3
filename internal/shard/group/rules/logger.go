package rules

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// maxLogLines bounds the lines that one group's rules put in the shard's log in a second. A system may run for
// thousands of entities in each tick, and the group waits for each line to be written.
const maxLogLines = 200

// ruleLog is the logger of a group's rules. One serves them all, since its handler asks which rule is running.
type ruleLog struct {
	logger *slog.Logger
	// lines counts those of the second that began at since.
	since time.Time
	lines int
}

func (s scope) Log() *slog.Logger {
	if s.log.logger == nil {
		s.log.logger = slog.New(ruleHandler{runtime: s.Runtime})
	}
	return s.log.logger
}

// ruleHandler gives a rule's lines to the shard's log, and to the watchers of the rule's entity.
type ruleHandler struct {
	runtime *Runtime
	// derive holds the game's calls of With and WithGroup.
	derive []func(slog.Handler) slog.Handler
}

func (h ruleHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.with(func(next slog.Handler) slog.Handler { return next.WithAttrs(slices.Clone(attrs)) })
}

func (h ruleHandler) WithGroup(name string) slog.Handler {
	return h.with(func(next slog.Handler) slog.Handler { return next.WithGroup(name) })
}

func (h ruleHandler) with(step func(slog.Handler) slog.Handler) ruleHandler {
	return ruleHandler{h.runtime, append(slices.Clip(h.derive), step)}
}

func (h ruleHandler) derived(next slog.Handler) slog.Handler {
	for _, step := range h.derive {
		next = step(next)
	}
	return next
}

func (h ruleHandler) watched() bool {
	store := h.runtime.Store
	return store.Watches.Watched(store.Cause.Entity) != nil
}

// Enabled is true of every level for a watched entity.
func (h ruleHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.watched() || h.runtime.k.Log.Enabled(ctx, level)
}

func (h ruleHandler) Handle(ctx context.Context, record slog.Record) error {
	r := h.runtime
	if h.watched() {
		r.Store.Watches.NoteText(nodepb.LineLog, h.format(ctx, record))
	}
	if !r.k.Log.Enabled(ctx, record.Level) {
		return nil
	}
	admitted := r.admitLogLine()
	if !admitted {
		return nil
	}
	cause := r.Store.Cause
	record.Time = r.k.Now
	named := r.k.Log.With("rule", cause.Rule, "entity", schema.FormatID(cause.Entity), "group", r.k.Name)
	return h.derived(named.Handler()).Handle(ctx, record)
}

// format leaves the time out, since a watch's line has its own.
func (h ruleHandler) format(ctx context.Context, record slog.Record) string {
	var text strings.Builder
	record.Time = time.Time{}
	_ = h.derived(slog.NewTextHandler(&text, nil)).Handle(ctx, record)
	return strings.TrimSpace(text.String())
}

// admitLogLine counts a line, and reports whether the line is within maxLogLines.
func (r *Runtime) admitLogLine() bool {
	log := &r.log
	if r.k.Now.Sub(log.since).Abs() >= time.Second {
		log.since, log.lines = r.k.Now, 0
	}
	log.lines++
	if log.lines == maxLogLines+1 {
		r.k.Log.Warn("a group's rules log too much, so the rest of this second's lines are dropped",
			"rule", r.Store.Cause.Rule, "group", r.k.Name, "limit", maxLogLines)
	}
	return log.lines <= maxLogLines
}

// Resting reports whether the group's systems and timers are waiting for a viewer.
func (r *Runtime) Resting() bool { return r.k.World.Logic != nil && !r.running() }
