package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// shootingRange is the workload of what is not stored: calls to a gun that mostly change nothing stored, and darts
// that cross borders. A transient entity is in no journal, so the workload watches the rules that run for it.
type shootingRange struct {
	unchecked
	*history
	gun, burr uint64
	// dropping is set for the histories that also have darts fly in an instance.
	dropping bool
	shots    []*shotCall
	// count is the highest that the gun's count is known to have been.
	count int64
	// flyers holds each dart, flash and flare that has been spawned, even by a rule that was undone.
	flyers map[uint64]*flyer
	// darts holds those that a client has been told of, and kept those of them that a spawn's reply named.
	darts, kept []uint64
	// inDungeon holds the darts that were spawned in an instance, and dropped those that came before an acknowledged drop.
	inDungeon, dropped []uint64
}

type shotCall struct {
	attempt
	heardOn []connection
	// dart is the one that clients have seen it fire.
	dart uint64
}

type flyer struct {
	bornAt time.Duration
	// flights is how many it had left when it last flew.
	flights   int64
	destroyed bool
}

// lateBy is how much messages that seem to come from a slow clock may add to a lifetime.
const lateBy = 10 * time.Second

func startRange(h *history) workload {
	r := &shootingRange{history: h, flyers: map[uint64]*flyer{}, dropping: h.chance(0.3)}
	h.world.Logic = tampered(*h.world.Logic, r.watchRules)
	h.spawnOnce("Gun", "", func(id uint64) { r.gun = id })
	h.spawnOnce("Crate", "", func(id uint64) { r.burr = id })
	h.watch(yard)
	h.eachServer(r.command)
	if h.chance(0.4) {
		// What is not stored is at risk when a reply or an acknowledgement is lost just before a crash.
		at := h.between(300*time.Millisecond, 500*time.Millisecond)
		h.After(at-h.between(0, 250*time.Millisecond), h.lose)
		h.After(at, h.crashShard)
	}
	return r
}

func (r *shootingRange) watchRules(rules *logic.TypeRules) {
	if len(rules.Destroyed) == 0 {
		return
	}
	after := func(list []logic.Rule, watch func(logic.Entity)) []logic.Rule {
		watched := list[0]
		watched.Run = func(s logic.Scope, e logic.Entity) {
			watch(e)
			list[0].Run(s, e)
		}
		return []logic.Rule{watched}
	}
	rules.Spawned = after(rules.Spawned, func(e logic.Entity) { r.flyers[e.ID()] = &flyer{bornAt: r.elapsed(), flights: 1 << 30} })
	rules.Destroyed = after(rules.Destroyed, r.destroyed)
	if len(rules.Systems) > 0 {
		rules.Systems = after(rules.Systems, r.flies)
	}
}

// flies checks a run of an entity's system. A transient entity is in one activation at most, even a replaced one.
func (r *shootingRange) flies(e logic.Entity) {
	f, typ := r.flyers[e.ID()], e.Type()
	flights := e.Value(typ.Fields[0]).N
	switch age := r.elapsed() - f.bornAt; {
	case typ.Lifetime > 0 && age > typ.Lifetime+lateBy+2*r.clockSpread:
		r.fail(outlived, "the %s %x still flies after %v", typ.Name, e.ID(), age)
	case !typ.Transient:
	case f.destroyed:
		r.fail(resurrected, "the %s %x flies after its OnDestroy", typ.Name, e.ID())
	case flights > 0 && flights >= f.flights:
		r.fail(doubled, "the %s %x makes its flight %d a second time", typ.Name, e.ID(), flights)
	}
	f.flights = flights
}

func (r *shootingRange) destroyed(e logic.Entity) {
	f, typ := r.flyers[e.ID()], e.Type()
	if age := r.elapsed() - f.bornAt; age < typ.Lifetime-2*r.clockSpread-time.Millisecond {
		r.fail(outlived, "the %s %x ends after only %v", typ.Name, e.ID(), age)
	} else if f.destroyed && typ.Transient {
		r.fail(resurrected, "the %s %x is destroyed a second time", typ.Name, e.ID())
	}
	f.destroyed = true
}

func (r *shootingRange) command(w *witness) {
	if r.gun == 0 {
		return
	}
	flights := number("flights", 1+r.IntN(4))
	switch n := r.IntN(100); {
	case n < 35 && r.dropping:
		r.playInDungeon(w, flights)
	case n < 50:
		r.fire(w, pick(r.trial, miss, miss, loose, loose, jam, live, live, recall))
	case n < 58:
		r.load(w)
	case n < 62:
		w.do(set(r.gun, &clientpb.Set{Fields: []*clientpb.Write{number("burst", 3)}}), ignore)
	case n < 68:
		w.do(move(r.gun, r.clearOfBorders()), ignore)
	case n < 80:
		// Nobody watches the cellar.
		w.do(spawn(pick(r.trial, "Flash", "Flare"), pick(r.trial, yard, cellar), r.clearOfBorders(), "", flights), ignore)
	case n < 90 || len(r.darts) == 0:
		w.do(spawn("Dart", yard, r.clearOfBorders(), "", flights), func(reply *clientpb.Reply) {
			if succeeded(reply) {
				r.noteDart(reply.GetId())
				r.kept = append(r.kept, reply.GetId())
			}
		})
	case n < 95 && r.burr != 0:
		w.do(attach(r.burr, r.lateDart()), ignore)
	default:
		w.do(destroy(r.lateDart()), ignore)
	}
}

