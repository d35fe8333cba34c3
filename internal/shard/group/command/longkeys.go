package command

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// admitKeyFor refuses a command unless its key will hold for as long as its key_for says. The entity is nil for a spawn.
// A refusal leaves no receipt, so the key is free for the same command without key_for.
func (p *Processor) admitKeyFor(r *request, e *entity.Entity) *clientpb.Failure {
	body := r.GetBody()
	if body.GetKeyFor() == 0 || r.readsOnly() {
		return nil
	}
	failure := body.CheckKeyFor(r.GetRole())
	if failure == nil && body.HasLongKey() {
		failure = p.checkLongKey(r, e)
	}
	if failure != nil {
		r.receiptKey = ""
	}
	r.longKey = failure == nil && body.HasLongKey()
	return failure
}

func (p *Processor) checkLongKey(r *request, e *entity.Entity) *clientpb.Failure {
	switch {
	case p.isTransient(r, e):
		return clientpb.Failf(invalid, "nothing of a transient entity is stored, so a key could not hold for its key_for")
	case goesToServingClient(r, e):
		return clientpb.Failf(invalid, "a serving client answers this call and must honour its key itself, so the call takes no key_for")
	case p.k.Memory.Reaches(memory.Full):
		return noMemory()
	default:
		return p.Dedup.ExpectLong(r.GetBody().GetId(), p.expiryAfter(r.GetBody().KeyLifetime()))
	}
}

func goesToServingClient(r *request, e *entity.Entity) bool {
	call := r.GetBody().GetCall()
	if call == nil || r.hasHandler {
		return false
	}
	method, err := e.Type().Method(call.GetMethod())
	return err == nil && method.Target == schema.ToServer
}

// expiryAfter returns the Unix second until which a receipt must be kept, if it is to last for a lifetime from now.
func (p *Processor) expiryAfter(lifetime time.Duration) int64 {
	return p.k.Now.Add(lifetime).Unix() + 1
}
