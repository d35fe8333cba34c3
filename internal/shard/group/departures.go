package group

import (
	"cmp"
	"errors"
)

// A rule may teleport an entity, or spawn one on another map, and go on using it. So the entity stays
// in the group until no rule is running, with the position that it has on the other map. Meanwhile its
// destination says which map it is really on.

// spawnHook is the name under which OnSpawn runs.
const spawnHook = "OnSpawn"

var errLooksAbroad = errors.New("a rule cannot look around on a map to which another rule has just sent its entity")

// mapOf returns the map that an entity is on. Nil gives the group's.
func (g *Group) mapOf(it *item) string {
	if it == nil {
		return g.k.Key.Map
	}
	return cmp.Or(it.peek().destination, g.k.Key.Map)
}

// abroad reports whether a rule has sent an entity to another map.
func (g *Group) abroad(it *item) bool {
	return it.peek().destination != "" && it.more.destination != g.k.Key.Map
}

// sendOff notes that a rule has put an entity, and all that hangs from it, on a map.
func (g *Group) sendOff(root *item, mapName string) {
	for _, it := range root.tree(nil) {
		it.extra().destination = mapName
		g.play.departures = append(g.play.departures, it)
	}
}

// runSpawnHooks runs OnSpawn. A hook that looks around cannot run here for an entity on another map,
// so the entity then gets all its hooks when it arrives there.
func (g *Group) runSpawnHooks(it *item) {
	hooks := it.array.rules.Spawned
	if !g.abroad(it) {
		for _, hook := range hooks {
			g.runHook(hook, it)
		}
		return
	}
	start := g.begin()
	for _, hook := range hooks {
		if g.runHook(hook, it) == lookedAbroad {
			g.rollBack(start)
			it.extra().awaitsSpawnHooks = true
			return
		}
	}
	g.commit()
}

// depart hands over what rules have sent elsewhere, before the next rule can find it here.
func (g *Group) depart() {
	for len(g.play.departures) > 0 {
		departures := g.play.departures
		g.play.departures = nil
		for _, it := range departures {
			g.departOne(it)
		}
	}
}

func (g *Group) departOne(it *item) {
	// A rule that was undone leaves its entities on the list, with no destination.
	mapName := it.peek().destination
	if mapName == "" || it.gone {
		return
	}
	it.more.destination = ""
	stays := mapName == g.k.Key.Map && !g.strayed(it)
	switch {
	case stays:
		g.resumeSpawnHooks(it)
	case it.more.parent == 0:
		// The rule that sent it has checked that the map exists.
		rules, _ := g.k.World.Map(mapName)
		g.handOver(it, rules.GroupOf(mapName, it.typ(), it.at), false)
	}
}

// resumeSpawnHooks runs OnSpawn for an entity that has had to wait for it.
func (g *Group) resumeSpawnHooks(it *item) {
	if it.peek().awaitsSpawnHooks && !it.gone {
		it.more.awaitsSpawnHooks = false
		g.runSpawnHooks(it)
	}
}

// runImportedSpawnHooks is for the entities that an export caught on their way to the group of their birth.
func (g *Group) runImportedSpawnHooks() {
	var waiting []*item
	for it := range g.items() {
		if it.peek().awaitsSpawnHooks {
			waiting = append(waiting, it)
		}
	}
	for _, it := range waiting {
		g.touchHeader(it)
		g.resumeSpawnHooks(it)
		g.depart()
	}
}