func (r *shootingRange) playInDungeon(w *witness, flights *clientpb.Write) {
	if before := r.inDungeon; r.chance(0.3) {
		w.do(drop(instances[0]), func(reply *clientpb.Reply) {
			if succeeded(reply) {
				r.dropped = append(r.dropped, before...)
			}
		})
		return
	}
	w.do(spawn("Dart", instances[0], r.clearOfBorders(), "", flights), func(reply *clientpb.Reply) {
		if succeeded(reply) {
			r.inDungeon, r.transients.ids = append(r.inDungeon, reply.GetId()), append(r.transients.ids, reply.GetId())
		}
	})
}

// lateDart returns a dart that may well be in flight still.
func (r *shootingRange) lateDart() uint64 { return pick(r.trial, r.darts[max(0, len(r.darts)-2):]...) }

func (r *shootingRange) noteDart(id uint64) {
	if !slices.Contains(r.darts, id) {
		r.darts, r.transients.ids = append(r.darts, id), append(r.transients.ids, id)
	}
}

func (r *shootingRange) load(w *witness) {
	one := &clientpb.Edit_Add{Add: "1"}
	edits := []*clientpb.Edit{{Field: "count", Change: one}, {Field: "rounds", Change: one}}
	w.do(set(r.gun, &clientpb.Set{Edits: edits}), func(reply *clientpb.Reply) {
		if succeeded(reply) {
			r.count++
		}
	})
}

func (r *shootingRange) fire(w *witness, mode shotMode) {
	s, c, count := shot{Number: len(r.shots) + 1, Mode: mode}, &shotCall{}, r.count
	if len(r.darts) > 0 {
		s.Dart = r.lateDart()
	} else if mode == recall {
		s.Mode = miss
	}
	r.shots = append(r.shots, c)
	command := call(r.gun, "Fire", s)
	if r.chance(0.15) {
		command.Key = "shot " + strconv.Itoa(s.Number)
	}
	var first string
	r.try(w, &c.attempt, command, func(reply *clientpb.Reply) {
		switch result := reply.GetResult(); {
		case first != "" && result != first:
			r.fail(repeated, "%v was answered with %s, and then with %s", command, first, result)
		case fromJSON[shot](result).Count < count:
			r.fail(regressed, "%v was answered with %s, though the count had been %d", command, result, count)
		case s.Mode == live && r.timesLogged(s.Number) == 0:
			r.fail(unstored, "%v was acknowledged, and is not stored", command)
		}
		first = reply.GetResult()
	})
}

func (r *shootingRange) timesLogged(shotNumber int) int {
	gun := r.oracle.living[r.gun]
	field := valueOf(gun.typ.Field("log"))
	return strings.Count(string(field.AppendJSON(nil, gun.values[field.Index])), strconv.Quote(strconv.Itoa(shotNumber)))
}

func (r *shootingRange) observe(w *witness, event replica.Event) {
	switch e := event.Entity; {
	case event.Kind == replica.Called:
		c, on := r.shots[fromJSON[shot](event.Call.GetArgs()).Number-1], connection{w, w.breaks}
		if slices.Contains(c.heardOn, on) {
			r.fail(repeated, "%s heard the bang of %v twice", w.user, c.command)
		}
		c.heardOn = append(c.heardOn, on)
	case event.Kind == replica.Add && e.Type.Name == "Dart":
		r.noteDart(e.ID)
		if shotNumber := e.Values[1].N; shotNumber > 0 {
			c := r.shots[shotNumber-1]
			if c.dart != 0 && c.dart != e.ID {
				r.fail(repeated, "%v has fired both %x and %x", c.command, c.dart, e.ID)
			}
			c.dart = e.ID
		}
	}
}

func (r *shootingRange) mayEnd(ent *entity) bool {
	return ent.group.Map == instances[0] || ent.typ.Lifetime > 0 && r.flyers[ent.id].destroyed
}

func (r *shootingRange) unsettled(entities map[uint64]*entity) error {
	inBurst := map[int64]uint64{}
	for _, id := range sortedKeys(entities) {
		ent := entities[id]
		place := ent.value("shot").N
		switch {
		case ent.typ.Lifetime > 0:
			return outlived.errorf("the %s %x in %v does not end", ent.typ.Name, id, ent.group)
		case ent.value("flights").N > 0 || ent.value("burst").N > 0:
			return stuck.errorf("the %s %x in %v does not run", ent.typ.Name, id, ent.group)
		case slices.Contains(r.dropped, id):
			return survived.errorf("the dart %x is still in %v", id, ent.group)
		case place < 0 && inBurst[place] != 0:
			return premature.errorf("the darts %x and %x are both the gun's number %d", inBurst[place], id, -place)
		}
		inBurst[place] = id
	}
	if r.reactivated {
		return nil
	}
	for _, id := range r.kept {
		if entities[id] == nil && !r.flyers[id].destroyed {
			return lost.errorf("the dart %x is gone, though no shard has failed", id)
		}
	}
	return nil
}

func (r *shootingRange) finish() {
	for i, c := range r.shots {
		logged := r.timesLogged(i + 1)
		if logged > 1 {
			r.fail(repeated, "%v has used up %d rounds", c.command, logged)
		} else if c.refused && (logged > 0 || c.dart != 0 || len(c.heardOn) > 0) {
			r.fail(misreported, "%v was refused, and took effect", c.command)
		}
	}
}
