package grain

import (
	"slices"

	"github.com/ambit-net/ambit/internal/process/freelist"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A crash loses whatever is not stored, so nobody may hear of a change that a crash could still undo. A message
// therefore waits in the outbox until the append that was last committed before it is stored.

// maxHeldFeed bounds the deltas and snapshots that wait for the journal.
const maxHeldFeed = 64

// gate is what a message waits for: an append, a fence check, and the hearing of an unstored reply.
type gate struct {
	needs Ticket
	check FenceCheck
	reply uint64
}

// progress returns the latest gate that is open.
func (k *Kernel) progress() gate { return gate{k.journal.stored, k.fence.passed, k.unheard.settled} }

func (g gate) opensAt(progress gate) bool {
	return g.needs <= progress.needs && g.check <= progress.check && g.reply <= progress.reply
}

type held struct {
	gate
	envelope *nodepb.Envelope
}

// queue holds messages until the appends that they tell of are stored.
type queue struct {
	// gate is what the next message must wait for.
	gate
	held []held
	peak freelist.Peak
}

func (q *queue) push(envelope *nodepb.Envelope) { q.held = append(q.held, held{q.gate, envelope}) }

// outbox has a queue for each kind of message, so that a hand-over's append delays no delta, and the
// acknowledgement of a lazy letter, which waits for a checkpoint, delays no reply.
type outbox struct {
	feed, now, mail, effects, acks queue
	released                       []*nodepb.Envelope
	peak                           freelist.Peak
}

// release returns the messages whose gates are open, and names their sender.
func (o *outbox) release(from string, progress gate) []*nodepb.Envelope {
	clear(o.released)
	o.released = freelist.Reuse(o.released[:0], len(o.released), &o.peak)
	for _, q := range [...]*queue{&o.feed, &o.now, &o.mail, &o.effects, &o.acks} {
		q.held = freelist.Reuse(q.held, len(q.held), &q.peak)
		q.held = slices.DeleteFunc(q.held, func(h held) bool {
			if h.opensAt(progress) {
				h.envelope.From = from
				o.released = append(o.released, h.envelope)
			}
			return h.opensAt(progress)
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
	return len(k.outbox.feed.held) < maxHeldFeed || k.outbox.feed.opensAt(k.progress())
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
