package sim

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/loom"
	"github.com/ambit-net/ambit/internal/replica"
	"github.com/ambit-net/ambit/internal/schema"
	"github.com/ambit-net/ambit/internal/testworld"
)

func TestEveryReplicaHoldsWhatTheModelSaysItShouldSee(t *testing.T) {
	forSeeds(t, 40, func(seed uint64, options Options) error {
		s := newStroll(seed, options)
		return s.judge(s.play)
	})
}

// stroll is a history with no faults, in which viewers and entities wander over the test world.
type stroll struct {
	*trial
	maps []string
	// patience is how long the replicas may take to agree with a world that stands still.
	patience time.Duration

	master                         *witness
	witnesses, players, sightseers []*witness
	things                         []uint64
	avatars                        map[*witness]uint64
	doomed                         map[uint64]bool
	// told is what the acknowledged commands have made of each entity, by field or aspect.
	told map[uint64]map[string]order
	sent int
	// removes holds the removes since the world last stood still.
	removes map[*witness][]uint64
}

type order struct {
	sent  int
	value any
}

func newStroll(seed uint64, options Options) *stroll {
	s := &stroll{
		patience: 8 * time.Second,
		avatars:  map[*witness]uint64{}, doomed: map[uint64]bool{}, told: map[uint64]map[string]order{}, removes: map[*witness][]uint64{},
	}
	s.trial = newTrial(seed, testworld.Load(), options, func(f *fact) bool { return s.doomed[f.id] })
	s.Weather = loom.Weather{Delay: 200 * time.Microsecond, Jitter: s.between(0, 20*time.Millisecond), StoreJitter: s.between(0, 10*time.Millisecond)}
	s.maps = pick(s.trial, []string{"coast", "caves"}, []string{"caves", "regatta"}, []string{"regatta"}, []string{"coast", "wreck/1"}, []string{"coast"})
	for _, m := range s.world.Maps {
		m.Levels[schema.Foreground].Count, m.Levels[schema.Midground].Count = pick(s.trial, 1, 3, 64), pick(s.trial, 2, 5)
	}
	if s.chance(0.3) {
		s.world.Limits.ClientBytesPerSecond, s.patience = pick(s.trial, 200, 1000), time.Minute
	}
	return s
}

func (s *stroll) connect(user string, role clientpb.Role) *witness {
	link := loom.Link{Delay: s.between(0, 40*time.Millisecond), Jitter: s.between(0, 30*time.Millisecond)}
	if role != clientpb.Role_ROLE_SERVER && s.chance(0.15) {
		link.BytesPerSecond, link.Buffer, s.patience = 2000, 100, time.Minute
	}
	w := newWitness(s.Loom, s.verdict, loom.ClientConfig{User: user, Role: role, Gateway: s.IntN(2), Link: link}, s.hear)
	s.witnesses = append(s.witnesses, w)
	return w
}

func (s *stroll) hear(w *witness, event replica.Event) {
	switch event.Kind {
	case replica.Remove:
		s.removes[w] = append(s.removes[w], event.Entity.ID)
		if event.Destroyed && !s.doomed[event.Entity.ID] {
			s.fail(lost, "%s was told that %x was destroyed", w.user, event.Entity.ID)
		}
	case replica.Disconnected:
		s.fail(disconnected, "%s: %s", w.user, event.Text)
	default:
	}
}

func (s *stroll) play() {
	s.master = s.connect("master", clientpb.Role_ROLE_SERVER)
	s.sightseers = []*witness{s.master, s.connect("ida", clientpb.Role_ROLE_SPECTATOR), s.connect("jon", clientpb.Role_ROLE_SPECTATOR)}
	for _, user := range []string{"ann", "bob", "cyd"} {
		p := s.connect(user, clientpb.Role_ROLE_PLAYER)
		s.players = append(s.players, p)
		p.do(spawn("Sailor", pick(s.trial, s.maps...), s.place(), ""), func(reply *clientpb.Reply) {
			s.avatars[p] = reply.GetId()
			p.look("", standpoint{follow: reply.GetId()})
		})
	}
	for _, w := range s.sightseers {
		s.moveView(w)
	}
	for range 10 + s.IntN(30) {
		s.spawnThing()
	}
	s.settle()
	for range 6 {
		if !s.failed() {
			pick(s.trial, s.bustle, s.bustle, s.bustle, s.shiftThings, s.shiftViewers, s.glanceAway)()
		}
	}
}

// place favours borders and corners, on both sides of the origin.
func (s *stroll) place() (at [3]float64) {
	for axis, cells := range [3]int{3, 2, 1} {
		border := float64(s.IntN(2*cells+1)-cells) * 20
		at[axis] = border + pick(s.trial, 0, 0.05, -0.05, 0.95, -0.95, 1.05, -1.05, float64(s.IntN(400)-200)/20, float64(s.IntN(400)-200)/20)
	}
	if s.chance(0.6) {
		at[2] = 5
	}
	return at
}

