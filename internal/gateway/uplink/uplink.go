// Package uplink is a gateway's way to the rest of its cluster: the router that takes commands and queries to
// grains, the mirror of the groups that it follows, and the mail that waits to be sent. It knows nothing of clients.
package uplink

import (
	"log/slog"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Effects is what the shell must do, in this order, before it next calls the gateway.
type Effects struct {
	Unsubscribe, Subscribe []mirror.Topic
	Send                   []*nodepb.Envelope
	// WakeAt is when to call Flush if nothing happens sooner.
	WakeAt time.Time
}

// Uplink is shared by the parts of one gateway.
type Uplink struct {
	// Name is the gateway's.
	Name string
	// Now is the time of the shell's present call. The parts read it here, since much of their work is done in
	// callbacks that run when an answer comes.
	Now      time.Time
	Timeline Timeline
	Router   *route.Router
	Mirror   *mirror.Mirror

	reachable      bool
	reachChangedAt time.Time
	outbox         []*nodepb.Envelope
}

// New returns an uplink that cannot yet reach the cluster. The sender is a random number that names its commands.
func New(w *world.World, name string, sender uint64, listener mirror.Listener, log *slog.Logger) *Uplink {
	u := &Uplink{Name: name, Mirror: mirror.New(w, listener, log)}
	// Without such entities a gateway wants all of a map's feed, which NATS then copies for it.
	u.Mirror.Selective = w.Schema.HasOwnerRelevancy()
	u.Router = route.New(route.Config{Sender: sender, Timeout: w.Limits.CommandTimeout, Hint: u.groupOf, Supersedes: u.supersedes})
	u.Router.SetReachable(false)
	return u
}

func (u *Uplink) groupOf(id uint64) string {
	if e := u.Mirror.Entity(id); e != nil {
		return e.Home.Name
	}
	return ""
}

// SetTime must be called before anything else that happens at a new time.
func (u *Uplink) SetTime(now time.Time) {
	u.Now = now
	u.Mirror.SetTime(now)
}

// WorldTime returns the time by which ticks are counted.
func (u *Uplink) WorldTime() time.Time { return u.Timeline.Read(u.Now) }

// SetReachable says whether mail can leave.
func (u *Uplink) SetReachable(reachable bool) {
	if reachable == u.reachable {
		return
	}
	u.reachable, u.reachChangedAt = reachable, u.Now
	u.Router.SetReachable(reachable)
	if reachable {
		u.Mirror.PollSoon()
	}
}

// Reachable reports whether mail can leave.
func (u *Uplink) Reachable() bool { return u.reachable }

// ReachAge returns how long ago Reachable last changed.
func (u *Uplink) ReachAge() time.Duration { return u.Now.Sub(u.reachChangedAt) }

// Ask puts a query to a grain. Done gets the result, which is a failure if no answer comes in time.
func (u *Uplink) Ask(to space.Key, query *nodepb.Query, done func(*nodepb.QueryResult)) {
	u.Router.Ask(u.Now, to, query, done)
}

// Tell is Ask for a query whose result is of no use.
func (u *Uplink) Tell(to space.Key, query *nodepb.Query) {
	u.Ask(to, query, func(*nodepb.QueryResult) {})
}

// Post sends an envelope once. It is lost if the cluster is out of reach.
func (u *Uplink) Post(envelope *nodepb.Envelope) { u.outbox = append(u.outbox, envelope) }

// HearUser starts or ends the subscription to the mail for a user.
func (u *Uplink) HearUser(user string, on bool) {
	topic := mirror.Topic{Route: nodepb.Route_ROUTE_USER, Name: user}
	u.Mirror.Subscriptions = append(u.Mirror.Subscriptions, mirror.Subscription{Topic: topic, On: on})
}

// Flush returns all that waits to be sent. Commands and queries whose time is up fail here.
func (u *Uplink) Flush() Effects {
	routed, wakeAt := u.Router.Flush(u.Now)
	effects := Effects{WakeAt: wakeAt}
	effects.Unsubscribe, effects.Subscribe = netChanges(u.Mirror.Subscriptions)
	if len(routed)+len(u.Mirror.Send)+len(u.outbox) > 0 && u.reachable {
		effects.Send = slices.Concat(u.outbox, u.Mirror.Send, routed)
	}
	for _, envelope := range effects.Send {
		envelope.From, envelope.FromGateway = u.Name, true
	}
	u.Mirror.Subscriptions, u.Mirror.Send = nil, nil
	u.outbox = nil
	return effects
}

// netChanges drops the changes that undo each other. Those to one topic always alternate.
func netChanges(changes []mirror.Subscription) (unsubscribe, subscribe []mirror.Topic) {
	if len(changes) == 0 {
		return nil, nil
	}
	counts := map[mirror.Topic]int{}
	for _, change := range changes {
		counts[change.Topic]++
	}
	for _, change := range changes {
		if odd := counts[change.Topic]%2 == 1; odd && change.On {
			subscribe = append(subscribe, change.Topic)
		} else if odd {
			unsubscribe = append(unsubscribe, change.Topic)
		}
		delete(counts, change.Topic)
	}
	return unsubscribe, subscribe
}
