package simcluster_test

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// The groups of this world are 20 m wide.
const (
	rangeSettings = "name: range\ntick_rate: 20\nlinger: 1s\nmaps:\n  caves: {chunk_size: 4, group_chunks: 5}\n"
	rangeProto    = `
		syntax = "proto3";
		package range;
		import "ambit/v1/options.proto";
		import "google/protobuf/empty.proto";

		message Gun {
		  option (ambit.v1.entity) = {};
		  int32 rounds = 1;
		}
		message Bullet { option (ambit.v1.entity) = {transient: true, lifetime: "3s", keeps_running: true}; }
		message Rocket { option (ambit.v1.entity) = {lifetime: "3s", keeps_running: true}; }
		message Loot { option (ambit.v1.entity) = {lifetime: "100s", on_disconnect: ON_DISCONNECT_PARK}; }
		message Drone { option (ambit.v1.entity).keeps_running = true; }
		message Count { int32 rounds = 1; }

		service GunCalls {
		  option (ambit.v1.calls).entity = "Gun";
		  rpc Chat(Count) returns (google.protobuf.Empty) { option (ambit.v1.call).target = TARGET_VIEWERS; }
		  rpc Miss(Count) returns (Count);
		  rpc Jam(Count) returns (Count);
		  rpc Fire(Count) returns (Count);
		  rpc Recall(Count) returns (Count);
		}`
)

// shootingRange counts what its rules do, and what its journals take. Its projectiles fly east at 20 m/s.
type shootingRange struct {
	*rig
	// flights counts each entity's runs of its system, and ends holds when its OnDestroy ran.
	flights map[uint64]int
	ends    map[uint64][]time.Time
	bullets []uint64
	// appends counts by grain.
	appends map[string]int
	// tamper, if set, sees each message.
	tamper func(*nodepb.Envelope)
}

func loadRange(t *testing.T, proto string, rules *game.Logic) *world.World {
	w, err := world.Load(fstest.MapFS{"world.yaml": {Data: []byte(rangeSettings)}, "range.proto": {Data: []byte(proto)}})
	if err == nil {
		err = w.SetLogic((*logic.Declarations)(rules))
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func newRange(t *testing.T) *shootingRange {
	r := &shootingRange{flights: map[uint64]int{}, ends: map[uint64][]time.Time{}, appends: map[string]int{}}
	taps := simcluster.Taps{
		Stored: func(key string, _ nodepb.Append, _ uint64) { r.appends[key]++ },
		Deliver: func(envelope *nodepb.Envelope) {
			if r.tamper != nil {
				r.tamper(envelope)
			}
		},
	}
	r.rig = rigWith(t, simcluster.Config{Env: grain.Env{World: loadRange(t, rangeProto, r.rules())}, Taps: taps, Shards: 2})
	r.Faults = simcluster.Faults{Delay: 300 * time.Microsecond, StoreDelay: time.Millisecond}
	return r
}

func (r *shootingRange) rules() *game.Logic {
	rules, rounds := &game.Logic{}, game.NewField("rounds")
	rules.System(game.System{Name: "fly", Types: []string{"Bullet", "Rocket", "Drone"}, Run: func(_ game.Context, e game.Entity) {
		r.flights[uint64(e.ID())]++
		e.MoveTo(client.Point{e.At()[0] + 1, e.At()[1], e.At()[2]})
	}})
	for _, name := range []string{"Bullet", "Rocket", "Loot"} {
		rules.OnDestroy(name, func(_ game.Context, e game.Entity) { r.ends[uint64(e.ID())] = append(r.ends[uint64(e.ID())], r.Now()) })
	}
	rules.Handle("Gun", "Miss", func(_ game.Context, gun game.Entity, _ game.Call) (any, error) {
		return map[string]int64{"rounds": gun.Int(rounds)}, nil
	})
	rules.Handle("Gun", "Jam", func(_ game.Context, gun game.Entity, _ game.Call) (any, error) {
		gun.SetInt(rounds, -1)
		return nil, errors.New("jammed")
	})
	rules.Handle("Gun", "Fire", func(c game.Context, gun game.Entity, _ game.Call) (any, error) {
		bullet, err := c.Spawn(client.Spawn{Type: "Bullet", At: gun.At()})
		r.bullets = append(r.bullets, uint64(bullet.ID()))
		return nil, err
	})
	rules.Handle("Gun", "Recall", func(c game.Context, _ game.Entity, _ game.Call) (any, error) {
		return nil, c.Send(client.Destroy{ID: client.ID(r.bullets[len(r.bullets)-1])})
	})
	return rules
}

func callOf(id uint64, method string) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: method, Args: "{}"}}}
}

