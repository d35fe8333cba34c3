package command

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// SpawnForPromise runs a promise's spawn, which belongs in this group and has its place reserved. The outcome is a
// redirect if the spawn must begin again. The caller must call Handovers.SendDepartures, once it has ended the promise.
func (p *Processor) SpawnForPromise(command *nodepb.Command) *nodepb.Outcome {
	// It counts as a sender's spawn, and not as a rule's bullet, so that a transient entity with a name is tracked.
	command.Attempt = 1
	r := request{Command: command}
	if p.k.Sealed() || p.Registry.Revoked(command.GetReservation()) {
		r.busy("the spawn must begin again")
	} else {
		_, r.failure = p.spawn(&r, command.GetBody().GetSpawn())
	}
	return r.outcome()
}
