package command

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// A call that changes nothing stored costs no append. Its mark and its receipt go with the next append that something
// else causes, so the journal never has a later change without them. Package route says how the sender makes up for
// that, and package grain how the call's effects do.

// callHandler runs a call that has a handler, and decides whether its outcome needs storage.
func (p *Processor) callHandler(r *request, e *entity.Entity) *clientpb.Failure {
	// The receipt of a key must outlast a crash, so it is itself something stored.
	spareable := r.durable && r.GetUnstoredIn() != 0 && r.GetBody().GetKey() == ""
	if spareable && r.GetUnstoredIn() < p.k.Epoch {
		r.redirect = nodepb.Redirect_REDIRECT_NEWER_EPOCH
		return nil
	}
	due, before := p.k.SaveDue(), p.k.Changed()
	failure := p.run(r, e)
	if r.redirect != 0 {
		return failure
	}
	if failure != nil {
		p.k.RestoreDue(due)
		p.Store.StoredChanges = r.changesBefore
	}
	if spareable && r.GetUnstoredIn() == p.k.Epoch && p.k.Changed().Stored == before.Stored {
		r.durable, r.unstored = false, true
		if failure == nil {
			r.awaitedAs = p.k.AwaitHearing()
		}
	}
	return failure
}

// touchMark has the journal take an entity's mark. A call with no handler may be published again after a crash, which
// gateways detect by its number.
func (p *Processor) touchMark(r *request, e *entity.Entity) {
	if r.GetUnstoredIn() != 0 && !r.durable {
		p.Store.TouchLazily(e)
	} else {
		p.Store.TouchStored(e)
	}
}
