package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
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
	confused     promiseError = "a key stands for one command"
	minted       promiseError = "the total of gold holds"
	partial      promiseError = "a rule that fails changes nothing"
	premature    promiseError = "no effect is stored before its cause"
	unkept       promiseError = "a promise is kept, or else its otherwise"
	misled       promiseError = "an entity is on the map that its rule named last"
	stuck        promiseError = "timers and systems run where someone watches"
	misheard     promiseError = "a call reaches its audience once and in order"
	twinned      promiseError = "a name, or a place among player_spawns, has one entity"
	barred       promiseError = "a name, or a place among player_spawns, is free once it has no entity"
	mistimed     promiseError = "on_disconnect and the hooks follow who is online"
	misjudged    promiseError = "max_speed holds a cheat back, and nobody else"
	forked       promiseError = "no node uses a store that lacks what a node knows to be stored"
	miscopied    promiseError = "an export is the store at one moment"
	survived     promiseError = "a drop ends, and leaves nothing that came before it"
)

// obstacleError is a promise that is broken if the present state lasts.
type obstacleError struct {
	promise promiseError
	detail  string
}

func (o obstacleError) Error() string { return o.detail }

func (p promiseError) notYet(format string, args ...any) error {
	return obstacleError{p, fmt.Sprintf(format, args...)}
}

func promiseIn(err error, otherwise promiseError) promiseError {
	if obstacle, ok := errors.AsType[obstacleError](err); ok {
		return obstacle.promise
	}
	return otherwise
}

// verdict holds the first broken promise of a history. As a log handler, it takes an error for one,
// unless that tells of a rule that was meant to fail.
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
	text := record.Message
	for attr := range record.Attrs {
		text += " " + attr.String()
	}
	if !strings.Contains(text, errDeliberate.Error()) {
		v.fail(malformed, "a core logged: %s", text)
	}
	return nil
}

func (v *verdict) WithAttrs([]slog.Attr) slog.Handler { return v }

func (v *verdict) WithGroup(string) slog.Handler { return v }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}
