package sim

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"
)

// promiseError is a promise that a history has shown to be broken.
type promiseError string

func (p promiseError) Error() string { return string(p) }

const (
	doubled      promiseError = "an entity has one durable owner"
	lost         promiseError = "no entity is lost"
	resurrected  promiseError = "what is destroyed stays so"
	unstored     promiseError = "an acknowledged write is stored"
	repeated     promiseError = "a command applies once"
	reordered    promiseError = "commands to one entity apply in order"
	misreported  promiseError = "a refused command changes nothing"
	flickered    promiseError = "what stays in view is added once and never removed"
	regressed    promiseError = "no viewer sees a counter go down"
	leaked       promiseError = "private fields reach only their audience"
	diverged     promiseError = "every replica converges to the model"
	unanswered   promiseError = "every command gets a reply"
	disconnected promiseError = "a client is cut off only by a fault"
	malformed    promiseError = "nodes understand what they store and send"
)

// verdict holds the first broken promise of a history. As a log handler, it takes an error for one.
type verdict struct {
	err error
	// elapsed returns the history's time, and diary, if set, is told what happens.
	elapsed func() time.Duration
	diary   io.Writer
}

func (v *verdict) fail(broken promiseError, format string, args ...any) {
	if v.err == nil {
		v.err = fmt.Errorf("at %v, broke the promise that %w: %s", v.elapsed(), broken, fmt.Sprintf(format, args...))
		v.note("%v", v.err)
	}
}

func (v *verdict) failed() bool { return v.err != nil }

func (v *verdict) note(format string, args ...any) {
	if v.diary != nil {
		fmt.Fprintf(v.diary, "%9.4f %s\n", v.elapsed().Seconds(), fmt.Sprintf(format, args...))
	}
}

func (v *verdict) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (v *verdict) Handle(_ context.Context, record slog.Record) error {
	v.fail(malformed, "a core logged: %s", record.Message)
	return nil
}

func (v *verdict) WithAttrs([]slog.Attr) slog.Handler { return v }

func (v *verdict) WithGroup(string) slog.Handler { return v }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}
