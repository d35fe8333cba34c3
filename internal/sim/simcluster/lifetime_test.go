package simcluster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

const notFound = clientpb.Code_CODE_NOT_FOUND

// wantEnd wants an entity's OnDestroy to have run once, within two ticks of a time.
func (r *shootingRange) wantEnd(id uint64, at time.Time) {
	r.t.Helper()
	if ends := r.ends[id]; len(ends) != 1 || ends[0].Sub(at).Abs() > 100*time.Millisecond || r.get(id) != notFound {
		r.t.Errorf("the entity ended at %v, want once at %v", ends, at)
	}
}

func TestALifetimeEndsOnTimeWithNobodyWatching(t *testing.T) {
	stepAll := func(step time.Duration) func(*shootingRange) {
		return func(r *shootingRange) {
			for _, s := range r.Shards() {
				s.StepClock(step)
			}
		}
	}
	for name, meanwhile := range map[string]func(*shootingRange){
		"in peace":             func(*shootingRange) {},
		"a clock steps ahead":  stepAll(time.Hour),
		"a clock steps back":   stepAll(-time.Hour),
		"the clocks disagree":  func(r *shootingRange) { r.Shards()[0].StepClock(5 * time.Second) },
		"its group migrates":   func(r *shootingRange) { r.Shards()[0].Drain(); r.Shards()[1].Drain(); r.AddShard() },
		"its letters are slow": func(r *shootingRange) { r.Faults.StoreDelay = 150 * time.Millisecond },
	} {
		for _, typeName := range []string{"Bullet", "Rocket"} {
			t.Run(typeName+", "+name, func(t *testing.T) {
				r := newRange(t)
				r.do(spawnOf("Gun", 5))
				end, id := r.Now().Add(3*time.Second), r.do(spawnOf(typeName, 5)).GetId()
				r.Run(300 * time.Millisecond)
				meanwhile(r)
				r.Run(1500 * time.Millisecond)
				r.Faults.StoreDelay = time.Millisecond
				r.Run(5 * time.Second)
				r.wantEnd(id, end)
				if r.flights[id] < 20 {
					t.Errorf("it flew for only %d ticks", r.flights[id])
				}
			})
		}
	}
}

func TestALifetimeOutlastsTheIdleTimeoutParkingAndARestart(t *testing.T) {
	r := newRange(t)
	ada := r.Connect(simcluster.ClientConfig{User: "ada", Role: clientpb.Role_ROLE_PLAYER})
	spawn := spawnOf("Loot", 5)
	spawn.GetSpawn().Owner = "ada"
	id := r.do(spawn).GetId()
	end := r.Now().Add(100 * time.Second)
	r.Run(time.Second)
	ada.Close()
	r.Run(5 * time.Second)
	if got := r.do(&clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}); !got.GetEntities()[0].GetParked() {
		t.Fatalf("the loot is not parked: %v", got)
	}
	r.restart(5 * time.Second)
	r.Run(100 * time.Second)
	r.wantEnd(id, end)
}

func TestAnEntityWhoseTimeRanOutInAnOutageDoesNothingMoreAndIsShownToNobody(t *testing.T) {
	// One of these crashes comes while the rocket is in a letter.
	for crashAfter := 750 * time.Millisecond; crashAfter < 950*time.Millisecond; crashAfter += 25 * time.Millisecond {
		r := newRange(t)
		id := r.do(spawnOf("Rocket", 5)).GetId()
		r.Faults.StoreDelay = 15 * time.Millisecond
		r.Run(crashAfter)
		flights := r.flights[id]
		r.restart(4 * time.Second)
		shown := r.watch(20)
		r.Run(15 * time.Second)
		if r.flights[id] != flights || shown["Rocket"] != 0 || len(r.ends[id]) != 1 || r.get(id) != notFound {
			t.Errorf("after a crash at %v it flew %d times, was shown %d times, and ended at %v", crashAfter, r.flights[id]-flights, shown["Rocket"], r.ends[id])
		}
	}
}

func TestALifetimeThatIsAddedToATypeBeginsWhenItsGroupIsNextLoadedAndNeedsNoLogic(t *testing.T) {
	w := loadRange(t, rangeProto, nil)
	r := &shootingRange{rig: rigWith(t, simcluster.Config{Env: grain.Env{World: w}})}
	id := r.do(spawnOf("Gun", 5)).GetId()
	r.Run(3 * time.Minute)
	*w = *loadRange(t, strings.Replace(rangeProto, "entity) = {};", `entity) = {lifetime: "90s"};`, 1), nil)
	r.restart(time.Second)
	r.Run(3 * time.Minute)
	if code := r.get(id); code != 0 {
		t.Fatalf("before its group was loaded, the gun had ended: %v", code)
	}
	r.Run(80 * time.Second)
	if code := r.get(id); code != 0 {
		t.Fatalf("the gun has ended early: %v", code)
	}
	r.restart(time.Second)
	r.Run(10 * time.Second)
	if code := r.get(id); code != notFound {
		t.Errorf("after its lifetime, a get of the gun gives %v", code)
	}
}

func TestAnAwakeEntityKeepsItsGroupRunningEvenAfterARestart(t *testing.T) {
	r := newRange(t)
	id := r.do(spawnOf("Drone", 5)).GetId()
	wantFlights := func(when string, least, most int) {
		t.Helper()
		before := r.flights[id]
		r.Run(time.Second)
		if flights := r.flights[id] - before; flights < least || flights > most {
			t.Errorf("%s, the drone flew for %d ticks of a second", when, flights)
		}
	}
	sleep := func(asleep bool) {
		r.do(&clientpb.Command{Id: id, Op: &clientpb.Command_Sleep{Sleep: &clientpb.Sleep{Asleep: asleep}}})
	}
	wantFlights("at first", 18, 20)
	r.restart(time.Second)
	r.Run(10 * time.Second)
	wantFlights("after a restart", 18, 20)
	sleep(true)
	wantFlights("asleep", 0, 0)
	r.Run(3 * time.Minute)
	for name := range r.Shards()[0].Grains() {
		if !strings.HasPrefix(name, ":") {
			t.Errorf("while the drone sleeps, %s stays in memory", name)
		}
	}
	sleep(false)
	wantFlights("woken", 18, 20)
}

func TestAnEntityWhoseOnDestroyMustWaitForANeighbourDoesNothingMeanwhile(t *testing.T) {
	flights, blasts := 0, 0
	rules := &game.Logic{}
	rules.System(game.System{Name: "fly", Types: []string{"Rocket"}, Run: func(game.Context, game.Entity) { flights++ }})
	rules.OnDestroy("Rocket", func(c game.Context, e game.Entity) {
		for range c.Within("Gun", e.At(), 10) {
			blasts++
		}
	})
	r := &shootingRange{rig: rigWith(t, simcluster.Config{Env: grain.Env{World: loadRange(t, rangeProto, rules)}})}
	r.do(spawnOf("Gun", 25))
	id := r.do(spawnOf("Rocket", 19)).GetId()
	r.Faults.StoreDelay = 100 * time.Millisecond
	r.restart(4 * time.Second)
	flights = 0
	shown := r.watch(5)
	r.Run(10 * time.Second)
	if flights != 0 || shown["Rocket"] != 0 || blasts != 1 || r.get(id) != notFound {
		t.Errorf("the rocket flew %d times, was shown %d times, and hit %d guns", flights, shown["Rocket"], blasts)
	}
}
