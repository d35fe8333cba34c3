package grain

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A grain runs only when something is sent to it. If a grain stores a letter and then crashes, nothing may ever be
// sent to it again, and the letter would stay in the journal. So a grain stores no letter until its parent has stored
// that the grain is active, and a parent keeps activating its active children. A cell's parent is its map, a map's
// parent is a directory partition, and the shards keep the partitions running.

const (
	// A parent activates at most maxActivated children at a time, so that a restart does not load them all at once.
	activateEvery = 2 * time.Second
	maxActivated  = 500
	// tightIdleTimeout applies while memory is tight. Followers ask every second, so a group in view stays.
	tightIdleTimeout = 2500 * time.Millisecond

	noActivity = nodepb.Activity_ACTIVITY_UNSPECIFIED
	active     = nodepb.Activity_ACTIVITY_ACTIVE
	vacant     = nodepb.Activity_ACTIVITY_VACANT
)

type child struct {
	*nodepb.Child
	heardAt time.Time
}

// Children is what a parent knows of its child grains.
type Children struct {
	// OnChange, if set, is called when a child becomes occupied or vacant.
	OnChange func(grain string, occupied bool)

	all        map[string]child
	active     map[string]bool
	activation Periodic
	// cursor is the last child that was activated.
	cursor string
}

// Occupied returns the children that may hold entities, sorted.
func (c *Children) Occupied() []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(c.all)), func(name string) bool { return !c.isOccupied(name) })
	slices.Sort(names)
	return names
}

// AnyOccupied reports whether any child may hold entities.
func (c *Children) AnyOccupied() bool {
	for _, known := range c.all {
		if known.GetActivity() != vacant {
			return true
		}
	}
	return false
}

// All yields each child's last report, in no order.
func (c *Children) All() iter.Seq[*nodepb.Child] {
	return func(yield func(*nodepb.Child) bool) {
		for _, known := range c.all {
			if !yield(known.Child) {
				return
			}
		}
	}
}

func (c *Children) isOccupied(name string) bool {
	found, known := c.all[name]
	return known && found.GetActivity() != vacant
}

// Active returns the active children, sorted.
func (c *Children) Active() []string { return slices.Sorted(maps.Keys(c.active)) }

func (c *Children) set(now time.Time, report *nodepb.Child) {
	c.all[report.GetGrain()] = child{report, now}
	if report.GetActivity() == active {
		c.active[report.GetGrain()] = true
	} else {
		delete(c.active, report.GetGrain())
	}
}

// receiveActivity takes a child's report of its activity, unless the parent has a later one.
func (k *Kernel) receiveActivity(report *nodepb.Child) {
	c, name := &k.Children, report.GetGrain()
	k.Touch()
	if !After(report.GetSerial(), c.all[name].GetSerial()) {
		return
	}
	wasOccupied := c.isOccupied(name)
	c.set(k.Now, report)
	k.Unsaved.Children = append(k.Unsaved.Children, report)
	if c.isOccupied(name) != wasOccupied && c.OnChange != nil {
		c.OnChange(name, !wasOccupied)
	}
}

// ForgetVacant forgets the children that have long been vacant, and returns how many they were.
func (c *Children) ForgetVacant(now time.Time) int {
	before := len(c.all)
	maps.DeleteFunc(c.all, func(_ string, old child) bool {
		return old.GetActivity() == vacant && now.Sub(old.heardAt) > nodepb.TombstoneLife
	})
	if len(c.all) < before {
		// A map never gives memory back.
		c.all, c.active = maps.Collect(maps.All(c.all)), maps.Collect(maps.All(c.active))
	}
	return before - len(c.all)
}

func (c *Children) snapshot(now time.Time) (reports []*nodepb.Child) {
	c.ForgetVacant(now)
	for _, known := range InKeyOrder(c.all) {
		reports = append(reports, known.Child)
	}
	return reports
}

// Activate has a grain loaded, on whichever shard it belongs.
func (k *Kernel) Activate(grain string) {
	k.SendNow(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: grain, Body: &nodepb.Envelope_Activate{Activate: true}})
}

