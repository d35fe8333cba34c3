package sim

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"
)

// guaranteeError is a guarantee that a history has shown to be broken.
type guaranteeError string

func (g guaranteeError) Error() string { return string(g) }

const (
	doubled      guaranteeError = "an entity has one durable owner"
	lost         guaranteeError = "no entity is lost"
	resurrected  guaranteeError = "what is destroyed stays so"
	unstored     guaranteeError = "an acknowledged write is stored"
	repeated     guaranteeError = "a command applies once"
	reordered    guaranteeError = "commands to one entity apply in order"
	misreported  guaranteeError = "a refused command changes nothing"
	flickered    guaranteeError = "what stays in view is added once and never removed"
	regressed    guaranteeError = "no viewer sees a counter go down"
	leaked       guaranteeError = "private fields reach only their audience"
	diverged     guaranteeError = "every replica converges to the model"
	unanswered   guaranteeError = "every command gets a reply"
	disconnected guaranteeError = "a client is cut off only by a fault"
	malformed    guaranteeError = "nodes understand what they store and send"
	confused     guaranteeError = "a key stands for one command"
	minted       guaranteeError = "the total of gold holds"
	partial      guaranteeError = "a rule that fails changes nothing"
	premature    guaranteeError = "no effect is stored before its cause"
	unkept       guaranteeError = "a promise is kept, or else its otherwise"
	misled       guaranteeError = "an entity is on the map that its rule named last"
	stuck        guaranteeError = "timers and systems run where someone watches"
	miscounted   guaranteeError = "a query finds each entity exactly once"
	unrepeated   guaranteeError = "a rule that has had to wait takes effect once"
	misheard     guaranteeError = "a call reaches its audience once and in order"
	twinned      guaranteeError = "a name, or a place among player_spawns, has one entity"
	barred       guaranteeError = "a name, or a place among player_spawns, is free once it has no entity"
	mistimed     guaranteeError = "on_disconnect and the hooks follow who is online"
	misjudged    guaranteeError = "max_speed holds a cheat back, and nobody else"
	forked       guaranteeError = "no node uses a store that lacks what a node knows to be stored"
	miscopied    guaranteeError = "an export is the store at one moment"
	outlived     guaranteeError = "a lifetime ends on time"
	torn         guaranteeError = "a transaction takes effect whole, as it was checked"
	unlocked     guaranteeError = "a lock holds until its transaction is decided"
	lingering    guaranteeError = "every transaction ends, and leaves no lock"
	unoccupied   guaranteeError = "if_empty and drop_when_empty drop just the instances that are empty"
	unlisted     guaranteeError = "the list of instances has those that exist, with their players"
	displaced    guaranteeError = "no grain is loaded from its journal while it lives, unless the members change"
	survived     guaranteeError = "a drop ends, and leaves nothing that came before it"
)

// errorf says how the guarantee is broken, or will be if the present state lasts.
func (g guaranteeError) errorf(format string, args ...any) error {
	return fmt.Errorf("broke the guarantee that %w: %s", g, fmt.Sprintf(format, args...))
}

// verdict holds the first broken guarantee of a history.
type verdict struct {
	err error
	// elapsed returns the history's time, and log, if set, is told what happens.
	elapsed func() time.Duration
	log     io.Writer
}

func (v *verdict) fail(broken guaranteeError, format string, args ...any) {
	v.failWith(broken.errorf(format, args...))
}

func (v *verdict) failWith(err error) {
	if v.err == nil {
		v.err = fmt.Errorf("at %v, %w", v.elapsed(), err)
		v.note("%v", v.err)
	}
}

func (v *verdict) failed() bool { return v.err != nil }

func (v *verdict) note(format string, args ...any) {
	if v.log != nil {
		fmt.Fprintf(v.log, "%9.4f %s\n", v.elapsed().Seconds(), fmt.Sprintf(format, args...))
	}
}

// logger is for the cores. An error that they log fails the history, unless it tells of a rule that was meant to fail.
func (v *verdict) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(v, &slog.HandlerOptions{Level: slog.LevelError}))
}

// Write takes one line of the logger's.
func (v *verdict) Write(line []byte) (int, error) {
	_, text, _ := strings.Cut(strings.TrimSpace(string(line)), "msg=")
	if !strings.Contains(text, errDeliberate.Error()) {
		v.fail(malformed, "a core logged: %s", text)
	}
	return len(line), nil
}
