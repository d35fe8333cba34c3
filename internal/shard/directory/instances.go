package directory

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// The directory keeps no list of instances. An instance exists if its map has told its partition that it has been
// opened or holds something, or if any partition has an entity there. Both are stored anyway, by every release.

const (
	// departureLasts outlasts the longest time between two of a map's questions.
	departureLasts = 2 * time.Minute
	// maxWoken bounds the idle instances that a partition loads in one sweep.
	maxWoken = 256
)

// departures says when an owned entity last left each instance, so that a visit between two questions is not missed.
type departures map[string]time.Time

// note takes the lists that an entity was in, and those that it is in now.
func (ds departures) note(now time.Time, before, after []listKey) {
	for _, key := range before {
		if key.owner != "" && strings.Contains(key.mapName, "/") && !slices.Contains(after, key) {
			ds[key.mapName] = now
		}
	}
}

// recent returns a new map, since a map never gives memory back.
func (ds departures) recent(now time.Time) departures {
	kept := departures{}
	for name, at := range ds {
		if now.Sub(at) <= departureLasts {
			kept[name] = at
		}
	}
	return kept
}

// firstListFrom returns the first list that is not empty, from a key on.
func (ls *locations) firstListFrom(from listKey) (first listKey, found bool) {
	ls.ordered.AscendGreaterOrEqual(listItem{key: unique.Make(from)}, func(item listItem) bool {
		first, found = item.key.Value(), true
		return false
	})
	return first, found
}

// justAfter returns the least text that is greater than another.
func justAfter(text string) string { return text + "\x00" }

// ownersOn returns the owners of the entities that are on a map or on their way to it. It skips from owner to owner.
func (ls *locations) ownersOn(mapName string) (owners []string) {
	for last := ""; ; {
		next, found := ls.firstListFrom(listKey{mapName: mapName, owner: justAfter(last)})
		if !found || next.mapName != mapName || next.typeName != "" {
			return owners
		}
		last, owners = next.owner, append(owners, next.owner)
	}
}

// occupancy answers for one instance, or for a page of a map's.
func (d *Directory) occupancy(ask *nodepb.InstanceQuery) *nodepb.Occupancy {
	var names []string
	if name := ask.GetInstance(); name == "" {
		names = d.instancesOf(ask)
	} else if first, _ := d.locations.firstListFrom(listKey{mapName: name}); first.mapName == name {
		names = []string{name}
	}
	result := d.newOccupancy(d.locations.departures[ask.GetInstance()])
	for _, name := range names {
		result.Instances = append(result.Instances, &nodepb.InstanceOwners{Name: name, Owners: d.locations.ownersOn(name)})
	}
	return result
}

// instancesOf returns the first names: one more than a page, to show whether there is another.
func (d *Directory) instancesOf(ask *nodepb.InstanceQuery) []string {
	prefix, names := ask.GetMap()+"/", map[string]bool{}
	for last := max(prefix, ask.GetAfter()); len(names) <= nodepb.PageSize; {
		next, _ := d.locations.firstListFrom(listKey{mapName: justAfter(last)})
		if !strings.HasPrefix(next.mapName, prefix) {
			break
		}
		last = next.mapName
		if world.MapAllowed(ask.GetClaim(), last) {
			names[last] = true
		}
	}
	for child := range d.k.Children.All() {
		name := mapOf(child.GetGrain())
		exists := child.GetOpened() || child.GetActivity() == nodepb.Activity_ACTIVITY_IDLE
		if exists && strings.HasPrefix(name, prefix) && name > ask.GetAfter() && world.MapAllowed(ask.GetClaim(), name) {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))[:min(len(names), nodepb.PageSize+1)]
}

// whoIsOnline counts a player as online from the start of the login to the end of on_disconnect.
func (d *Directory) whoIsOnline(users []string) *nodepb.Occupancy {
	var present []string
	var leftAt time.Time
	for _, user := range users {
		if d.sessions.byUser[user] != nil {
			present = append(present, user)
		} else if at := d.sessions.ended[user].at; at.After(leftAt) {
			leftAt = at
		}
	}
	result := d.newOccupancy(leftAt)
	result.Online = present
	return result
}

func (d *Directory) newOccupancy(leftAt time.Time) *nodepb.Occupancy {
	// An activation that has been replaced would not know who has come since.
	d.k.CheckFence()
	result := &nodepb.Occupancy{StartedAgo: d.k.Now.Sub(d.startedAt).Milliseconds()}
	if !leftAt.IsZero() {
		result.LeftAgo = new(d.k.Now.Sub(leftAt).Milliseconds())
	}
	return result
}

// wakeIdleInstances is for instances that were imported, or went idle before their map had drop_when_empty.
// Once loaded, such an instance stays active until it has been dropped.
func (d *Directory) wakeIdleInstances() {
	if !slices.ContainsFunc(d.k.World.Maps, func(m *world.Map) bool { return m.DropWhenEmpty > 0 }) {
		return
	}
	var names []string
	for child := range d.k.Children.All() {
		if child.GetActivity() != nodepb.Activity_ACTIVITY_IDLE {
			continue
		}
		name := mapOf(child.GetGrain())
		if settings, err := d.k.World.Map(name); err == nil && settings.DropWhenEmpty > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names[:min(len(names), maxWoken)] {
		d.k.Activate(space.MapKey(name).String())
	}
}

// mapOf returns the map of a group's key.
func mapOf(group string) string {
	name, _, _ := strings.Cut(group, ":")
	return name
}
