package route

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// maxPause bounds the wait between attempts that are redirected.
	maxPause = 200 * time.Millisecond
	// longChase is how many redirects in a row make a router doubt the groups' forwarding addresses.
	longChase = 10
)

// Remember notes in which group an entity is.
func (r *Router) Remember(id uint64, group string) { r.locations.put(r.now, id, group) }

// guessGroup returns the likeliest group for a queue that starts afresh, or "".
func (r *Router) guessGroup(q *queue) string {
	if r.Hint != nil {
		if group := r.Hint(q.id); group != "" && group != q.leftGroup {
			return group
		}
	}
	if q.group != "" {
		return q.group
	}
	return r.locations.get(q.id)
}

// redirect takes word that an attempt changed nothing. If the command is its queue's oldest, none
// of the later ones has run either, so the queue does what the group asks for and starts over.
func (r *Router) redirect(c *command, from string, outcome *nodepb.Outcome) {
	q := c.queue
	c.unapplied++
	c.lastFailure = outcome.GetFailure()
	if outcome.GetAttempt() != c.attempts || q.sent == 0 {
		return
	}
	if c != q.commands[0] {
		// The queue starts over when the older commands have been answered.
		c.redirected = true
		return
	}
	switch outcome.GetRedirect() {
	case nodepb.Redirect_REDIRECT_COORDINATOR:
		r.end(c, outcome)
		return
	case nodepb.Redirect_REDIRECT_MOVED:
		q.followForwardingAddress(from, outcome.GetGroup())
	case nodepb.Redirect_REDIRECT_ABSENT:
		// A hand-over may be just behind the command, so a guessed group gets a few tries before the directory is asked.
		if q.located.GetGroup() == from {
			q.group, q.denied = "", q.located
		} else if q.redirects >= 3 {
			q.group = ""
		}
	case nodepb.Redirect_REDIRECT_NO_PARENT:
		r.findParent(c)
	case nodepb.Redirect_REDIRECT_NO_ROOM:
		r.findRoom(c, outcome.GetGroup(), outcome.GetDepth())
	case nodepb.Redirect_REDIRECT_LATE:
		q.clockAhead = max(q.clockAhead, outcome.GetHorizon()-r.now.Unix())
	default:
	}
	r.startOver(q)
}

// followForwardingAddress takes a group's word that the entity has gone to another group.
//
// The address may be out of date. A group that restarts rebuilds its addresses from its unacknowledged letters, and
// does not recall that the entity has since come back and been destroyed. Such an address leads nowhere, or round in a
// circle. So the directory is asked during a long chase, and is believed if it says that the entity ended in this group.
func (q *queue) followForwardingAddress(from, to string) {
	switch {
	case q.located.GetDestroyed() && q.located.GetGroup() == from:
		q.group, q.denied = "", q.located
	case (q.redirects+1)%longChase == 0:
		q.leftGroup, q.group = from, ""
	default:
		q.leftGroup, q.group = from, to
	}
}

// startOver sends a whole queue again: at once the first time, and then after ever longer pauses.
func (r *Router) startOver(q *queue) {
	q.sent = 0
	q.redirects++
	var pause time.Duration
	if q.redirects > 1 {
		pause = min(maxPause, time.Millisecond<<min(q.redirects, 8))
	}
	r.schedule(q, r.now.Add(pause))
}

// locate asks the directory for a queue's group.
//
// The directory lags, so it may name a group that lacks the entity. But a group keeps a forwarding
// address for an entity that leaves until the directory knows of that. So if the named group has none,
// and the directory still stands by the same location after a fence check, the entity no longer exists.
func (r *Router) locate(q *queue) {
	q.blocked = true
	query := &nodepb.Query{Kind: &nodepb.Query_Locate{Locate: q.id}, FenceCheck: q.denied != nil}
	// Commands that come later may be for an entity that the directory hears of after it answers.
	lastAsked := q.commands[len(q.commands)-1].seq
	r.Ask(r.now, space.DirectoryOfID(q.id), query, func(result *nodepb.QueryResult) {
		location := result.GetLocation()
		missing := location == nil || query.GetFenceCheck() && q.denied != nil && location.GetRevision() == q.denied.GetRevision()
		for result.GetFailure() == nil && missing && len(q.commands) > 0 && q.commands[0].seq <= lastAsked {
			r.fail(q.commands[0], clientpb.NoEntity(q.id), location.GetGroup())
		}
		if !missing {
			q.group, q.located = location.GetGroup(), location
			// This keeps a hint from overruling the answer.
			q.redirects = max(q.redirects, 1)
		}
		q.blocked, q.denied = false, nil
		r.schedule(q, r.now)
	})
}

// Peek asks where an entity is and who owns it, with the user, role and maps of another command.
// It does not wait behind the entity's commands, which may be waiting for the asker.
func (r *Router) Peek(now time.Time, id uint64, as *nodepb.Command, done func(*nodepb.Outcome)) {
	peek := &nodepb.Command{
		Body: &clientpb.Command{Id: id}, InternalCommand: nodepb.InternalCommand_INTERNAL_COMMAND_PEEK,
		User: as.GetUser(), Role: as.GetRole(), Maps: as.GetMaps(), Teams: as.GetTeams(),
	}
	q := r.newQueue(id, "")
	q.unordered = true
	r.enqueue(now, q, peek, now, SinkFunc(done))
}

// findParent tells an attach's next attempt where its parent is.
func (r *Router) findParent(c *command) {
	resume := r.block(c)
	r.Peek(r.now, c.decoded().GetBody().GetAttach().GetParent(), c.body, func(outcome *nodepb.Outcome) {
		resume(func(body *nodepb.Command) {
			body.ParentGroup, body.ParentDepth = outcome.GetGroup(), outcome.GetDepth()
			body.Failure = outcome.GetFailure()
		})
	})
}

// findRoom asks a teleport's target to hold room for a number of entities.
func (r *Router) findRoom(c *command, group string, count uint32) {
	resume := r.block(c)
	target, _ := space.ParseKey(group)
	query := &nodepb.Query{Kind: &nodepb.Query_Room{Room: &nodepb.Room{Id: c.queue.id, Count: count}}}
	r.Ask(r.now, target, query, func(result *nodepb.QueryResult) {
		resume(func(body *nodepb.Command) { body.RoomIn, body.Failure = group, result.GetFailure() })
	})
}

// block stops a command's queue until resume, which amends the command unless that has ended meanwhile.
func (r *Router) block(c *command) (resume func(amend func(*nodepb.Command))) {
	q, seq := c.queue, c.seq
	q.blocked = true
	return func(amend func(*nodepb.Command)) {
		if c := r.commands.get(seq); c != nil {
			c.body = c.body.CloneVT()
			amend(c.body)
		}
		q.blocked = false
		r.schedule(q, r.now)
	}
}
