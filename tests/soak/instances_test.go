package soak

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world"
)

const (
	raiders = 10
	// Every so many instances are left with a chest in them, whose owner is offline.
	instancesPerChest = 10
	// A journal swings by 32 KiB as it is compacted, so a store with nothing in it could not be compared to a tenth.
	townsfolk = 2000
)

// dungeonWorld keeps the townsfolk and the evicted chests out of the players' sight. The clients share the heap that is
// measured, and their buffers keep the size of the largest crowd that they have seen.
func dungeonWorld(t *testing.T) *world.World {
	var town strings.Builder
	town.WriteString("name,type,x,y,z\n")
	for i := range townsfolk {
		fmt.Fprintf(&town, "citizen%d,Monster,%d,500,0\n", i, i%100)
	}
	w, err := world.Load(fstest.MapFS{
		"world.yaml": {Data: []byte(`
name: raids
limits: {idle_timeout: 1s}
maps:
  town: {placed: town.csv, removal_delay: 0s}
  dungeon: {instanced: true, placed: dungeon.csv, drop_when_empty: 1s, evict_to: {map: town, at: [5, -500, 0]}}
`)},
		"raids.proto": {Data: []byte(`
syntax = "proto3";
package raids;
import "ambit/v1/options.proto";
message Hero { option (ambit.v1.entity).position_authority = AUTHORITY_CLIENT; }
message Monster { option (ambit.v1.entity) = {}; int32 health = 1; }
message Chest { option (ambit.v1.entity) = {}; }
`)},
		"town.csv":    {Data: []byte(town.String())},
		"dungeon.csv": {Data: []byte("name,type,x,y,z,health\nboss,Monster,50,5,0,100\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// raids is a game server, and players who go from one new instance to the next. Nobody ever gives a drop.
type raids struct {
	*cluster
	server  *client.Client
	players [raiders]*client.Client
	heroes  [raiders]client.ID
}

func newRaids(t *testing.T) *raids {
	r := &raids{cluster: startCluster(t, dungeonWorld(t))}
	r.server = testcluster.Dial(t, r.urls[0], client.Options{Token: testcluster.Token(t, "game", "server")})
	testcluster.Do(t, r.server, client.Get{Map: "town", Name: "citizen0"})
	for i := range raiders {
		user := fmt.Sprint("raider", i)
		r.heroes[i] = testcluster.Do(t, r.server, client.Spawn{Type: "Hero", Map: "town", Owner: user}).ID
		r.players[i] = testcluster.Dial(t, r.urls[i%len(r.urls)], client.Options{Token: testcluster.Token(t, user, "player")})
		testcluster.Do(t, r.players[i], client.View{Follow: r.heroes[i]})
	}
	return r
}

// do avoids testcluster's Do, whose clean-ups would be kept until the test ends.
func (r *raids) do(by *client.Client, command client.Command) (client.Reply, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), testcluster.Patience)
	defer cancel()
	reply, err := by.Do(ctx, command)
	if err != nil {
		err = fmt.Errorf("%+v: %w", command, err)
	}
	return reply, err
}

func (r *raids) must(command client.Command) client.Reply {
	reply, err := r.do(r.server, command)
	if err != nil {
		r.t.Fatal(err)
	}
	return reply
}

// raid has a player enter an instance, cross a border to the boss, and leave the boss wounded.
func (r *raids) raid(raider, number int) error {
	player, hero, instance := r.players[raider], r.heroes[raider], fmt.Sprint("dungeon/", number)
	if _, err := r.do(r.server, client.Teleport{ID: hero, Map: instance, At: client.Point{5, 5}}); err != nil {
		return err
	}
	if _, err := r.do(player, client.View{Follow: hero}); err != nil {
		return err
	}
	if err := player.WaitSynced(r.t.Context()); err != nil {
		return err
	}
	found, err := r.do(r.server, client.Get{Map: instance, Name: "boss"})
	if err != nil {
		return err
	}
	boss := found.Entities[0]
	if health := boss.Field("health").Int(); health != 100 {
		return fmt.Errorf("the boss of the new instance %s has the health %d", instance, health)
	}
	if _, err := r.do(player, client.Set{ID: hero, At: &client.Point{49, 5}}); err != nil {
		return err
	}
	commands := []client.Command{client.Set{ID: boss.ID(), Fields: client.Fields{"health": 1}}}
	if number%instancesPerChest == 0 {
		commands = append(commands, client.Spawn{Type: "Chest", Map: instance, Owner: "absent"})
	}
	for _, command := range append(commands, client.Teleport{ID: hero, Map: "town", At: client.Point{5, 5}}) {
		if _, err := r.do(r.server, command); err != nil {
			return err
		}
	}
	return nil
}

// play returns once that many instances have been played in, and have dropped themselves.
func (r *raids) play(instances int) {
	var parties errgroup.Group
	for raider := range raiders {
		parties.Go(func() (err error) {
			for number := raider; number < instances && err == nil; number += raiders {
				err = r.raid(raider, number)
			}
			return err
		})
	}
	if err := parties.Wait(); err != nil {
		r.t.Fatal(err)
	}
	r.await("every instance has dropped itself", testcluster.Patience, 250*time.Millisecond, func() bool {
		return len(r.must(client.Instances{Map: "dungeon"}).Instances) == 0
	})
	chests := r.must(client.List{Map: "town", Owner: "absent"}).Entities
	if len(chests) != instances/instancesPerChest {
		r.t.Fatalf("%d chests have been evicted to the town, want %d", len(chests), instances/instancesPerChest)
	}
	for _, chest := range chests {
		r.must(client.Destroy{ID: chest.ID()})
	}
}

func (r *raids) await(what string, limit, every time.Duration, holds func() bool) {
	pace := time.NewTicker(every)
	defer pace.Stop()
	for started := time.Now(); !holds(); <-pace.C {
		if time.Since(started) > limit {
			r.t.Fatalf("after %v it is not so that %s", limit, what)
		}
	}
}

func TestInstancesDropThemselvesAndTheirCellsLeaveTheStore(t *testing.T) {
	const instances = raiders
	r := newRaids(t)
	before := r.sample()
	r.play(instances)
	var after sample
	defer func() { t.Logf("before: %v; after: %v", before, after) }()
	// A map remembers its cells for ten minutes, and a cell the spawn of a chest for one. The long test waits those out.
	lasting := float64(instances + instances/instancesPerChest)
	r.await("the cells' journals are gone", testcluster.Patience, 500*time.Millisecond, func() bool {
		after = r.sample()
		return after[journals] <= before[journals]+lasting+markers
	})
	// The same names again, on journals that have been deleted.
	r.play(raiders)
}

// markers is how many streams may have gained the empty message that follows a deleted journal.
const markers = 8

func TestTwoThousandInstancesLeaveTheStoreAndTheMemoryAsTheyWere(t *testing.T) {
	if os.Getenv("AMBIT_LONG") == "" {
		t.Skip("set AMBIT_LONG=1, or run make soak")
	}
	const instances, tolerance = 2000, 1.1
	r := newRaids(t)
	// Whatever is set up on first use belongs to the beginning.
	r.play(raiders)
	// The town's groups leave memory, so that they do not pad the figure that is compared with.
	before := r.sample()
	for falling := true; falling; {
		<-time.After(3 * time.Second)
		next := r.sample()
		falling, before = next[goroutines] < before[goroutines], next
	}
	t.Logf("before: %v", before)
	started := time.Now()
	r.play(instances)
	t.Logf("%v, all dropped: %v", time.Since(started).Round(time.Second), r.sample())
	// Tombstones last 11 minutes.
	r.await("the store and the memory are back within a tenth", 13*time.Minute, 20*time.Second, func() bool {
		after := r.sample()
		t.Logf("%v: %v", time.Since(started).Round(time.Second), after)
		return after[heap] <= tolerance*before[heap] && after[journalBytes] <= tolerance*before[journalBytes] &&
			after[journals] <= before[journals]+markers && after[goroutines] <= tolerance*before[goroutines]
	})
	r.play(raiders)
}
