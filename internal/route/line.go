package route

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/nodepb"
)

const (
	// maxBatch bounds the commands in one envelope.
	maxBatch = 2048
	// A line with more unsent commands than backedUp drops those that are outdated.
	backedUp = 8
)

// Sink hears what became of a command. A nil outcome is plain success.
type Sink interface {
	Conclude(command *nodepb.Command, outcome *nodepb.Outcome)
}

// SinkFunc is a function as a Sink.
type SinkFunc func(outcome *nodepb.Outcome)

// Conclude implements Sink.
func (f SinkFunc) Conclude(_ *nodepb.Command, outcome *nodepb.Outcome) { f(outcome) }

type command struct {
	body   *nodepb.Command
	line   *line
	sink   Sink
	giveUp time.Time
	// turnedAway counts the attempts that are known to have changed nothing, and why is the last reason.
	turnedAway uint32
	why        *clientpb.Failure
	// bounced means that the last attempt was turned away while it was not the oldest.
	bounced bool
}

func (c *command) mayBeApplied() bool { return c.turnedAway < c.body.GetAttempt() }

// line is the unanswered commands to one entity, oldest first. A spawn has a line of its own.
type line struct {
	id       uint64
	group    string
	commands []*command
	// sent counts the commands that have gone to group since the line last started over.
	sent int
	// sendAt is when to send the rest, and resendAt when to start over for lack of an answer.
	sendAt, resendAt      time.Time
	detours               int
	ready, timed, looking bool
	// aside lines hold one peek, which takes no turn.
	aside bool
	// left is the last group to say that the entity had moved on. A hint that names it is stale.
	left string
	// doubted is the directory's last answer, if that group has since denied having the entity.
	found, doubted *nodepb.Location
}

// Send takes a command to the entity that its body names. It leaves by sendBy at the latest, and
// sooner if a later command to the same entity must.
func (r *Router) Send(now time.Time, body *nodepb.Command, sendBy time.Time, sink Sink) {
	id := body.GetBody().GetId()
	l := r.lines[id]
	if l == nil {
		l = r.newLine(id, "")
		r.lines[id] = l
	}
	r.enqueue(now, l, body, sendBy, sink)
}

// SendTo takes a command that makes an entity in a group.
func (r *Router) SendTo(now time.Time, group string, body *nodepb.Command, sink Sink) {
	r.enqueue(now, r.newLine(0, group), body, now, sink)
}

func (r *Router) newLine(id uint64, group string) *line {
	l := takeSpare(&r.spareLines)
	l.id, l.group = id, group
	r.active = append(r.active, l)
	return l
}

func takeSpare[T any](spares *[]*T) *T {
	n := len(*spares)
	if n == 0 {
		return new(T)
	}
	spare := (*spares)[n-1]
	*spares = (*spares)[:n-1]
	return spare
}

func (r *Router) enqueue(now time.Time, l *line, body *nodepb.Command, sendBy time.Time, sink Sink) {
	r.now = now
	r.seq++
	body.Seq = r.seq
	c := takeSpare(&r.spareCommands)
	*c = command{body: body, line: l, sink: sink, giveUp: now.Add(r.Timeout)}
	r.commands[r.seq] = c
	if l.sent == len(l.commands) || l.detours == 0 && sendBy.Before(l.sendAt) {
		r.schedule(l, sendBy)
	}
	l.commands = append(l.commands, c)
}

func (r *Router) schedule(l *line, at time.Time) {
	l.sendAt = at
	switch {
	case at.After(r.now):
		if r.timedAt = grain.Earliest(r.timedAt, at); !l.timed {
			l.timed, r.timed = true, append(r.timed, l)
		}
	case !l.ready:
		l.ready, r.ready = true, append(r.ready, l)
	}
}

// wakeTimed readies the lines whose time has come.
func (r *Router) wakeTimed() {
	timed := r.timed
	r.timed, r.timedAt = r.timed[:0], time.Time{}
	for _, l := range timed {
		l.timed = false
		r.schedule(l, l.sendAt)
	}
}

func (r *Router) send(l *line) {
	if l.sent == len(l.commands) || l.looking || r.unreachable || r.now.Before(l.sendAt) {
		return
	}
	if l.sent == 0 && l.detours == 0 && l.id != 0 {
		l.group = r.guess(l)
	}
	if l.group == "" {
		r.locate(l)
		return
	}
	if r.dropOutdated(l); l.sent == 0 {
		l.resendAt = r.now.Add(patience)
	}
	for ; l.sent < len(l.commands); l.sent++ {
		c := l.commands[l.sent]
		if c.body.GetAttempt() > 0 {
			// The last attempt may still be in someone's hands.
			c.body = shallowCopy(c.body)
		}
		c.body.Attempt++
		c.body.After, c.bounced = 0, false
		if l.sent > 0 {
			c.body.After = l.commands[l.sent-1].body.GetSeq()
		}
		r.batch(l.group, c.body)
	}
}

