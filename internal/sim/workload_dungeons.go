package sim

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

var instances = []string{"dungeon/1", "dungeon/2"}

// batRules flies each bat to another group in every tick, for as many flights as it has left.
func batRules() *game.Logic {
	flights := game.NewField("flights")
	rules := &game.Logic{}
	rules.System(game.System{Name: "fly", Types: []string{"Bat"}, Run: func(_ game.Context, bat game.Entity) {
		left := bat.Int(flights)
		if left > 0 {
			bat.SetInt(flights, left-1)
			bat.MoveTo(client.Point{float64(left%4*20 - 30), 10, 5})
		}
	}})
	return rules
}

// dungeons is the workload of instances that are dropped while entities arrive, leave and cross their borders.
type dungeons struct {
	unchecked
	*history
	explorers []uint64
	// teleports holds all that were sent to each entity, and drops all that were sent to each instance.
	teleports map[uint64][]*attempt
	drops     map[string][]*attempt
}

func startDungeons(h *history) workload {
	d := &dungeons{history: h, teleports: map[uint64][]*attempt{}, drops: map[string][]*attempt{}}
	for range 3 {
		d.arrive(h.servers[0], pick(h.trial, instances...))
	}
	h.servers[0].look("", viewpoint{onMap: pick(h.trial, yard, instances[0]), point: h.inYard()})
	h.eachServer(d.command)
	return d
}

func (d *dungeons) command(w *witness) {
	instance := pick(d.trial, instances...)
	switch n := d.IntN(100); {
	case n < 10:
		d.drop(w, instance, ignore)
	case n < 35 || len(d.explorers) == 0:
		d.arrive(w, instance)
	case n < 60:
		d.moveInYard(w, pick(d.trial, d.explorers...))
	default:
		id, a := pick(d.trial, d.explorers...), &attempt{}
		d.teleports[id] = append(d.teleports[id], a)
		d.issue(w, a, teleport(id, pick(d.trial, instance, yard), d.inYard()), ignore)
	}
}

func (d *dungeons) arrive(w *witness, instance string) {
	if d.chance(0.3) {
		d.issue(w, &attempt{}, spawn("Bat", instance, d.inYard(), "", number("flights", 2+d.IntN(8))), ignore)
		return
	}
	d.try(w, &attempt{}, spawn("Crate", instance, d.inYard(), ""), func(reply *clientpb.Reply) {
		d.explorers = append(d.explorers, reply.GetId())
	})
}

// drop wants all that is in the instance now to be gone by the reply, unless a teleport may have saved it.
func (d *dungeons) drop(w *witness, instance string, dropped func(*clientpb.Reply)) {
	var inside []uint64
	for _, id := range sortedKeys(d.oracle.living) {
		if ent := d.oracle.living[id]; ent.group.Map == instance && (!ent.travelling || ent.source.Map == instance) {
			inside = append(inside, id)
		}
	}
	a := &attempt{}
	d.drops[instance] = append(d.drops[instance], a)
	d.issue(w, a, drop(instance), func(reply *clientpb.Reply) {
		for _, id := range inside {
			saved := slices.ContainsFunc(d.teleports[id], func(t *attempt) bool { return !t.overBefore(a) })
			if ent := d.oracle.living[id]; ent != nil && !saved {
				d.fail(survived, "the drop of %s was acknowledged, and %x is still in %v", instance, id, ent.group)
			}
		}
		dropped(reply)
	})
}

// mayEnd allows only for a drop that may still be under way.
func (d *dungeons) mayEnd(ent *entity) bool {
	return slices.ContainsFunc(d.drops[ent.group.Map], func(a *attempt) bool { return !a.ok && !a.refused })
}

// stored wants the boss, who is placed, to be made once in each life of an instance.
func (d *dungeons) stored() { d.checkNames() }

func (d *dungeons) unsettled(entities map[uint64]*entity) error {
	for _, id := range sortedKeys(entities) {
		if ent := entities[id]; ent.value("flights").N > 0 {
			return stuck.errorf("the bat %x in %v does not fly", id, ent.group)
		}
	}
	return nil
}

// finish wants a drop to end though entities keep arriving.
func (d *dungeons) finish() {
	w, instance := d.auditorClient(), instances[0]
	dropped := false
	var step func(left int)
	step = func(left int) {
		const gap, dropEvery = 100 * time.Millisecond, 100
		switch {
		case dropped:
			return
		case left == 0:
			d.fail(survived, "the drop of %s does not end while entities arrive", instance)
		case left%dropEvery == 0:
			d.drop(w, instance, func(*clientpb.Reply) { dropped = true })
		}
		d.arrive(w, instance)
		d.later(w, gap, func() { step(left - 1) })
	}
	step(200)
}
