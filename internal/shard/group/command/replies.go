package command

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// A handler may pass its caller's reply on to a continuation. The call then leaves a pending receipt, which travels
// with the entity and keeps a repeat from running the handler again. The continuation puts the final receipt in its place.
// Meanwhile the caller's router keeps asking for that receipt, so the group stores nothing about who waits.

const (
	// pendingLasts bounds the life of a pending receipt, since a crash may part a transient entity from its receipts.
	pendingLasts = 30 * 24 * time.Hour
	// askerLasts is how long a question for a pending receipt is kept. Its router asks again well before then.
	askerLasts = 2 * time.Second
)

// replies is the replies that rules may pass on, and the routers that wait for them.
type replies struct {
	owed owed
	// askers is oldest first.
	askers []asker
}

// owed is the reply that a running rule owes.
type owed struct {
	entity uint64
	method string
	// depth is the rule's. A hook that the rule sets off runs deeper, and has no say in the reply.
	depth  int
	passed *nodepb.OwedReply
}

// asker is a router's question for a pending receipt.
type asker struct {
	entity, sender, seq uint64
	key                 string
	reply               *nodepb.Envelope
	askedAt             time.Time
}

// Owing runs a rule that owes the reply to a call. If the rule has passed the reply on, Owing returns the place where
// the continuation keeps it. Unless the rule was undone, the caller must fill in who gets the reply.
func (p *Processor) Owing(entity uint64, method string, runRule func()) (passed *nodepb.OwedReply) {
	outer := p.replies.owed
	p.replies.owed = owed{entity: entity, method: method, depth: p.k.RuleDepth() + 1}
	runRule()
	passed, p.replies.owed = p.replies.owed.passed, outer
	return passed
}

// PassReply takes the running rule's reply for a continuation that answers a method of an entity.
func (p *Processor) PassReply(entity uint64, method string) (*nodepb.OwedReply, *clientpb.Failure) {
	switch o := &p.replies.owed; {
	case o.depth != p.k.RuleDepth() || o.method != method:
		return nil, clientpb.Failf(invalid, "the continuation replies to %s, and this rule has no such call to answer", method)
	case o.entity != entity:
		return nil, clientpb.Failf(invalid, "a continuation that replies must run on the entity that was called")
	case o.passed != nil:
		return nil, clientpb.Failf(invalid, "the rule has passed its reply on already")
	default:
		o.passed = &nodepb.OwedReply{Method: method}
		return o.passed, nil
	}
}

// pend returns the receipt that a call leaves until its continuation has replied, in place of the usual one.
func (p *Processor) pend(r *request, usual *nodepb.Receipt) *nodepb.Receipt {
	r.passedOn.Receipt, r.passedOn.KeptFor = usual, usual.GetExpires()-p.k.Now.Unix()
	r.pendingReceipt = usual.GetKey()
	pending := usual.CloneVT()
	pending.Pending = true
	pending.Expires += int64(pendingLasts / time.Second)
	return pending
}

// Reply stores the final receipt of a call whose reply was passed on, and answers the routers that wait for it.
func (p *Processor) Reply(owed *nodepb.OwedReply, result string, failure *clientpb.Failure) {
	receipt := owed.GetReceipt().CloneVT()
	receipt.Result, receipt.Failure = result, failure
	receipt.Expires = max(receipt.GetExpires(), p.k.Now.Unix()+owed.GetKeptFor())
	p.Dedup.Issue(receipt, true)
	p.k.CommitBeforePublish()
	p.replies.askers = slices.DeleteFunc(p.replies.askers, func(a asker) bool {
		answered := a.entity == receipt.GetEntity() && a.key == string(receipt.GetKey())
		if answered {
			p.answerAsker(a, &nodepb.Outcome{Receipt: receipt})
		}
		return answered
	})
}

// takeAsker answers a router's question for a receipt, or keeps the question while the receipt is pending.
func (p *Processor) takeAsker(envelope *nodepb.Envelope, sender uint64, question *nodepb.Command) {
	a := asker{question.GetBody().GetId(), sender, question.GetSeq(), string(question.GetAwaitedReceipt()), grain.ReplyTo(envelope), p.k.Now}
	switch receipt := p.Dedup.Find(a.entity, a.key); {
	case receipt.GetPending():
		p.keepAsker(a)
	case p.k.Stalled():
		// The answer would only wait for the journal, and the router asks again.
	case receipt != nil:
		// The receipt came in a stored letter, or else was committed when it was issued, and the answer waits for that append.
		p.answerAsker(a, &nodepb.Outcome{Receipt: receipt})
	case p.Store.Get(a.entity) != nil:
		p.answerAsker(a, &nodepb.Outcome{Failure: clientpb.Failf(unknown, "the call was handled, but its reply was lost")})
	default:
		r := request{Command: question}
		p.answerAbsent(&r)
		p.answerAsker(a, r.outcome())
	}
}

// keepAsker drops a question when there is no room for it. The router then has its answer only when it next asks.
func (p *Processor) keepAsker(a asker) {
	askers := p.replies.askers
	for len(askers) > 0 && p.k.Now.Sub(askers[0].askedAt).Abs() > askerLasts {
		askers[0], askers = asker{}, askers[1:]
	}
	if len(askers) < p.k.World.Limits.HeldReplies {
		askers = append(askers, a)
	}
	p.replies.askers = askers
}

func (p *Processor) answerAsker(a asker, outcome *nodepb.Outcome) {
	outcome.Seq = a.seq
	p.sendOutcomes(p.k.Send, a.reply, &nodepb.Outcomes{Sender: a.sender, Outcomes: []*nodepb.Outcome{outcome}})
}
