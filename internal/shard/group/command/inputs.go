package command

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// An owner's inputs wait a few ticks for their steps. If its calls did not, a handler would find the shooter
// short of where the shooter stood. So such a call is redirected, and the redirect is withheld until the inputs have
// been applied. The router then repeats the call and the inputs behind it. The call has left no trace meanwhile, so
// it follows a hand-over and keeps its key like any other.

// Each wait also holds up whatever else the same router has for the entity, and counts as an attempt at all of that.
// An owner must not be able to pile up such a backlog. So after patientAttempts the inputs are applied at once, as
// far as time allows, and after lastAttempts the call runs in any case.
const (
	patientAttempts = 4
	lastAttempts    = 24
)

// parkedCall is the withheld redirect of a call that waits for inputs.
type parkedCall struct {
	entity *entity.Entity
	// input is the number of the last input that came before the call.
	input, sender uint64
	reply         *nodepb.Envelope
	outcome       *nodepb.Outcome
}

func waitingInputs(e *entity.Entity) (first, last uint64) {
	for _, inputs := range e.Extra().Logic.GetInputs() {
		if waiting := inputs.GetWaiting(); len(waiting) > 0 {
			return waiting[0].GetNumber(), waiting[len(waiting)-1].GetNumber()
		}
	}
	return 0, 0
}

// overtakesInputs reports whether a command is an owner's call that has inputs ahead of it, and can wait for those.
func overtakesInputs(r *request, e *entity.Entity) bool {
	if r.GetBody().GetCall() == nil || e.Table.Rules.Model == nil || e.Owner != r.GetUser() || r.GetAttempt() > lastAttempts {
		return false
	}
	_, last := waitingInputs(e)
	return last != 0
}

// waitForInputs redirects such a call, even if it can apply the inputs at once: a step may send the entity away.
func (p *Processor) waitForInputs(r *request, e *entity.Entity) {
	overdue := r.GetAttempt() > patientAttempts
	p.Logic.CatchUp(e, overdue)
	if !overdue {
		_, r.behindInput = waitingInputs(e)
	}
	r.busy("the call waits for the inputs that were sent before it")
}

// parkCall withholds the redirect of waitForInputs.
func (p *Processor) parkCall(r *request, envelope *nodepb.Envelope) {
	p.parked = append(p.parked, parkedCall{p.Store.Get(r.GetBody().GetId()), r.behindInput, r.sender, grain.ReplyTo(envelope), r.outcome()})
}

// ResumeCalls lets the calls come again whose inputs have been applied, or have left with their entity.
func (p *Processor) ResumeCalls() {
	p.parked = slices.DeleteFunc(p.parked, func(call parkedCall) bool {
		if call.entity != nil && !call.entity.Gone() {
			if first, _ := waitingInputs(call.entity); first != 0 && first <= call.input {
				return false
			}
		}
		p.sendOutcomes(p.k.SendNow, call.reply, &nodepb.Outcomes{Sender: call.sender, Outcomes: []*nodepb.Outcome{call.outcome}})
		return true
	})
}
