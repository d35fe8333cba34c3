package grain

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A crash loses whatever is not stored, so nobody may hear of a change that a crash could still undo. A message
// therefore waits in the outbox until the append that was last committed before it is stored.

// maxHeldFeed bounds the deltas and snapshots that wait for the journal.
const maxHeldFeed = 64

type held struct {
	needs    Ticket
	envelope *nodepb.Envelope
}

// queue holds messages until the appends that they tell of are stored.
type queue struct {
	// needs is the append that the next message must wait for.
	needs Ticket
	held  []held
}

func (q *queue) push(envelope *nodepb.Envelope) { q.held = append(q.held, held{q.needs, envelope}) }

// outbox has a queue for each kind of message, so that a hand-over's append delays no delta, and the
// acknowledgement of a lazy letter, which waits for a checkpoint, delays no reply.
type outbox struct {
	feed, now, mail, acks queue
	released              []*nodepb.Envelope
}

// release returns the messages that need no later append, and names their sender.
func (o *outbox) release(from string, stored Ticket) []*nodepb.Envelope {
	clear(o.released)
	o.released = o.released[:0]
	for _, q := range [...]*queue{&o.feed, &o.now, &o.mail, &o.acks} {
		q.held = slices.DeleteFunc(q.held, func(h held) bool {
			if h.needs <= stored {
				h.envelope.From = from
				o.released = append(o.released, h.envelope)
			}
			return h.needs <= stored
		})
	}
	return o.released
}

// Send sends a message once everything committed so far is stored.
func (k *Kernel) Send(envelope *nodepb.Envelope) { k.outbox.mail.push(envelope) }

// HeldMessages counts the messages that Send has queued and that still wait.
func (k *Kernel) HeldMessages() int { return len(k.outbox.mail.held) }

// SendNow sends a message that promises nothing about storage.
func (k *Kernel) SendNow(envelope *nodepb.Envelope) { k.outbox.now.push(envelope) }

// Publish sends a message once the last CommitBeforePublish is stored.
func (k *Kernel) Publish(envelope *nodepb.Envelope) { k.outbox.feed.push(envelope) }

// CanPublish reports whether there is room to Publish. Until there is, changes must pile up in place.
func (k *Kernel) CanPublish() bool {
	return len(k.outbox.feed.held) < maxHeldFeed || k.IsStored(k.outbox.feed.needs)
}

// Answer sends the result of a query, once everything committed so far is stored.
func (k *Kernel) Answer(query *nodepb.Envelope, result *nodepb.QueryResult) {
	result.Number = query.GetQuery().GetNumber()
	reply := ReplyTo(query)
	reply.Body = &nodepb.Envelope_QueryResult{QueryResult: result}
	k.Send(reply)
}

// ReplyTo returns an empty envelope to the sender of another.
func ReplyTo(envelope *nodepb.Envelope) *nodepb.Envelope {
	if envelope.GetFromGateway() {
		return &nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: envelope.GetFrom()}
	}
	return &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: envelope.GetFrom()}
}
