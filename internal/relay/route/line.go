package route

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// maxBatch and maxBatchMoveBytes bound one envelope.
	maxBatch          = 2048
	maxBatchMoveBytes = 128 << 10
	// A line with more unsent commands than backedUp drops those that are outdated.
	backedUp = 8
	// expiryGrace is how long after its timeout a command expires. Groups refuse it from then on, which is
	// what lets them forget it. Clocks that disagree by more than this cost a round trip.
	expiryGrace = time.Minute
	// A group is told that a command has waited for longWait or more, up to maxWaited. A player
	// has gone on running meanwhile, and max_speed must allow for that.
	longWait  = time.Second
	maxWaited = time.Minute
)

// Sink hears what became of a command. A nil outcome is plain success.
type Sink interface {
	Done(command *nodepb.Command, outcome *nodepb.Outcome)
}

// SinkFunc is a function as a Sink.
type SinkFunc func(outcome *nodepb.Outcome)

// Done implements Sink.
func (f SinkFunc) Done(_ *nodepb.Command, outcome *nodepb.Outcome) { f(outcome) }

type command struct {
	seq uint64
	// body is nil for a move, until something unusual happens to it.
	body   *nodepb.Command
	move   packedMove
	line   *line
	sink   Sink
	giveUp time.Time
	// expires is the Unix second of its last attempt's expiry, and waitingSince its line's when it was queued.
	expires      int64
	waitingSince time.Time
	// turnedAway counts the attempts that are known to have changed nothing, and why is the last reason.
	attempts, turnedAway uint32
	why                  *clientpb.Failure
	// bounced means that the last attempt was turned away while it was not the oldest.
	bounced bool
}

func (c *command) mayBeApplied() bool { return c.turnedAway < c.attempts }

// patience grows for a bulky command that gets no answer, whose copies would bury a group that is merely slow.
func (c *command) patience() time.Duration {
	if !c.mayBeApplied() || c.body.SizeVT() < bulkyBytes {
		return patience
	}
	return patience << min(c.attempts-c.turnedAway, 2)
}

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
	// ahead is how many seconds the clock of the entity's group has been found to be ahead of the sender's.
	ahead int64
	// waitingSince is when the first command was queued since a group last ran one.
	waitingSince time.Time
}

// Send takes a command to the entity that its body names. It leaves by sendBy at the latest, and
// sooner if a later command to the same entity must.
func (r *Router) Send(now time.Time, body *nodepb.Command, sendBy time.Time, sink Sink) {
	r.enqueue(now, r.lineTo(body.GetBody().GetId()), body, sendBy, sink)
}

func (r *Router) lineTo(id uint64) *line {
	l := r.lines[id]
	if l == nil {
		l = r.newLine(id, "")
		r.lines[id] = l
	}
	return l
}

// SendTo takes a command that makes an entity in a group.
func (r *Router) SendTo(now time.Time, group string, body *nodepb.Command, sink Sink) {
	r.enqueue(now, r.newLine(0, group), body, now, sink)
}

func (r *Router) newLine(id uint64, group string) *line {
	l := r.spareLines.Get()
	l.id, l.group = id, group
	r.active = append(r.active, l)
	return l
}

func (r *Router) enqueue(now time.Time, l *line, body *nodepb.Command, sendBy time.Time, sink Sink) *command {
	r.now = now
	c := r.spareCommands.Get()
	c.seq, c.body, c.line, c.sink, c.giveUp = r.commands.add(c), body, l, sink, now.Add(r.Timeout)
	if l.waitingSince.IsZero() {
		l.waitingSince = now
	}
	c.waitingSince = l.waitingSince
	if l.sent == len(l.commands) || l.detours == 0 && sendBy.Before(l.sendAt) {
		r.schedule(l, sendBy)
	}
	l.commands = append(l.commands, c)
	return c
}

func (r *Router) schedule(l *line, at time.Time) {
	l.sendAt = at
	switch {
	case at.After(r.now):
		if r.timedAt = deadline.Earliest(r.timedAt, at); !l.timed {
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
		l.resendAt = r.now.Add(l.commands[0].patience())
	}
	// A group takes a batch's packed moves first, so none may follow another kind of command.
	for packs := true; l.sent < len(l.commands); l.sent++ {
		c, batch := l.commands[l.sent], r.batchFor(l.group)
		var after uint64
		if l.sent > 0 {
			after = l.commands[l.sent-1].seq
		}
		if !c.mayBeApplied() {
			c.expires = batch.GetExpires() + l.ahead
		}
		c.attempts, c.bounced = c.attempts+1, false
		waited := r.now.Sub(c.waitingSince)
		packs = packs && c.body == nil && c.attempts == 1 && l.ahead == 0 && waited < longWait
		if packs {
			batch.Moves = nodepb.AppendMove(batch.Moves, c.seq, after, c.move.data)
			continue
		}
		if c.unpack(); c.attempts > 1 {
			// The last attempt may still be in someone's hands.
			c.body = c.body.CloneVT()
		}
		c.body.Seq, c.body.After, c.body.Attempt, c.body.Expires = c.seq, after, c.attempts, c.expires
		if waited >= longWait {
			c.body.Waited = uint32(min(waited, maxWaited).Milliseconds())
		}
		batch.Commands = append(batch.Commands, c.body)
	}
}

// dropOutdated ends the unsent commands of whose effect the next would leave nothing. So a mover that
// outruns its hand-overs sends one move and not hundreds. The oldest stays while it leads a search.
func (r *Router) dropOutdated(l *line) {
	first := max(l.sent, min(l.detours, 1))
	if r.Supersedes == nil || len(l.commands)-first <= backedUp {
		return
	}
	for i := len(l.commands) - 2; i >= first; i-- {
		if r.Supersedes(l.commands[i+1].unpack(), l.commands[i].unpack()) {
			r.conclude(l.commands[i], nil)
		}
	}
}

// batchFor returns a batch with room for one more.
func (r *Router) batchFor(group string) *nodepb.Commands {
	batch := r.batches[group]
	if batch == nil || len(batch.Commands) == maxBatch || len(batch.Moves) > maxBatchMoveBytes {
		batch = &nodepb.Commands{Sender: r.Sender, Moves: r.moveBuffers.take(), Expires: r.now.Add(r.Timeout + expiryGrace).Unix()}
		r.batches[group] = batch
		r.out = append(r.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: group, Body: &nodepb.Envelope_Commands{Commands: batch}})
	}
	return batch
}

// conclude ends a command.
func (r *Router) conclude(c *command, outcome *nodepb.Outcome) {
	if outcome != nil {
		c.unpack()
	}
	l, body, sink, number := c.line, c.body, c.sink, c.move.number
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
	r.commands.remove(c.seq)
	*c = command{move: packedMove{data: c.move.data[:0]}}
	r.spareCommands.Put(c)
	if body == nil {
		sink.(MoveSink).Moved(l.id, number)
	} else {
		sink.Done(body, outcome)
	}
}

// fail ends a command that no group has run on its last attempt.
func (r *Router) fail(c *command, failure *clientpb.Failure) {
	if body := c.unpack().GetBody(); c.mayBeApplied() && !body.Has(clientpb.Repeatable) && c.body.GetInternalCommand() != nodepb.InternalCommand_INTERNAL_COMMAND_PEEK {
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
		r.spareLines.Put(l)
		return true
	})
}
