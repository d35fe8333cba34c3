package cluster

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

// Work tells a grain's actor that it has signals, or mail to take. It holds until the actor returns.
type Work struct {
	Signals []any
}

// Migrate is the signal to store everything, and then to call Offer or Retire.
type Migrate struct{}

// CheckFence is the signal that this member may have been taken for dead, and the grain taken over.
type CheckFence struct{}

// Activation is a grain's place on this member. It starts with its mail paused.
type Activation struct {
	Key string
	// GrainState is what the grain migrated here with, or nil. The actor may clear it.
	GrainState []byte
	// LastSeq is the end of the grain's journal, as far as the actor knows. Of two rival states, the later wins.
	LastSeq atomic.Uint64

	node    *Node
	pid     *actor.PID
	mailbox *mailbox
}

func (n *Node) startActor(from *nodepb.Migration) {
	a := &Activation{Key: from.Grain, GrainState: from.GrainState, node: n, mailbox: &mailbox{node: n, paused: true}}
	a.LastSeq.Store(from.LastSeq)
	a.pid = n.system.Root.Spawn(actor.PropsFromProducer(
		func() actor.Actor { return n.cfg.Activate(a) },
		actor.WithDispatcher(n.workers),
		actor.WithMailbox(func() actor.Mailbox { return a.mailbox })))
	n.lookup.active[a.Key] = a
}

// stopActor returns the mail that the actor had not taken.
func (n *Node) stopActor(key string) []*Mail {
	a := n.lookup.active[key]
	delete(n.lookup.active, key)
	untaken := a.mailbox.close()
	n.system.Root.Stop(a.pid)
	return untaken
}

// Signal reaches the actor in a Work, even while its mail is paused. Signals are never dropped,
// so whoever sends them must bound them.
func (a *Activation) Signal(signal any) { a.mailbox.PostUserMessage(signal) }

// PauseMail leaves mail in the mailbox, or lets the actor take it again.
func (a *Activation) PauseMail(paused bool) { a.mailbox.pause(paused) }

// TakeMail yields what is in the mailbox, unless it is paused. Only the actor may call it.
func (a *Activation) TakeMail(now time.Time) iter.Seq[*Mail] {
	return func(yield func(*Mail) bool) {
		taken := a.mailbox.take()
		defer clear(taken)
		for _, mail := range taken {
			if now.Sub(mail.arrived) > relay.Stale {
				a.node.cfg.Dropped("late")
			} else if !yield(mail) {
				return
			}
		}
	}
}

// Retire ends the activation. Mail that it has not taken goes to the grain's next one.
func (a *Activation) Retire() {
	a.unlessStopped(func() { a.node.placement.Retire(a.Key) })
}

// Offer answers Migrate with the grain's state, which is kept until its next owner has it.
// The mail must be paused by now, and follows the state.
func (a *Activation) Offer(grainState []byte) {
	offer := &nodepb.Migration{Grain: a.Key, LastSeq: a.LastSeq.Load(), GrainState: grainState}
	a.unlessStopped(func() { a.node.placement.Offer(offer) })
}

// unlessStopped keeps an activation that was stopped from speaking for its successor, which has the same key.
func (a *Activation) unlessStopped(event func()) {
	a.node.update(func(time.Time) {
		if a.node.lookup.active[a.Key] == a {
			event()
		}
	})
}