// watch has a spectator look at the caves, and returns how many entities of each type it has been shown.
func (r *shootingRange) watch(x float64) map[string]int {
	shown := map[string]int{}
	viewer := r.Connect(simcluster.ClientConfig{User: "viewer", Role: clientpb.Role_ROLE_SPECTATOR, OnEvent: func(event replica.Event) {
		if event.Kind == replica.Add {
			shown[event.Entity.Type.Name]++
		}
	}})
	viewer.Submit(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "caves", At: &clientpb.Point{X: x, Y: 5, Z: 5}}}}, nil)
	return shown
}

// gun returns a gun that is in view, once the world has come to rest.
func (r *shootingRange) gun() uint64 {
	id := r.do(spawnOf("Gun", 15)).GetId()
	r.watch(15)
	r.Run(3 * time.Second)
	clear(r.appends)
	return id
}

func (r *shootingRange) restart(outage time.Duration) {
	for _, s := range r.Shards() {
		s.Crash()
		s.DeclareDead()
	}
	r.Run(outage)
	r.AddShard()
}

func (r *shootingRange) wantNoAppends() {
	r.t.Helper()
	r.Run(5 * time.Second)
	if len(r.appends) > 0 {
		r.t.Errorf("the appends are %v, want none", r.appends)
	}
}

func TestAThousandCallsThatChangeNothingMakeNoAppend(t *testing.T) {
	for _, method := range []string{"Chat", "Miss", "Jam"} {
		t.Run(method, func(t *testing.T) {
			r := newRange(t)
			gun := r.gun()
			for range 1000 {
				if failure := r.do(callOf(gun, method)).GetFailure(); (failure != nil) != (method == "Jam") {
					t.Fatalf("the call's failure is %v", failure)
				}
				r.Run(10 * time.Millisecond)
			}
			r.wantNoAppends()
		})
	}
}

func TestTransientBulletsCostOnlyTheActivationOfTheGroupsThatTheyReach(t *testing.T) {
	for name, fire := range map[string]func(gun uint64) *clientpb.Command{
		"from a handler": func(gun uint64) *clientpb.Command { return callOf(gun, "Fire") },
		"from a server": func(uint64) *clientpb.Command {
			spawn := spawnOf("Bullet", 15)
			spawn.GetSpawn().Owner = "ada"
			return spawn
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRange(t)
			gun := r.gun()
			volley := func() {
				for range 30 {
					r.do(fire(gun))
					r.Run(100 * time.Millisecond)
				}
				r.Run(4 * time.Second)
			}
			volley()
			t.Logf("the first volley made the appends %v", r.appends)
			for key, appends := range r.appends {
				// A cell claims its journal and reports that it is active. The map stores that for each of the three.
				if appends > 2 && key != "caves:map" || appends > 3 {
					t.Errorf("%s made %d appends", key, appends)
				}
			}
			clear(r.appends)
			volley()
			r.wantNoAppends()
			if len(r.ends) != 60 {
				t.Errorf("%d of 60 bullets flew to their end", len(r.ends))
			}
			for id, flights := range r.flights {
				if flights < 55 || flights > 60 || len(r.ends[id]) != 1 {
					t.Errorf("a bullet flew for %d ticks of 60, and ended %d times", flights, len(r.ends[id]))
				}
			}
		})
	}
}

