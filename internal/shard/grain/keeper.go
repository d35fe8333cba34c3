package grain

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// A keeper rouses at most maxRoused wards at a time, so that a restart does not load them all at once.
	rouseEvery = 2 * time.Second
	maxRoused  = 500
	// squeezedIdleTimeout holds while memory is tight. Followers ask every second, so a group in view stays.
	squeezedIdleTimeout = 2500 * time.Millisecond
)

const (
	awake  = nodepb.Activity_ACTIVITY_ACTIVE
	vacant = nodepb.Activity_ACTIVITY_VACANT
)

type ward struct {
	*nodepb.Child
	heardAt time.Time
}

// Children is what a keeper knows of the grains in its care.
type Children struct {
	// OnChange, if set, hears when a ward becomes occupied or vacant.
	OnChange func(grain string, occupied bool)

	all     map[string]ward
	awake   map[string]bool
	changed []*nodepb.Child
	rouseAt time.Time
	// cursor is the last ward that was roused.
	cursor string
}

// Occupied returns the wards that may hold entities, sorted.
func (w *Children) Occupied() []string {
	var names []string
	for name, ward := range w.all {
		if ward.GetActivity() != vacant {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Active returns the wards that are awake, sorted.
func (w *Children) Active() []string { return slices.Sorted(maps.Keys(w.awake)) }

func (w *Children) set(now time.Time, news *nodepb.Child) {
	if w.all == nil {
		w.all, w.awake = map[string]ward{}, map[string]bool{}
	}
	w.all[news.GetGrain()] = ward{news, now}
	if news.GetActivity() == awake {
		w.awake[news.GetGrain()] = true
	} else {
		delete(w.awake, news.GetGrain())
	}
}

func (w *Children) update(now time.Time, news *nodepb.Child) {
	old, known := w.all[news.GetGrain()]
	if !After(news.GetSerial(), old.GetSerial()) {
		return
	}
	w.set(now, news)
	w.changed = append(w.changed, news)
	was, is := known && old.GetActivity() != vacant, news.GetActivity() != vacant
	if was != is && w.OnChange != nil {
		w.OnChange(news.GetGrain(), is)
	}
}

func (w *Children) apply(now time.Time, record *nodepb.Record) {
	for _, news := range record.GetChildren() {
		w.set(now, news)
	}
}

func (w *Children) collect(now time.Time, record *nodepb.Record, scope Scope) {
	record.Children, w.changed = w.changed, nil
	if scope == Changes {
		return
	}
	maps.DeleteFunc(w.all, func(_ string, ward ward) bool {
		return ward.GetActivity() == vacant && now.Sub(ward.heardAt) > nodepb.TombstoneLife
	})
	record.Children = nil
	for _, name := range slices.Sorted(maps.Keys(w.all)) {
		record.Children = append(record.Children, w.all[name].Child)
	}
}

// Activate has a grain activated, wherever it belongs.
func (k *Kernel) Activate(grain string) {
	k.SendNow(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: grain, Body: &nodepb.Envelope_Activate{Activate: true}})
}

func (k *Kernel) rouseWards() time.Time {
	w := &k.Children
	switch {
	case len(w.awake) == 0:
		w.rouseAt = time.Time{}
	case w.rouseAt.IsZero():
		w.rouseAt = k.Now.Add(rouseEvery)
	case !k.Now.Before(w.rouseAt):
		w.rouseAt = k.Now.Add(rouseEvery)
		names := w.Active()
		start, _ := slices.BinarySearch(names, w.cursor)
		for i := range min(len(names), maxRoused) {
			w.cursor = names[(start+i)%len(names)]
			k.Activate(w.cursor)
		}
	}
	return w.rouseAt
}

// EnsureActive reports whether the grain's keeper has stored that it is awake. If not, it sets about that.
// Only then may the grain post letters: after a crash, nobody else might ever wake it to send them.
func (k *Kernel) EnsureActive() bool {
	keeper, kept := k.Key.Parent()
	if !kept {
		return true
	}
	if k.standing != awake {
		k.tellKeeper(keeper.String(), awake)
		return false
	}
	if k.post.total.hurried == 0 {
		return true
	}
	to := k.post.byName[keeper.String()]
	return to == nil || !slices.ContainsFunc(to.pending, func(l pendingLetter) bool { return l.letter.GetActivity() == awake })
}

// Inactive reports whether the grain last told its keeper that it had nothing to do.
func (k *Kernel) Inactive() bool { return k.standing != awake }

func (k *Kernel) tellKeeper(keeper string, standing nodepb.Activity) {
	k.standing, k.standingChanged = standing, true
	k.SendLetter(&nodepb.Letter{To: keeper, Body: &nodepb.Letter_Activity{Activity: standing}})
}

func (k *Kernel) idleTimeout() time.Duration {
	if k.Memory.Reaches(memory.Tight) {
		return min(k.World.Limits.IdleTimeout, squeezedIdleTimeout)
	}
	return k.World.Limits.IdleTimeout
}

// considerResting stops a grain that has had nothing to do for a while, after it tells its keeper.
func (k *Kernel) considerResting() time.Time {
	keeper, kept := k.Key.Parent()
	restAt := k.usedAt.Add(k.idleTimeout())
	switch {
	case !kept:
		return time.Time{}
	case k.Now.Before(restAt):
		return restAt
	case k.post.total.all > 0:
		return time.Time{}
	}
	standing := k.body.Activity()
	switch {
	case standing == awake || len(k.Children.awake) > 0 || len(k.backlog) > 0:
		k.usedAt = k.Now
		return k.Now.Add(k.idleTimeout())
	case k.standing == awake:
		k.tellKeeper(keeper.String(), standing)
	case !k.blank():
		k.phase = stopping
	case len(k.senders.last) == 0:
		k.phase = stopping
		k.Commit()
	}
	return time.Time{}
}

// blank reports whether the grain is a group that holds no entity, and that its keeper will not wake.
func (k *Kernel) blank() bool {
	_, kept := k.Key.Parent()
	return kept && (k.standing == vacant || k.standing == nodepb.Activity_ACTIVITY_UNSPECIFIED)
}
