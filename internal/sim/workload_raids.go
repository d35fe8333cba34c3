package sim

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// The map keep has drop_when_empty and evict_to. The map dungeon has neither, and gets only drops with if_empty.
	keep, evicting, plainInstance = "keep", "keep/1", "dungeon/1"
	// lair is an instance that is in use from the start, and that nobody drops.
	lair = "keep/lair"
	// The stayer is online throughout, the leaver comes and goes, and the absentee never comes.
	stayer, leaver, absentee = "stayer", "leaver", "absentee"
)

// raids is the workload of owned entities that enter, cross and leave instances, and get locked and attached there,
// while those are dropped in every way. Its checks are in workload_raids_model.go.
type raids struct {
	unchecked
	*history
	stayer, leaver *witness
	// owned holds the acknowledged entities that have an owner, and props those that were spawned with none.
	owned, crates, notaries []uint64
	teleports               map[uint64][]*attempt
	drops                   map[string][]*attempt
	// seals holds the sealed groups, each with its rescue or nil.
	seals map[space.Key]*nodepb.Rescue
	// entered holds the instances to which an owned entity has been sent.
	entered map[string]bool
	// lairInUse is set if the lair had its viewer or its player before it could have been dropped.
	lairInUse bool
	// viewed is the instance that the first server views, if any.
	viewed string
}

func startRaids(h *history) workload {
	r := &raids{
		history: h, teleports: map[uint64][]*attempt{}, drops: map[string][]*attempt{},
		seals: map[space.Key]*nodepb.Rescue{}, entered: map[string]bool{},
	}
	h.oracle.recorded = r.recorded
	// After a drop, a map looks for entities that have come unannounced as seldom as once a minute.
	h.patience += time.Minute
	h.world.Linger = 200 * time.Millisecond
	r.stayer = h.join(stayer, clientpb.Role_ROLE_PLAYER)
	for _, owner := range []string{pick(h.trial, stayer, leaver), pick(h.trial, leaver, absentee)} {
		r.addHero(owner)
	}
	if h.chance(0.4) {
		r.useLair()
	}
	h.eachServer(r.command)
	h.every(700*time.Millisecond, r.comeOrGo)
	return r
}

// addHero makes an entity that parks, with an unowned pack attached.
func (r *raids) addHero(owner string) {
	w, at := r.servers[0], r.inYard()
	r.try(w, &attempt{}, spawn("Trader", yard, at, owner), func(hero *clientpb.Reply) {
		r.try(w, &attempt{}, spawn("Sheep", yard, [3]float64{at[0], at[1], 6}, ""), func(pack *clientpb.Reply) {
			r.try(w, &attempt{}, attach(pack.GetId(), hero.GetId()), func(*clientpb.Reply) { r.owned = append(r.owned, hero.GetId()) })
		})
	})
}

func (r *raids) useLair() {
	w, limit := r.servers[0], r.Now().Add(valueOf(r.world.Map(lair)).DropWhenEmpty)
	r.try(w, &attempt{}, spawn("Trader", lair, r.inYard(), stayer), func(*clientpb.Reply) {
		r.lairInUse = r.Now().Before(limit) && r.stayer.Replica.Welcome() != nil
	})
}

func (r *raids) comeOrGo() {
	if r.leaver != nil {
		r.leaver.Close()
		r.leaver = nil
		return
	}
	w := r.connect(leaver, clientpb.Role_ROLE_PLAYER)
	// A login may be replaced by the last one, which is no concern of this workload's.
	w.onEvent, r.leaver = func(*witness, replica.Event) {}, w
}

func (r *raids) command(w *witness) {
	instance := pick(r.trial, evicting, evicting, plainInstance)
	switch n := r.IntN(100); {
	case n < 8:
		r.drop(w)
	case n < 20:
		r.dropIfEmpty(w, instance)
	case n < 24:
		r.viewed = pick(r.trial, evicting, yard, yard)
		r.servers[0].look("", viewpoint{onMap: r.viewed, point: r.inYard()})
	case n < 45 || len(r.owned) == 0:
		r.spawnIn(w, instance)
	case n < 55:
		r.moveInYard(w, pick(r.trial, r.owned...))
	case n < 62 && len(r.crates) > 0:
		w.do(attach(pick(r.trial, r.owned...), r.crates[len(r.crates)-1]), ignore)
	case n < 75 && len(r.notaries) > 0:
		r.award(w)
	default:
		id, a, to := pick(r.trial, r.owned...), &attempt{}, pick(r.trial, instance, instance, yard)
		r.teleports[id], r.entered[to] = append(r.teleports[id], a), true
		r.issue(w, a, teleport(id, to, r.inYard()), ignore)
	}
}

