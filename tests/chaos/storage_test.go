//go:build unix

package chaos

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestDevKeepsEveryAcknowledgedWriteThroughKills(t *testing.T) {
	t.Parallel()
	world, data, listen := worldDir(t), t.TempDir(), testcluster.FreeAddresses(t, 1)[0]
	server := dev(t, world, data, listen)
	url := server.Ready()["url"]
	writers, viewer := startWriters(t, url), watch(t, "viewer", market, url)
	for range choose(2, 20) {
		server.Kill()
		server = dev(t, world, data, listen)
		server.Ready()
		writers.progress()
	}
	viewer.converges(writers.audit())
}

func TestPlacedEntitiesAndPlayersAreAsACrashLeftThem(t *testing.T) {
	t.Parallel()
	world, data, listen := worldDir(t, "linger: 1s", "linger: 4s"), t.TempDir(), testcluster.FreeAddresses(t, 1)[0]
	server := dev(t, world, data, listen)
	url := server.Ready()["url"]
	ops, ada, ben := dial(t, "ops", client.Server, url), dial(t, "ada", client.Player, url), dial(t, "ben", client.Player, url)
	sailor := client.Spawn{Type: "Sailor", Map: "caves"}
	adas, bens := testcluster.Do(t, ada, sailor).ID, testcluster.Do(t, ben, sailor).ID
	rum, tar := client.Get{Map: "coast", Name: "rum"}, client.Get{Map: "coast", Name: "tar"}
	testcluster.Do(t, ops, client.Destroy{ID: get(t, ops, rum).ID()})
	moved := client.Point{608, 503.75, 5}
	// Without a key, a move is acknowledged before it is stored.
	testcluster.Do(t, ops, client.WithKey("move", client.Set{ID: get(t, ops, tar).ID(), At: &moved}))

	server.Kill()
	ada.Close()
	ben.Close()
	// A row that is added later appears, beside those that were changed.
	file, err := os.OpenFile(filepath.Join(world, "coast.csv"), os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteString("salt,Barrel,506,506,5,1,,\n")
	must(t, err)
	must(t, file.Close())
	dev(t, world, data, listen).Ready()
	dial(t, "ben", client.Player, url)
	back := time.Now()

	listed, err := settle(t, dial(t, "newcomer", client.Server, url), client.List{Map: "coast", Type: "Barrel"})
	must(t, err)
	places := map[string]client.Point{}
	for _, barrel := range listed.Entities {
		places[barrel.Name()] = barrel.At()
	}
	if want := map[string]client.Point{"tar": moved, "salt": {506, 506, 5}}; len(listed.Entities) != 2 || !maps.Equal(places, want) {
		t.Errorf("the coast lists %d barrels, %v; want %v", len(listed.Entities), places, want)
	}
	if exists(t, ops, rum) {
		t.Error("the rum is back")
	}
	for name, at := range places {
		if got := get(t, ops, client.Get{Map: "coast", Name: name}).At(); got != at {
			t.Errorf("%s is listed at %v, and by its name is at %v", name, at, got)
		}
	}
	eventually(t, "the sailor of the player who stayed away is gone", func() bool { return !exists(t, ops, client.Get{ID: adas}) })
	measured(t, "on_disconnect after a restart, with a linger of 4 s", time.Since(back), 6*time.Second)
	testcluster.Do(t, dial(t, "ada", client.Player, url), sailor)
	if !exists(t, ops, client.Get{ID: bens}) {
		t.Error("the player who came back in time lost his sailor")
	}
}

func TestLosingOneNATSServerOfThreeLosesNothing(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t), 3, 2, 1)
	writers, viewer := startWriters(t, c.urls()...), watch(t, "viewer", market, c.urls()...)
	for i := range choose(1, 3) {
		if i > 0 {
			c.NATS[i-1].Start()
			c.awaitWhole()
			writers.progress()
		}
		c.NATS[i].Kill()
		measured(t, "writes again after kill -9 of a NATS server", writers.progress(), 10*time.Second)
	}
	viewer.undisturbed(writers.audit())
}

func TestAnEmptiedStoreIsNotServedAsAnEmptyWorld(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t, "linger: 1s", "linger: 1s\nlimits: {command_timeout: 2s}"), 1, 1, 1)
	ops := dial(t, "ops", client.Server, c.urls()...)
	reply, err := settle(t, ops, client.WithKey("barrel", client.Spawn{Type: "Barrel", Map: market}))
	must(t, err)

	c.NATS[0].Kill()
	address := strings.TrimPrefix(c.NATS[0].URL, "nats://")
	host, port, _ := strings.Cut(address, ":")
	testcluster.Run(t, nil, testcluster.NATSServer(t), "-js", "-sd", t.TempDir(), "-a", host, "-p", port)
	eventually(t, "the shard says that its store is gone", func() bool { return strings.Contains(unready(c.shards[0]), "vanished") })

	commands := []client.Command{
		client.Set{ID: reply.ID, Fields: client.Fields{"stock": 1}}, client.Spawn{Type: "Barrel", Map: "caves"}, client.Get{Map: "coast", Name: "rum"},
	}
	outcomes := make(chan error, len(commands))
	for _, command := range commands {
		ops.Send(command, func(_ client.Reply, err error) { outcomes <- err })
	}
	for range commands {
		if err := <-outcomes; !undecided(err) {
			t.Errorf("with no store, a command gave %v", err)
		}
	}
	eventually(t, "the gateway is not ready either", func() bool { return unready(c.gateways[0]) != "" })
}