func TestCommandsToATransientEntityInAnotherGroupMakeNoAppend(t *testing.T) {
	r := newRange(t)
	gun := r.gun()
	r.do(callOf(gun, "Fire"))
	r.Run(5 * time.Second)
	clear(r.appends)
	for flown := range 20 {
		r.do(callOf(gun, "Fire"))
		r.Run(time.Duration(flown) * 50 * time.Millisecond)
		bullet, destroy := r.bullets[len(r.bullets)-1], callOf(gun, "Recall")
		if flown%2 == 1 {
			destroy = &clientpb.Command{Id: bullet, Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}}
		}
		r.do(destroy)
		r.Run(200 * time.Millisecond)
		if len(r.ends[bullet]) != 1 {
			t.Errorf("after %d ticks, the bullet was not destroyed", flown)
		}
	}
	r.wantNoAppends()
}

func TestAKeyedCallThatChangedNothingGetsItsFirstReplyAfterACrash(t *testing.T) {
	r := newRange(t)
	gun := r.gun()
	keyed := func() *clientpb.Command {
		call := callOf(gun, "Miss")
		call.Key = "once"
		return call
	}
	first := r.do(keyed()).GetResult()
	r.restart(time.Second)
	r.do(addRounds(gun))
	if again, fresh := r.do(keyed()).GetResult(), r.do(callOf(gun, "Miss")).GetResult(); again != first || !strings.Contains(fresh, "7") {
		t.Errorf("the reply was %s, and is now %s with the key and %s without", first, again, fresh)
	}
}

func TestACallWhoseReplyIsLostBeforeACrashFiresOneBullet(t *testing.T) {
	for crashAfter := time.Duration(0); crashAfter < 400*time.Millisecond; crashAfter += 40 * time.Millisecond {
		r := newRange(t)
		gun, shown := r.gun(), r.watch(15)
		r.Run(time.Second)
		r.tamper = func(envelope *nodepb.Envelope) {
			if outcomes := envelope.GetOutcomes(); outcomes != nil {
				outcomes.Outcomes, outcomes.Done = nil, nil
			}
		}
		r.reply = nil
		r.server.Submit(callOf(gun, "Fire"), nil)
		r.Run(crashAfter)
		r.tamper = nil
		r.restart(0)
		r.Run(5 * time.Second)
		if r.reply == nil || r.reply.GetFailure() != nil || shown["Bullet"] != 1 {
			t.Errorf("with a crash after %v, the reply is %v, and the viewer saw %d bullets", crashAfter, r.reply, shown["Bullet"])
		}
	}
}

func TestAReplacedShardGivesNoHandlersReplyFromWhatItLastKnew(t *testing.T) {
	r := newRange(t)
	gun := r.gun()
	r.do(callOf(gun, "Miss"))
	r.Run(2 * time.Second)
	// The server's gateway goes on with the gun's old shard, while a second gateway uses the other.
	r.AddGateway()
	for _, s := range r.Shards() {
		if _, holds := s.Grains()["caves:0,0,0"]; holds {
			s.DeclareDead(r.Gateways()[0])
		}
	}
	loaded := false
	loader := r.Connect(simcluster.ClientConfig{User: "loader", Role: clientpb.Role_ROLE_SERVER, Gateway: 1, OnEvent: func(event replica.Event) {
		loaded = loaded || event.Kind == replica.Replied && event.Reply.GetFailure() == nil
	}})
	loader.Submit(addRounds(gun), nil)
	if !r.RunUntil(time.Minute, func() bool { return loaded }) {
		t.Fatal("the new shard did not take the write")
	}
	if reply := r.do(callOf(gun, "Miss")); reply.GetFailure() == nil && !strings.Contains(reply.GetResult(), "7") {
		t.Errorf("the reply is %v, from before an acknowledged write", reply)
	}
}

func addRounds(gun uint64) *clientpb.Command {
	edit := &clientpb.Edit{Field: "rounds", Change: &clientpb.Edit_Add{Add: "7"}}
	return &clientpb.Command{Id: gun, Op: &clientpb.Command_Set{Set: &clientpb.Set{Edits: []*clientpb.Edit{edit}}}}
}
