// Package neighbours answers the queries of a group's game logic, across its borders and back in time. It mirrors the
// groups that the logic looks into, just as a gateway does for its viewers, and changes no entity.
// An answer is whole, or else there is an obstacle in its place. A group whose logic makes no query follows no other group.
package neighbours

import (
	"maps"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

// followLasts is how long a neighbour is followed after game logic last looked into it.
const followLasts = 5 * time.Second

// Watcher is a group's view of the groups around it.
type Watcher struct {
	k     *grain.Kernel
	store *entity.Store
	tiers []tier
	// following is nil while no group is followed.
	*following
	matches []spatial.Match
}

// following is all that the Watcher keeps only while rules are looking.
type following struct {
	mirror *mirror.Mirror
	onMap  *mirror.Map
	copies copies
	// followed holds the cells that have lately been looked into, and the map's own grain.
	followed          map[space.Key]*neighbour
	lookedAt, sweepAt time.Time
	coverage
	transits
}

// neighbour is a group that is followed.
type neighbour struct {
	// heardAt is when the mirror last had all of the group. missedAt is when a query first found that it had not, or zero.
	lookedAt, heardAt, missedAt time.Time
}

func New(k *grain.Kernel, store *entity.Store) *Watcher { return &Watcher{k: k, store: store} }

// GroupOf returns the group that has an entity as far as is known here, or "".
func (w *Watcher) GroupOf(id uint64) string {
	if w.store.Get(id) != nil {
		return w.k.Name
	}
	if e := w.copyOf(id); e != nil {
		return e.Home.Name
	}
	return ""
}

// SeenTransient reports whether a neighbour is known to have a transient entity with an id.
func (w *Watcher) SeenTransient(id uint64) bool {
	e := w.copyOf(id)
	return e != nil && e.Type.Transient
}

func (w *Watcher) copyOf(id uint64) *mirror.Entity {
	if w.following == nil {
		return nil
	}
	return w.mirror.Entity(id)
}

// follow starts or keeps the mirror, which learns from the map's own grain which cells are occupied.
func (w *Watcher) follow() {
	if w.following == nil {
		types := len(w.k.World.Schema.Types)
		f := &following{followed: map[space.Key]*neighbour{space.MapKey(w.k.Key.Map): {}}}
		f.copies = copies{byType: make([]typeCopies, types)}
		f.departures = make([][]*entity.Entity, types)
		f.mirror = mirror.New(w.k.World, &f.copies, w.k.Log)
		f.mirror.NearOnly, f.mirror.Selective = true, true
		f.mirror.SetTime(w.k.Now)
		w.following = f
		w.holdUsualInterests()
		f.onMap = f.mirror.Watch(w.k.Key.Map)
		w.startDepartures()
		w.send()
	}
	if !w.lookedAt.Equal(w.k.Now) {
		w.lookedAt = w.k.Now
		w.mirror.SetTime(w.k.Now)
		w.forgetCoverage()
	}
}

// want follows a cell, or goes on following it.
func (w *Watcher) want(key space.Key) *neighbour {
	n := w.followed[key]
	if n == nil {
		n = &neighbour{}
		w.followed[key] = n
		w.onMap.WantGroup(key, 1)
	}
	n.lookedAt = w.k.Now
	return n
}

// Receive takes a delta of a followed group.
func (w *Watcher) Receive(from string, delta *nodepb.Delta) {
	key, err := space.ParseKey(from)
	if w.following == nil || err != nil {
		return
	}
	isPage := delta.GetKind() == nodepb.DeltaKind_DELTA_KIND_SNAPSHOT
	if isPage && w.copies.history != nil && !delta.GetWithPaths() {
		// The page was asked for before the first query into the past, and has been asked for again since.
		return
	}
	if key == w.k.Key {
		delta = onlyOccupancy(delta)
	}
	w.mirror.SetTime(w.k.Now)
	w.forgetCoverage()
	w.copies.tick = 0
	if isPage {
		for _, path := range delta.GetPaths() {
			w.store.History.Merge(path)
		}
	} else {
		// A tick's delta is dated in whole microseconds, which may be just before the tick's start.
		w.copies.tick = w.k.World.TickAt(time.UnixMicro(delta.GetTime() + 1))
	}
	w.mirror.Receive(from, delta)
	w.dropStaleCopies()

	epoch, live := w.onMap.Live(key)
	if epoch != delta.GetEpoch() {
		// The mirror has not taken the delta, which may be from an activation that has been replaced.
		return
	}
	w.noteArrivals(key, delta)
	if n := w.followed[key]; n != nil && live {
		n.heardAt, n.missedAt = w.k.Now, time.Time{}
	}
	if live && key.Kind == space.MapGrain {
		w.wantAwaited()
	}
}

// onlyOccupancy strips a delta of its entities. A map's grain follows its own feed, to learn which cells are occupied.
func onlyOccupancy(d *nodepb.Delta) *nodepb.Delta {
	return &nodepb.Delta{
		Kind: d.GetKind(), Epoch: d.GetEpoch(), Seq: d.GetSeq(), Probe: d.GetProbe(), PageNumber: d.GetPageNumber(),
		Occupied: d.GetOccupied(), Vacated: d.GetVacated(), Selection: d.GetSelection(), SelectionVersion: d.GetSelectionVersion(),
	}
}

// Advance stops following what is no longer looked into, sends the mirror's questions, and returns when to call it next.
func (w *Watcher) Advance() time.Time {
	now := w.k.Now
	if w.following == nil || now.Sub(w.lookedAt) > followLasts {
		w.following, w.store.OnRemove = nil, nil
		return time.Time{}
	}
	w.mirror.SetTime(now)
	if !now.Before(w.sweepAt) {
		w.sweepAt = now.Add(time.Second)
		maps.DeleteFunc(w.followed, func(key space.Key, n *neighbour) bool {
			idle := key.Kind == space.CellGrain && now.Sub(n.lookedAt) > followLasts
			if idle {
				w.onMap.WantGroup(key, -1)
			}
			return idle
		})
		w.sweepArrivals()
	}
	w.sweepDepartures()
	wakeAt := w.mirror.Advance()
	w.send()
	return wakeAt
}

func (w *Watcher) send() {
	for _, envelope := range w.mirror.Send {
		follow := envelope.GetFollow()
		follow.WithPaths = w.copies.history != nil
		// An activation that has been replaced still answers, and a new follower has no later epoch to tell it by.
		follow.FenceCheck = follow.GetFenceCheck() || follow.GetEpoch() == 0
		w.k.SendNow(envelope)
	}
	w.mirror.Send, w.mirror.Subscriptions = nil, nil
}

// ClockStepped forgets the paths, whose times are from the old clock.
func (w *Watcher) ClockStepped() { w.store.History.ClockStepped() }
