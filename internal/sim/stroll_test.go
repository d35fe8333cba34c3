package sim

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func TestEveryReplicaHoldsWhatTheModelSaysItShouldSee(t *testing.T) {
	forSeeds(t, 30, func(seed uint64, options Options) error {
		s := newStroll(seed, testworld.Load(), options)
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

func newStroll(seed uint64, w *world.World, options Options) *stroll {
	s := &stroll{
		patience: 8 * time.Second,
		avatars:  map[*witness]uint64{}, doomed: map[uint64]bool{}, told: map[uint64]map[string]order{}, removes: map[*witness][]uint64{},
	}
	s.trial = newTrial(seed, w, options, func(ent *entity) bool { return s.doomed[ent.id] })
	s.Faults = simcluster.Faults{Delay: 200 * time.Microsecond, Jitter: s.between(0, 20*time.Millisecond), StoreJitter: s.between(0, 10*time.Millisecond)}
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
	link := simcluster.Link{Delay: s.between(0, 40*time.Millisecond), Jitter: s.between(0, 30*time.Millisecond)}
	if role != clientpb.Role_ROLE_SERVER && s.chance(0.15) {
		link.BytesPerSecond, link.Buffer, s.patience = 2000, 100, time.Minute
	}
	w := newWitness(s.Cluster, s.verdict, simcluster.ClientConfig{User: user, Role: role, Gateway: s.IntN(2), Link: link}, s.observe)
	s.witnesses = append(s.witnesses, w)
	return w
}

func (s *stroll) observe(w *witness, event replica.Event) {
	s.checkMove(w, event)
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
			p.look("", viewpoint{follow: reply.GetId()})
		})
	}
	for _, w := range s.sightseers {
		s.moveView(w)
	}
	for range 10 + s.IntN(30) {
		s.spawnCrate()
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
		if temporary(reply) {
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

func (s *stroll) spawnCrate() {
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
		w.look(name, viewpoint{follow: id})
	} else {
		w.look(name, viewpoint{onMap: pick(s.trial, s.maps...), point: s.place()})
	}
}

func (s *stroll) anything() uint64 {
	if s.chance(0.2) {
		return s.avatars[pick(s.trial, s.players...)]
	}
	return pick(s.trial, s.things...)
}

func (s *stroll) model() *model { return &model{s.world, s.oracle.living} }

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
		ent, told := s.oracle.living[id], s.told[id]
		if (ent == nil) != (told["destroyed"].value == true) {
			return fmt.Errorf("%x is stored as %v, after %v", id, ent, told)
		} else if ent == nil {
			continue
		}
		for _, aspect := range sortedKeys(told) {
			if !holds(s.model().rules(ent.group.Map), ent, aspect, told[aspect].value, told["carried"].value == true) {
				return fmt.Errorf("%x should be stored with %s = %v", id, aspect, told[aspect].value)
			}
		}
	}
	return nil
}

func holds(rules *world.Map, ent *entity, aspect string, want any, carried bool) bool {
	switch aspect {
	case "at":
		var miss float64
		for axis, at := range want.([3]float64) {
			miss += math.Abs(gap(rules, axis, at, ent.metres()[axis]))
		}
		return carried || miss < ent.typ.Precision
	case "map":
		return carried || want == ent.group.Map
	case "owner":
		return want == ent.header.GetOwner()
	case "hidden":
		return want == ent.header.GetHidden()
	case "carried":
		return true
	default:
		return want == ent.value(aspect) || carried && aspect == "bearing"
	}
}