func (k *Kernel) activateChildren() (wakeAt time.Time) {
	c := &k.Children
	if c.activation.Due(k.Now, activateEvery, len(c.active) > 0) {
		names := c.Active()
		start, _ := slices.BinarySearch(names, c.cursor)
		for i := range min(len(names), maxActivated) {
			c.cursor = names[(start+i)%len(names)]
			k.Activate(c.cursor)
		}
	}
	return c.activation.At
}

// EnsureActive reports whether the parent has stored that this grain is active, so that the grain may send letters.
// If the parent has not been told, EnsureActive tells it.
func (k *Kernel) EnsureActive() bool {
	parent, hasParent := k.Key.Parent()
	switch {
	case !hasParent:
		return true
	case k.activity != active:
		k.reportActivity(parent.String(), active)
		return false
	case k.letters.total.Urgent == 0:
		return true
	}
	to := k.letters.byName[parent.String()]
	return to == nil || !slices.ContainsFunc(to.pending, pendingLetter.reportsActive)
}

// Inactive reports whether the grain last told its parent that it had nothing to do, or has told it nothing.
func (k *Kernel) Inactive() bool { return k.activity != active }

func (k *Kernel) reportActivity(parent string, activity nodepb.Activity) {
	// A drop passes over a vacant group, so no invitation may outlast the activity.
	clear(k.guests.byName)
	k.report(parent, activity, k.opened && activity != vacant)
}

func (k *Kernel) report(parent string, activity nodepb.Activity, opened bool) {
	k.activity, k.Unsaved.Activity = activity, activity
	k.opened, k.Unsaved.Opened = opened, opened
	k.SendLetter(&nodepb.Letter{To: parent, Body: &nodepb.Letter_Activity{Activity: activity}, Opened: opened})
}

// Opened reports whether the grain is the map of an instance that has been opened, and has been neither dropped nor vacant since.
func (k *Kernel) Opened() bool { return k.opened }

// SetOpened tells the parent of a change. The grain then counts as active, once the parent has stored the news.
func (k *Kernel) SetOpened(opened bool) {
	if parent, _ := k.Key.Parent(); opened != k.opened {
		k.report(parent.String(), active, opened)
	}
}

// AssumeOpened is for a journal that has placed entities and predates the flag. The parent hears with the next report.
func (k *Kernel) AssumeOpened() { k.opened = true }

func (k *Kernel) idleTimeout() time.Duration {
	if k.Memory.Reaches(memory.Tight) {
		return min(k.World.Limits.IdleTimeout, tightIdleTimeout)
	}
	return k.World.Limits.IdleTimeout
}

// stopIfIdle stops a grain that has had nothing to do for a while. That takes two calls: the first tells the
// parent, and the second, once the parent has acknowledged, stops.
func (k *Kernel) stopIfIdle() (wakeAt time.Time) {
	parent, hasParent := k.Key.Parent()
	idleAt := k.usedAt.Add(k.idleTimeout())
	if lapsesAt := k.guests.invitedAt.Add(invitationLasts); lapsesAt.After(idleAt) {
		idleAt = lapsesAt
	}
	switch {
	case !hasParent:
		return time.Time{}
	case k.Now.Before(idleAt):
		return idleAt
	case k.letters.total.All > 0:
		return time.Time{}
	}
	activity := k.machine.Activity()
	switch {
	case activity == active || len(k.Children.active) > 0 || len(k.backlog) > 0:
		k.usedAt = k.Now
		return k.Now.Add(k.idleTimeout())
	case k.activity == active:
		k.reportActivity(parent.String(), activity)
	case !k.isVacant():
		k.phase = stopping
	case len(k.inbox.last) == 0:
		// A vacant group stays until it has forgotten its senders, so that this last record can lapse.
		k.phase = stopping
		k.Commit()
	}
	return time.Time{}
}

// isVacant reports whether the grain is a group that holds no entity, and that its parent will not activate.
func (k *Kernel) isVacant() bool {
	_, hasParent := k.Key.Parent()
	return hasParent && (k.activity == vacant || k.activity == noActivity)
}