func (r *raids) spawnIn(w *witness, instance string) {
	command, list := spawn("Crate", instance, r.inYard(), ""), &r.crates
	switch n := r.IntN(100); {
	case n < 25:
		command, list = spawn("Bat", instance, r.inYard(), absentee, number("flights", 2+r.IntN(8))), &r.owned
		r.entered[instance] = true
	case n < 60:
		command, list = spawn("Notary", instance, r.inYard(), ""), &r.notaries
	}
	r.try(w, &attempt{}, command, func(reply *clientpb.Reply) { *list = append(*list, reply.GetId()) })
}

// award has a transaction give a notary an owner. A drop that meets the lock must wait to see whether it does.
func (r *raids) award(w *witness) {
	notary, winner := r.notaries[len(r.notaries)-1], pick(r.trial, r.owned...)
	if ent := r.oracle.latest(notary); ent != nil {
		r.entered[ent.group.Map] = true
	}
	r.issue(w, &attempt{}, transact(own(notary, absentee), own(winner, r.oracle.latest(winner).header.GetOwner())), func(*clientpb.Reply) {
		if r.oracle.living[notary] == nil {
			r.fail(lost, "a transaction gave %x an owner, and it is gone", notary)
		}
	})
}

// settledIn returns the acknowledged entities that are in an instance, and a test of whether no teleport may have moved one since.
func (r *raids) settledIn(instance string, a *attempt) (ids []uint64, undisturbed func(uint64) bool) {
	for _, id := range sortedKeys(r.oracle.living) {
		if r.oracle.living[id].group.Map == instance && r.spawned[id] {
			ids = append(ids, id)
		}
	}
	return ids, func(id uint64) bool {
		carrier := id
		if ent := r.oracle.latest(id); ent.typ.Name == "Sheep" {
			carrier = ent.header.GetParent()
		}
		// A keyed teleport that was refused may be sent again.
		return !slices.ContainsFunc(r.teleports[carrier], func(t *attempt) bool { return !t.ok || !t.overBefore(a) })
	}
}

// drop wants all that is in the instance now to have been destroyed or evicted by the reply.
func (r *raids) drop(w *witness) {
	a := &attempt{}
	inside, undisturbed := r.settledIn(evicting, a)
	r.drops[evicting] = append(r.drops[evicting], a)
	r.issue(w, a, drop(evicting), func(*clientpb.Reply) {
		for _, id := range inside {
			if ent := r.oracle.living[id]; ent != nil && undisturbed(id) && (ent.group.Map != yard || ent.travelling && ent.source.Map != yard) {
				r.fail(survived, "the drop of %s was acknowledged, and %x is stored for %v", evicting, id, ent.group)
			}
		}
	})
}

// dropIfEmpty wants a refusal if an owned entity stays in the instance throughout, and none if no such entity ever set out.
func (r *raids) dropIfEmpty(w *witness, instance string) {
	a, command := &attempt{}, drop(instance)
	command.GetDrop().IfEmpty = true
	inside, undisturbed := r.settledIn(instance, a)
	a.heard = func(reply *clientpb.Reply) {
		if reply.GetFailure().GetCode() == clientpb.Code_CODE_CONFLICT && !r.entered[instance] {
			r.fail(unoccupied, "the drop of %s was refused, and no owned entity was ever sent there", instance)
		}
	}
	r.drops[instance] = append(r.drops[instance], a)
	r.issue(w, a, command, func(*clientpb.Reply) {
		for _, id := range inside {
			switch ent := r.oracle.living[id]; {
			case ent == nil || !undisturbed(id) || ent.group.Map != instance:
			case slices.Contains(r.owned, id):
				r.fail(unoccupied, "%s was dropped with if_empty, and the owned entity %x was in it throughout", instance, id)
			case !r.isRescued(ent):
				r.fail(survived, "the drop of %s was acknowledged, and %x is still in %v", instance, id, ent.group)
			}
		}
	})
}
