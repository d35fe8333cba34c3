package grain

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// maxHeldFeed bounds the deltas and snapshots that wait for the journal.
const maxHeldFeed = 64

type held struct {
	needs    Ticket
	envelope *nodepb.Envelope
}

// queue holds messages until the appends that they tell of are stored.
type queue struct {
	needs Ticket
	held  []held
}

func (q *queue) push(envelope *nodepb.Envelope) { q.held = append(q.held, held{q.needs, envelope}) }

func (q *queue) release(stored Ticket, out []*nodepb.Envelope) []*nodepb.Envelope {
	q.held = slices.DeleteFunc(q.held, func(h held) bool {
		if h.needs <= stored {
			out = append(out, h.envelope)
		}
		return h.needs <= stored
	})
	return out
}

// outbox keeps feeds apart from mail, so that a hand-over's append delays no delta.
type outbox struct {
	feed, mail, acks queue
	ready, released  []*nodepb.Envelope
}

func (o *outbox) release(stored Ticket) []*nodepb.Envelope {
	clear(o.released)
	out := append(o.feed.release(stored, o.released[:0]), o.ready...)
	o.released = o.acks.release(stored, o.mail.release(stored, out))
	clear(o.ready)
	o.ready = o.ready[:0]
	return o.released
}

// Send sends a message once everything committed so far is stored.
func (k *Kernel) Send(envelope *nodepb.Envelope) {
	envelope.From = k.Name
	k.outbox.mail.push(envelope)
}

// HeldMessages counts the messages that wait until what was committed before them is stored.
func (k *Kernel) HeldMessages() int { return len(k.outbox.mail.held) }

// SendNow sends a message that promises nothing about storage.
func (k *Kernel) SendNow(envelope *nodepb.Envelope) {
	envelope.From = k.Name
	k.outbox.ready = append(k.outbox.ready, envelope)
}

// Publish sends a message once everything committed as unseen is stored.
func (k *Kernel) Publish(envelope *nodepb.Envelope) {
	envelope.From = k.Name
	k.outbox.feed.push(envelope)
}

// CanPublish reports whether there is room to Publish. Until there is, changes must pile up in place.
func (k *Kernel) CanPublish() bool {
	return len(k.outbox.feed.held) < maxHeldFeed || k.IsStored(k.outbox.feed.needs)
}

// Answer sends the finding for a query, once everything committed so far is stored.
func (k *Kernel) Answer(query *nodepb.Envelope, finding *nodepb.QueryResult) {
	finding.Number = query.GetQuery().GetNumber()
	reply := ReplyTo(query)
	reply.Body = &nodepb.Envelope_QueryResult{QueryResult: finding}
	k.Send(reply)
}

// ReplyTo returns an empty envelope to the sender of another.
func ReplyTo(envelope *nodepb.Envelope) *nodepb.Envelope {
	if envelope.GetFromGateway() {
		return &nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: envelope.GetFrom()}
	}
	return &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: envelope.GetFrom()}
}