// dropOutdated ends the unsent commands of whose effect the next would leave nothing. So a mover that
// outruns its hand-overs sends one move and not hundreds. The oldest stays while it leads a search.
func (r *Router) dropOutdated(l *line) {
	first := max(l.sent, min(l.detours, 1))
	if r.Outdates == nil || len(l.commands)-first <= backedUp {
		return
	}
	for i := len(l.commands) - 2; i >= first; i-- {
		if r.Outdates(l.commands[i+1].body, l.commands[i].body) {
			r.conclude(l.commands[i], nil)
		}
	}
}

func shallowCopy(c *nodepb.Command) *nodepb.Command {
	return &nodepb.Command{
		Seq: c.GetSeq(), Attempt: c.GetAttempt(), Body: c.GetBody(), User: c.GetUser(), Role: c.GetRole(), Maps: c.GetMaps(),
		Sees: c.GetSees(), Reservation: c.GetReservation(), ParentGroup: c.GetParentGroup(), Errand: c.GetErrand(),
		Chore: c.GetChore(), Trace: c.GetTrace(), Failure: c.GetFailure(), Promised: c.GetPromised(), Owned: c.GetOwned(),
		ParentDepth: c.GetParentDepth(),
	}
}

func (r *Router) batch(group string, body *nodepb.Command) {
	batch := r.batches[group]
	if batch == nil || len(batch.Commands) == maxBatch {
		batch = &nodepb.Commands{Sender: r.Sender}
		r.batches[group] = batch
		r.out = append(r.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: group, Body: &nodepb.Envelope_Commands{Commands: batch}})
	}
	batch.Commands = append(batch.Commands, body)
}

// conclude ends a command, if it has not ended already.
func (r *Router) conclude(c *command, outcome *nodepb.Outcome) {
	if c == nil {
		return
	}
	l, body, sink := c.line, c.body, c.sink
	i := slices.Index(l.commands, c)
	if i == 0 && len(l.commands) > 8 {
		l.commands = l.commands[1:]
	} else {
		l.commands = slices.Delete(l.commands, i, i+1)
	}
	if i < l.sent {
		l.sent--
	}
	if i == 0 {
		l.detours, l.found, l.doubted, l.resendAt = 0, nil, nil, r.now.Add(patience)
	}
	if len(l.commands) == 0 {
		l.left = ""
	} else if l.sent > 0 && l.commands[0].bounced {
		r.startOver(l)
	}
	delete(r.commands, body.GetSeq())
	*c = command{}
	r.spareCommands = append(r.spareCommands, c)
	sink.Conclude(body, outcome)
}

// fail ends a command that no group has run on its last attempt.
func (r *Router) fail(c *command, failure *clientpb.Failure) {
	if body := c.body.GetBody(); c.mayBeApplied() && body.GetGet() == nil && c.body.GetChore() != nodepb.Chore_CHORE_PEEK {
		failure = unknown()
	}
	r.conclude(c, &nodepb.Outcome{Failure: failure})
}

// sweepLines retires idle lines a while after their last command, so that a steady mover keeps its own.
func (r *Router) sweepLines() {
	for i := 0; i < len(r.active); i++ { //nolint:intrange // A sink may add lines.
		l := r.active[i]
		for len(l.commands) > 0 && !r.now.Before(l.commands[0].giveUp) {
			r.fail(l.commands[0], unavailable(l.commands[0].why))
		}
		if l.sent > 0 && !r.now.Before(l.resendAt) {
			l.sent, l.sendAt = 0, r.now
		}
		if l.sent < len(l.commands) {
			r.schedule(l, l.sendAt)
		}
	}
	r.active = slices.DeleteFunc(r.active, func(l *line) bool {
		if len(l.commands) > 0 || l.looking || l.ready || l.timed || r.now.Before(l.resendAt) {
			return false
		}
		if l.id != 0 && !l.aside {
			r.Remember(l.id, l.group)
			delete(r.lines, l.id)
		}
		*l = line{commands: l.commands}
		r.spareLines = append(r.spareLines, l)
		return true
	})
}