func (s *stroll) near(id uint64) [3]float64 {
	at, known := s.told[id]["at"].value.([3]float64)
	if !known || s.chance(0.3) {
		return s.place()
	}
	for axis := range 2 {
		at[axis] += float64(s.IntN(81)-40) / 20
	}
	return at
}

// expect returns a callback that notes what a command has done, given as pairs of aspect and value.
// Replies may overtake each other, but commands to one entity take effect in the order sent.
func (s *stroll) expect(id uint64, pairs ...any) func(*clientpb.Reply) {
	s.sent++
	sent := s.sent
	return func(reply *clientpb.Reply) {
		id := id | reply.GetId()
		if passing(reply) {
			s.fail(unanswered, "a command to %x failed with no fault: %v", id, reply)
		}
		if s.told[id] == nil {
			s.told[id] = map[string]order{}
		}
		for pair := range slices.Chunk(pairs, 2) {
			if aspect := pair[0].(string); reply.GetFailure() == nil && sent > s.told[id][aspect].sent {
				s.told[id][aspect] = order{sent, pair[1]}
			}
		}
	}
}

func (s *stroll) spawnThing() {
	typeName := pick(s.trial, "Sailor", "Sailor", "Sailor", "Barrel", "Barrel", "Ferry", "Whale", "Buoy", "Lighthouse", "Errand")
	onMap, at, owner := pick(s.trial, s.maps...), s.place(), pick(s.trial, "", "", "", "ann", "bob")
	s.master.do(spawn(typeName, onMap, at, owner), func(reply *clientpb.Reply) {
		s.expect(0, "map", onMap, "at", at, "owner", owner)(reply)
		s.things = append(s.things, reply.GetId())
	})
}

func (s *stroll) moveView(w *witness) {
	name := ""
	if w.isServer() {
		name = pick(s.trial, "", "second")
	}
	if id := s.avatars[pick(s.trial, s.players...)]; id != 0 && w.isServer() && s.chance(0.3) {
		w.look(name, standpoint{follow: id})
	} else {
		w.look(name, standpoint{onMap: pick(s.trial, s.maps...), point: s.place()})
	}
}

func (s *stroll) anything() uint64 {
	if s.chance(0.2) {
		return s.avatars[pick(s.trial, s.players...)]
	}
	return pick(s.trial, s.things...)
}

// bustle does all manner of things at once.
func (s *stroll) bustle() {
	for range 20 + s.IntN(100) {
		s.act()
		s.run(s.between(0, pick(s.trial, time.Millisecond, 80*time.Millisecond)))
	}
	s.settle()
}

func (s *stroll) act() {
	id, thing, player := s.anything(), pick(s.trial, s.things...), pick(s.trial, s.players...)
	switch n := s.IntN(100); {
	case n < 20:
		to := s.near(thing)
		s.master.do(move(thing, to), s.expect(thing, "at", to))
	case n < 35:
		s.walk(player)
	case n < 55:
		s.write(s.master, id)
	case n < 60:
		s.write(player, s.avatars[player])
	case n < 68:
		onMap, to := pick(s.trial, s.maps...), s.place()
		s.master.do(teleport(id, onMap, to), s.expect(id, "map", onMap, "at", to))
	case n < 75:
		s.moveView(pick(s.trial, s.sightseers...))
	case n < 83:
		s.master.do(attach(id, pick(s.trial, 0, s.anything(), s.anything())), s.expect(id, "carried", true))
	case n < 88:
		hidden := s.chance(0.4)
		s.master.do(hide(id, hidden), s.expect(id, "hidden", hidden))
	case n < 93:
		owner := pick(s.trial, "", "ann", "bob", "cyd")
		s.master.do(own(thing, owner), s.expect(thing, "owner", owner))
	case n < 95:
		s.doomed[thing] = true
		s.master.do(destroy(thing), s.expect(thing, "destroyed", true))
	case n < 98:
		s.spawnThing()
	default:
		pick(s.trial, s.witnesses[1:]...).Stall(s.between(0, 3*time.Second))
	}
}

func (s *stroll) walk(player *witness) {
	e := player.Replica.Entity(s.avatars[player])
	if e == nil {
		return
	}
	to := e.Type.Metres(e.At)
	for axis := range 2 {
		to[axis] += float64(s.IntN(2001)-1000) / pick(s.trial, 100.0, 1000)
	}
	command := move(e.ID, to)
	command.Quiet = true
	// The server's teleports race with the owner's moves, so the model takes what is stored.
	s.expect(e.ID, "carried", true)(nil)
	player.do(command, nil)
}

