package chaos

import (
	"errors"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/host"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// asBadGame makes the test binary the server of a game whose rules go wrong.
const asBadGame = "CHAOS_AS_BAD_GAME"

func TestMain(m *testing.M) {
	if os.Getenv(asBadGame) != "" {
		debug.SetMaxStack(256 << 20) // A quarter of the usual, to spare the machine.
		host.Main(host.Config{World: testworld.FS(), Logic: badRules()})
	}
	if url := os.Getenv(asShop); url != "" {
		host.Main(host.Config{World: testworld.FS(), Logic: shopRules(url, os.Getenv(shopForgets) != "")})
	}
	if dir := os.Getenv(asEconomy); dir != "" {
		host.Main(host.Config{World: os.DirFS(dir), Logic: economyRules()})
	}
	if dir := os.Getenv(asHerd); dir != "" {
		host.Main(host.Config{World: os.DirFS(dir), Logic: herdRules()})
	}
	m.Run()
}

func badRules() *game.Logic {
	logic, mark := &game.Logic{}, game.NewField("mark")
	logic.Handle("Barrel", "Tap", func(_ game.Context, e game.Entity, _ game.Call) (any, error) {
		if e.Text(mark) == "blocks" {
			select {}
		}
		return nil, nil
	})
	logic.OnSpawn("Barrel", func(_ game.Context, e game.Entity) {
		if e.Text(mark) == "recurses" {
			e.After(0, "ferment", "")
		}
	})
	logic.Timer("ferment", func(game.Context, game.Entity, string) { recurse([16]int{}) })
	return logic
}

func recurse(path [16]int) int {
	if path[0] < 0 {
		return 0
	}
	path[0]++
	return recurse(path) + 1
}

func (c *cluster) startBadShard() *process {
	env := append(testcluster.Secrets(), asBadGame+"=1", "AMBIT_NATS="+c.NATS[0].URL)
	shard := testcluster.Run(c.t, env, os.Args[0], "shard")
	shard.Ready()
	return shard
}

func startBadGame(t *testing.T) (c *cluster, ops *client.Client) {
	c = &cluster{Processes: testcluster.StartProcesses(t, worldDir(t)), t: t}
	c.shards = append(c.shards, c.startBadShard())
	c.gateways = append(c.gateways, c.Gateway())
	return c, dial(t, "ops", client.Server, c.urls()...)
}

func marked(mark string, x float64) client.Spawn {
	return client.Spawn{Type: "Barrel", Map: "caves", At: client.Point{x, 10, 5}, Fields: client.Fields{"mark": mark}}
}

// goesOn wants the map to be listed whole, and a new viewer next to the first group to see that one too.
func (c *cluster) goesOn(ops *client.Client, ids ...client.ID) {
	c.t.Helper()
	listed, err := settle(c.t, ops, client.List{Map: "caves"})
	if err != nil || len(listed.Entities) != len(ids) {
		c.t.Fatalf("the list has %d entities of %d: %v", len(listed.Entities), len(ids), err)
	}
	viewer := dial(c.t, "neighbour", client.Spectator, c.urls()...)
	testcluster.Do(c.t, viewer, client.View{Map: "caves", At: client.Point{21, 10, 5}})
	for _, id := range ids {
		testcluster.Do(c.t, ops, client.Set{ID: id, Fields: client.Fields{"stock": 7}})
		testcluster.Eventually(c.t, "the neighbour sees a write", func() bool {
			e, held := viewer.Entity(id)
			return held && e.Field("stock").Int() == 7
		})
	}
}

func TestARuleThatBlocksIsNamedAndTheWorldGoesOnWithoutIt(t *testing.T) {
	t.Parallel()
	c, ops := startBadGame(t)
	shard := c.shards[0]
	bad, good := testcluster.Do(t, ops, marked("blocks", 19)).ID, testcluster.Do(t, ops, marked("", 21)).ID

	answer := make(chan error, 1)
	ops.Send(client.Call{ID: bad, Method: "Tap"}, func(_ client.Reply, err error) { answer <- err })
	shard.Await(&shard.Stderr, `rule="handler Tap" group=caves:0,0,0`)
	c.goesOn(ops, bad, good)
	if err := <-answer; !undecided(err) {
		t.Errorf("the call that blocked gave %v", err)
	}

	_, err := ops.Do(t.Context(), client.Call{ID: bad, Method: "Tap"})
	if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), "held back") {
		t.Errorf("a later call in that group gave %v", err)
	}
	testcluster.Do(t, ops, client.Call{ID: good, Method: "Tap"})
	for _, name := range []string{"blocked", "held"} {
		if got := metric(shard, "ambit_shard_logic_"+name, `rule="handler Tap"`); got != 1 {
			t.Errorf("the metric counts the rule as %s %v times", name, got)
		}
	}
}

func TestAStoredTimerThatKillsItsShardsIsHeldBack(t *testing.T) {
	t.Parallel()
	c, ops := startBadGame(t)
	good, bad := testcluster.Do(t, ops, marked("", 21)).ID, testcluster.Do(t, ops, marked("recurses", 19)).ID
	// Timers fire only where someone looks.
	dial(t, "viewer", client.Spectator, c.urls()...).Send(client.View{Map: "caves", At: client.Point{19, 10, 5}}, func(client.Reply, error) {})

	// No shard outlives another, so only the store can tell each what became of the last.
	shard := c.shards[0]
	for deaths := 0; ; deaths++ {
		died, holds := false, false
		eventually(t, "the shard dies, or holds the timer back", func() bool {
			died = strings.Contains(shard.Stderr.String(), "stack overflow")
			holds = strings.Contains(shard.Stderr.String(), "holding back a rule")
			return died || holds
		})
		if deaths > 0 && !died {
			t.Logf("the timer killed %d shards", deaths)
			break
		}
		if deaths == 2 {
			t.Fatal("the timer has killed a third shard")
		}
		shard.Wait()
		shard = c.startBadShard()
	}
	c.goesOn(ops, bad, good)
	if got := metric(shard, "ambit_shard_logic_held", `rule="timer ferment"`); got != 1 {
		t.Errorf("the metric counts the timer as held in %v groups", got)
	}
}
