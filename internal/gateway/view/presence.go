package view

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// watcher is a server that hears who joins and leaves.
type watcher struct {
	session *Session
	// command is set until every partition has answered a poll later than since.
	command *clientpb.Command
	since   uint64
}

type rollPart struct {
	serial *nodepb.Serial
	online map[string]bool
	// asked and answered number polls.
	asked, answered uint64
}

// roll is who is online. The gateway polls for it while a server asks, so a lost message costs nothing.
type roll struct {
	watchers []*watcher
	parts    [space.Partitions]rollPart
	polls    uint64
	attendAt time.Time
}

func (g *Gateway) watchPresence(s *Session, command *clientpb.Command) {
	if slices.ContainsFunc(g.roll.watchers, func(w *watcher) bool { return w.session == s }) {
		s.finish(command, nil)
		return
	}
	g.roll.watchers = append(g.roll.watchers, &watcher{s, command, g.roll.polls})
	g.pollRoll()
}

func (g *Gateway) pollRoll() {
	r := &g.roll
	if len(r.watchers) == 0 {
		return
	}
	r.polls++
	for partition := range r.parts {
		part := &r.parts[partition]
		if part.asked > part.answered {
			continue
		}
		part.asked = r.polls
		query := &nodepb.Query{Kind: &nodepb.Query_Presence{Presence: &nodepb.Serial{Epoch: part.serial.GetEpoch(), Count: part.serial.GetCount()}}}
		g.router.Ask(g.now, space.PartitionKey(partition), query, func(finding *nodepb.QueryResult) {
			part.answered = part.asked
			if roll := finding.GetPresenceChanges(); roll != nil && roll.GetSerial().GetEpoch() >= part.serial.GetEpoch() {
				g.applyRoll(part, roll)
			}
			g.startWatchers(finding.GetFailure())
		})
	}
}

func (g *Gateway) applyRoll(part *rollPart, roll *nodepb.PresenceChanges) {
	if part.serial = roll.GetSerial(); part.online == nil {
		part.online = map[string]bool{}
	}
	var missing map[string]bool
	if roll.GetWhole() {
		missing = maps.Clone(part.online)
	}
	for _, change := range roll.GetChanges() {
		delete(missing, change.GetUser())
		g.setOnline(part, change.GetUser(), change.GetPhase() == nodepb.SessionPhase_SESSION_PHASE_ONLINE)
	}
	for _, user := range slices.Sorted(maps.Keys(missing)) {
		g.setOnline(part, user, false)
	}
}

func (g *Gateway) setOnline(part *rollPart, user string, online bool) {
	if part.online[user] == online {
		return
	}
	if part.online[user] = online; !online {
		delete(part.online, user)
	}
	for _, w := range g.roll.watchers {
		if w.command == nil {
			w.tell(user, online)
		}
	}
}

func (w *watcher) tell(user string, online bool) {
	event := &clientpb.Event{Kind: &clientpb.Event_Left{Left: user}}
	if online {
		event.Kind = &clientpb.Event_Joined{Joined: user}
	}
	out := w.session.outgoing()
	out.Events = append(out.Events, event)
}

func (g *Gateway) startWatchers(failure *clientpb.Failure) {
	r := &g.roll
	r.watchers = slices.DeleteFunc(r.watchers, func(w *watcher) bool {
		if w.command == nil {
			return false
		}
		if failure != nil {
			w.session.finishWith(w.command, failure)
			return true
		}
		if slices.ContainsFunc(r.parts[:], func(part rollPart) bool { return part.answered <= w.since }) {
			return false
		}
		for _, part := range r.parts {
			for _, user := range slices.Sorted(maps.Keys(part.online)) {
				w.tell(user, true)
			}
		}
		w.session.finish(w.command, nil)
		w.command = nil
		return false
	})
}