// write sets a few of the fields that hold numbers or text, among those that the writer may.
func (s *stroll) write(w *witness, id uint64) {
	f := s.ledger.living[id]
	if f == nil {
		return
	}
	op, pairs := &clientpb.Set{}, []any{}
	for _, field := range f.typ.Fields {
		write := number(field.Name, s.IntN(pick(s.trial, 2, 360)))
		if field.HasData() {
			write = text(field.Name, strings.Repeat("tide", pick(s.trial, 0, 30))+strconv.Itoa(s.IntN(10)))
		}
		mayWrite := field.ClientWrites != w.isServer() || f.header.GetOwner() == ""
		if value, err := field.FromWrite(write); err == nil && mayWrite && s.chance(0.4) {
			op.Fields = append(op.Fields, write)
			pairs = append(pairs, field.Name, value)
		}
	}
	w.do(set(id, op), s.expect(id, pairs...))
}

func (s *stroll) model() *model { return &model{s.world, s.ledger.living} }

// settle lets the world stand still. The replicas must come to agree with the model, and then stay so.
func (s *stroll) settle() {
	agree := func() error {
		if err := s.obeyed(); err != nil {
			return err
		}
		return s.model().differences(s.witnesses)
	}
	s.await(s.patience, unanswered, func() error { return replies(s.witnesses) })
	s.run(1500 * time.Millisecond)
	s.await(s.patience, diverged, agree)
	s.run(2500 * time.Millisecond)
	s.await(s.patience/4, diverged, agree)
}

// obeyed compares what is stored with what the commands said.
func (s *stroll) obeyed() error {
	for _, id := range sortedKeys(s.told) {
		f, told := s.ledger.living[id], s.told[id]
		if (f == nil) != (told["destroyed"].value == true) {
			return fmt.Errorf("%x is stored as %v, after %v", id, f, told)
		} else if f == nil {
			continue
		}
		for _, aspect := range sortedKeys(told) {
			if !holds(f, aspect, told[aspect].value, told["carried"].value == true) {
				return fmt.Errorf("%x should be stored with %s = %v", id, aspect, told[aspect].value)
			}
		}
	}
	return nil
}

func holds(f *fact, aspect string, want any, carried bool) bool {
	switch aspect {
	case "at":
		at, got := want.([3]float64), f.metres()
		return carried || math.Abs(at[0]-got[0])+math.Abs(at[1]-got[1])+math.Abs(at[2]-got[2]) < f.typ.Precision
	case "map":
		return carried || want == f.group.Map
	case "owner":
		return want == f.header.GetOwner()
	case "hidden":
		return want == f.header.GetHidden()
	case "carried":
		return true
	default:
		return want == f.value(aspect) || carried && aspect == "bearing"
	}
}

// steadily makes a change after which no viewer may have lost what it saw both before and after.
func (s *stroll) steadily(change func()) {
	clear(s.removes)
	before := map[*witness]map[uint64]sight{}
	for _, w := range s.witnesses {
		before[w] = s.model().seen(w)
	}
	change()
	s.settle()
	for _, w := range s.witnesses {
		after := s.model().seen(w)
		for _, id := range s.removes[w] {
			if before[w][id] != unseen && after[id] != unseen {
				s.fail(flickered, "%s lost %x for a while", w.user, id)
			}
		}
	}
}

// shiftThings moves each loose thing once, except those that carry a viewer.
func (s *stroll) shiftThings() {
	s.steadily(func() {
		carriers := map[uint64]bool{}
		for _, id := range s.avatars {
			carriers[s.model().root(s.ledger.living[id]).id] = true
		}
		for _, id := range s.things {
			if f, to := s.ledger.living[id], s.near(id); f != nil && f.header.GetParent() == 0 && !carriers[id] {
				s.master.do(pick(s.trial, move(id, to), teleport(id, "", to)), s.expect(id, "at", to))
			}
		}
	})
}

// shiftViewers moves one player, on foot or by teleport, and the spectators.
func (s *stroll) shiftViewers() {
	s.steadily(func() {
		player := pick(s.trial, s.players...)
		if id, onMap, to := s.avatars[player], pick(s.trial, s.maps...), s.place(); s.chance(0.5) {
			s.master.do(teleport(id, onMap, to), s.expect(id, "map", onMap, "at", to))
		} else {
			s.walk(player)
		}
		for _, w := range s.sightseers[1:] {
			w.look("", standpoint{onMap: w.views[""].onMap, point: s.place()})
		}
	})
}

// glanceAway takes a spectator elsewhere for less than the removal delay, which must cost it nothing.
func (s *stroll) glanceAway() {
	w := pick(s.trial, s.sightseers[1:]...)
	home := w.views[""]
	if delay := s.model().rules(home.onMap).RemovalDelay; delay > 0 {
		s.steadily(func() {
			w.look("", standpoint{onMap: home.onMap, point: s.place()})
			s.run(s.between(0, delay-150*time.Millisecond))
			w.look("", home)
		})
	}
}
