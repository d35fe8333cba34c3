// Package presence tells the servers that ask which players join and leave. While any server asks, it polls each
// partition of the directory for the changes since the last poll, so a lost message costs nothing.
// It knows nothing of entities, and of a server only how to notify it.
package presence

import (
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Listener is a server's session.
type Listener interface{ Notify(*clientpb.Event) }

type watcher struct {
	Listener
	// started is nil once it has been called, which waits until every partition has answered a poll later than since.
	started func(*clientpb.Failure)
	since   uint64
}

type partition struct {
	// serial is how far the partition's changes have been applied to online.
	serial *nodepb.Serial
	online map[string]bool
	// asked and answered are numbers of polls.
	asked, answered uint64
}

// Tracker knows who is online.
type Tracker struct {
	up         *uplink.Uplink
	watchers   []*watcher
	partitions [space.Partitions]partition
	polls      uint64
}

func New(up *uplink.Uplink) *Tracker { return &Tracker{up: up} }

// Watch tells a listener of everyone who is online, calls started, and goes on to tell of every change.
func (t *Tracker) Watch(listener Listener, started func(*clientpb.Failure)) {
	if slices.ContainsFunc(t.watchers, func(w *watcher) bool { return w.Listener == listener }) {
		started(nil)
		return
	}
	t.watchers = append(t.watchers, &watcher{listener, started, t.polls})
	t.Poll()
}

// Unwatch undoes Watch.
func (t *Tracker) Unwatch(listener Listener) {
	t.watchers = slices.DeleteFunc(t.watchers, func(w *watcher) bool { return w.Listener == listener })
}

// Poll asks each partition that has answered its last poll, if anybody watches.
func (t *Tracker) Poll() {
	if len(t.watchers) == 0 {
		return
	}
	t.polls++
	for i := range t.partitions {
		p := &t.partitions[i]
		if p.asked > p.answered {
			continue
		}
		p.asked = t.polls
		since := &nodepb.Serial{Epoch: p.serial.GetEpoch(), Count: p.serial.GetCount()}
		t.up.Ask(space.PartitionKey(i), &nodepb.Query{Kind: &nodepb.Query_Presence{Presence: since}}, func(result *nodepb.QueryResult) {
			p.answered = p.asked
			if changes := result.GetPresenceChanges(); changes != nil && changes.GetSerial().GetEpoch() >= p.serial.GetEpoch() {
				t.apply(p, changes)
			}
			t.startWatchers(result.GetFailure())
		})
	}
}

func (t *Tracker) apply(p *partition, changes *nodepb.PresenceChanges) {
	p.serial = changes.GetSerial()
	if p.online == nil {
		p.online = map[string]bool{}
	}
	var missing map[string]bool
	if changes.GetWhole() {
		missing = maps.Clone(p.online)
	}
	for _, change := range changes.GetChanges() {
		delete(missing, change.GetUser())
		t.setOnline(p, change.GetUser(), change.GetPhase() == nodepb.SessionPhase_SESSION_PHASE_ONLINE)
	}
	for _, user := range slices.Sorted(maps.Keys(missing)) {
		t.setOnline(p, user, false)
	}
}

func (t *Tracker) setOnline(p *partition, user string, online bool) {
	if p.online[user] == online {
		return
	}
	event := &clientpb.Event{}
	if online {
		p.online[user] = true
		event.Kind = &clientpb.Event_Joined{Joined: user}
	} else {
		delete(p.online, user)
		event.Kind = &clientpb.Event_Left{Left: user}
	}
	for _, w := range t.watchers {
		if w.started == nil {
			w.Notify(event)
		}
	}
}

// startWatchers follows an answer to a poll. A failure ends every watch that has not started.
func (t *Tracker) startWatchers(failure *clientpb.Failure) {
	t.watchers = slices.DeleteFunc(t.watchers, func(w *watcher) bool {
		if w.started == nil {
			return false
		}
		if failure != nil {
			w.started(failure)
			return true
		}
		if slices.ContainsFunc(t.partitions[:], func(p partition) bool { return p.answered <= w.since }) {
			return false
		}
		for _, p := range t.partitions {
			for _, user := range slices.Sorted(maps.Keys(p.online)) {
				w.Notify(&clientpb.Event{Kind: &clientpb.Event_Joined{Joined: user}})
			}
		}
		w.started(nil)
		w.started = nil
		return false
	})
}
