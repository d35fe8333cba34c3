package route

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A group may answer a call without storing that it has, if the handler changed nothing stored. After a crash, nothing
// would stop another attempt from running the handler again, with another result. So the router sees to it that no
// other attempt can run:
//
//   - An attempt names the one activation that may answer it so. A later activation redirects it.
//   - Once an attempt has gone unanswered, the later ones name none, and are answered only when they are stored.
//   - An unstored reply counts only if it answers the last attempt. The router then tells the group that it has heard.

// anyEpoch is no later than any activation's epoch, so a group that is not known answers by saying its own.
const anyEpoch = 1

// noteEpoch remembers the newest activation of a group that has answered.
func (r *Router) noteEpoch(group string, epoch uint64) {
	r.epochs.put(r.now, group, max(epoch, r.epochs.get(group)))
}

func (c *command) isCall() bool { return c.body.GetBody().GetCall() != nil }

// unstoredIn returns the activation that may answer a command's next attempt without an append, or zero for none.
func (r *Router) unstoredIn(c *command) uint64 {
	c.repeated = c.repeated || c.mayBeApplied()
	if c.repeated || !c.isCall() {
		return 0
	}
	return max(r.epochs.get(c.queue.group), anyEpoch)
}

// mayHear reports whether an unstored reply counts. It must not overtake the lost reply of an earlier call either,
// since a crash would have that call run again, and so after this one.
func (c *command) mayHear(outcome *nodepb.Outcome) bool {
	earlier := c.queue.commands[:slices.Index(c.queue.commands, c)]
	return outcome.GetAttempt() == c.attempts && !slices.ContainsFunc(earlier, (*command).isCall)
}

func (r *Router) sendHeard(group string, replies []*nodepb.Serial) {
	if len(replies) > 0 {
		r.out = append(r.out, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: group, Body: &nodepb.Envelope_Heard{Heard: &nodepb.Heard{Replies: replies}}})
	}
}
