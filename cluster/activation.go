package cluster

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

// Turn tells a grain's actor that it has signals, or mail to take. It holds until the actor returns.
type Turn struct {
	Signals []any
}

// Yield is the signal to store everything, and then to Ship or Retire.
type Yield struct{}

// Doubt is the signal that this member was out of touch, so another may have taken the grain over.
type Doubt struct{}

// Activation is a grain's place on this member. It starts with its mail held.
type Activation struct {
	Key string
	// Parcel is the state that the grain was shipped with, or nil. The actor may clear it.
	Parcel []byte
	// LastSeq is the end of the grain's journal, as far as the actor knows. Of two rival states, the later wins.
	LastSeq atomic.Uint64

	node    *Node
	pid     *actor.PID
	mailbox *mailbox
	move    move
}

func (n *Node) activate(key string, from *nodepb.Migration) *Activation {
	a := &Activation{Key: key, Parcel: from.GetGrainState(), node: n, mailbox: &mailbox{node: n, held: true}}
	a.LastSeq.Store(from.GetLastSeq())
	a.pid = n.system.Root.Spawn(actor.PropsFromProducer(
		func() actor.Actor { return n.cfg.Activate(a) },
		actor.WithDispatcher(n.crew),
		actor.WithMailbox(func() actor.Mailbox { return a.mailbox })))
	n.active[key] = a
	return a
}

// remove stops an activation, and returns the mail that it had not taken.
func (n *Node) remove(a *Activation) []*Mail {
	delete(n.active, a.Key)
	delete(n.strays, a)
	if n.moving[a] {
		delete(n.moving, a)
		n.nudge()
	}
	left := a.mailbox.close()
	n.system.Root.Stop(a.pid)
	return left
}

// Signal reaches the actor in a Turn, even while its mail is held. Signals are never dropped,
// so whoever sends them must bound them.
func (a *Activation) Signal(signal any) { a.mailbox.PostUserMessage(signal) }

// HoldMail leaves mail in the mailbox, or lets the actor take it again.
func (a *Activation) HoldMail(held bool) { a.mailbox.hold(held) }

// TakeMail yields what is in the mailbox, unless it is held. Only the actor may call it.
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
	a.node.lookup.RemovePid(protocluster.NewClusterIdentity(a.Key, grainKind), a.pid)
}

// Ship answers Yield with the grain's state, which is kept until its next owner has it.
// The mail must be held by now, and follows the state.
func (a *Activation) Ship(parcel []byte) {
	n := a.node
	n.mu.Lock()
	defer n.mu.Unlock()
	a.move.shipment = &nodepb.Migration{Grain: a.Key, LastSeq: a.LastSeq.Load(), GrainState: parcel}
	n.nudge()
}
