package ambittest_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

const crawlProto = `
syntax = "proto3";
package crawl;
import "ambit/v1/options.proto";
message Hero { option (ambit.v1.entity).on_disconnect = ON_DISCONNECT_PARK; }
message Thing { option (ambit.v1.entity) = {}; }
message Quest { option (ambit.v1.entity).relevancy = RELEVANCY_OWNER; }
message Wisp { option (ambit.v1.entity).transient = true; }`

var gate = client.Point{100, 200, 0}

// crawl is a world whose dungeons drop themselves, and whose vaults and arenas do not.
type crawl struct {
	*ambittest.World
	t      *testing.T
	server *client.Client
}

func newCrawl(t *testing.T, dropWhenEmpty string, rules *game.Logic) *crawl {
	settings := `
name: crawl
linger: 1s
limits: {idle_timeout: 5s}
maps:
  town: {}
  dungeon: {instanced: true, placed: boss.csv, drop_when_empty: ` + dropWhenEmpty + `, evict_to: {map: town, at: [100, 200, 0]}}
  vault: {instanced: true, placed: boss.csv}
  arena: {instanced: true}`
	files := fstest.MapFS{
		"world.yaml": {Data: []byte(settings)}, "crawl.proto": {Data: []byte(crawlProto)}, "boss.csv": {Data: []byte("name,type,x,y,z\nboss,Thing,5,5,0\n")},
	}
	c := &crawl{World: must(ambittest.New(ambittest.Config{World: files, Logic: rules})), t: t}
	c.server = c.join("game", client.Server)
	return c
}

func (c *crawl) join(user string, role client.Role) *client.Client {
	return must(c.Connect(user, role, ambittest.Link{}))
}

func (c *crawl) do(command client.Command) client.Reply { return must(c.Do(c.server, command)) }

func (c *crawl) spawn(typeName, onMap, owner string, x float64) client.ID {
	return c.do(client.Spawn{Type: typeName, Map: onMap, Owner: owner, At: client.Point{x, 5, 0}}).ID
}

func (c *crawl) get(id client.ID) client.Record { return c.do(client.Get{ID: id}).Entities[0] }

func (c *crawl) wantGone(what string, id client.ID) {
	c.t.Helper()
	if _, err := c.Do(c.server, client.Get{ID: id}); !errors.Is(err, client.ErrNotFound) {
		c.t.Errorf("%s is not gone: %v", what, err)
	}
}

func (c *crawl) wantInstances(when, ofMap, want string) {
	c.t.Helper()
	if got := fmt.Sprint(c.do(client.Instances{Map: ofMap}).Instances); got != want {
		c.t.Fatalf("%s the instances are %s, want %s", when, got, want)
	}
}

func TestADropEvictsWhatIsOwnedWithWhatItCarriesAndDestroysTheRest(t *testing.T) {
	c := newCrawl(t, "1h", nil)
	const in = "dungeon/1"
	hero, pack, raft := c.spawn("Hero", in, "ada", 50), c.spawn("Thing", in, "", 52), c.spawn("Thing", in, "", 49)
	quest, wisp := c.spawn("Quest", in, "ada", 0), c.spawn("Wisp", in, "bob", -70)
	c.do(client.Attach{ID: pack, Parent: hero})
	c.do(client.Attach{ID: hero, Parent: raft})
	c.join("ada", client.Player).Close()
	c.Run(3 * time.Second)

	c.do(client.Drop{Map: in})
	for id, want := range map[client.ID]client.Point{hero: gate, quest: gate, wisp: gate, pack: {102, 200, 0}} {
		if e := c.get(id); e.Map() != "town" || e.At() != want {
			t.Errorf("the %s is on %s at %v, want the town at %v", e.Type(), e.Map(), e.At(), want)
		}
	}
	if e := c.get(hero); !e.Parked || e.Parent() != 0 || c.get(pack).Parent() != hero {
		t.Error("the hero must be parked still, off its raft, and carrying its pack")
	}
	c.wantGone("the raft", raft)
	c.wantInstances("after the drop", "dungeon", "[]")
	c.join("ada", client.Player)
	if c.get(hero).Parked {
		t.Error("the evicted hero does not come back with its player")
	}
}

func TestAPlayerWhoIsEvictedFollowsItsEntityOut(t *testing.T) {
	c := newCrawl(t, "1h", nil)
	hero, ada := c.spawn("Hero", "dungeon/1", "ada", 5), c.join("ada", client.Player)
	c.do(client.Spawn{Type: "Thing", Map: "town", At: gate, Name: "guard"})
	must(c.Do(ada, client.View{Follow: hero}))
	c.Run(time.Second)
	var seen []string
	ada.Listen(client.Listener{
		Add:    func(e client.Entity) { seen = append(seen, "add "+e.Name()) },
		Remove: func(e client.Entity, _ bool) { seen = append(seen, "remove "+e.Name()) },
	})
	c.do(client.Drop{Map: "dungeon/1"})
	c.Run(10 * time.Second)
	if slices.Sort(seen); !slices.Equal(seen, []string{"add guard", "remove boss"}) {
		t.Errorf("the player saw %q", seen)
	}
	c.wantInstances("after the player has been put out", "dungeon", "[]")
}

func TestAnInstanceDropsItselfOnlyAfterBeingEmptyForTheWholeTime(t *testing.T) {
	stays := map[string]func(c *crawl) (leave func()){
		"a spectator": func(c *crawl) func() {
			watcher := c.join("watcher", client.Spectator)
			must(c.Do(watcher, client.View{Map: "dungeon/1", At: client.Point{9000}}))
			return watcher.Close
		},
		"a player with no view, who is teleported out": func(c *crawl) func() {
			c.join("ada", client.Player)
			hero := c.spawn("Hero", "town", "ada", 5)
			c.do(client.Teleport{ID: hero, Map: "dungeon/1"})
			return func() { c.do(client.Teleport{ID: hero, Map: "town"}) }
		},
		"a player with no view, who goes offline": func(c *crawl) func() {
			c.spawn("Hero", "dungeon/1", "ada", 5)
			return c.join("ada", client.Player).Close
		},
	}
	for name, stay := range stays {
		// The short stay falls between two of the map's surveys.
		for _, length := range []time.Duration{time.Second, 25 * time.Second} {
			t.Run(fmt.Sprint(name, " after ", length), func(t *testing.T) {
				c := newCrawl(t, "10s", nil)
				loot := c.spawn("Thing", "dungeon/1", "", 70)
				c.Run(6 * time.Second)
				leave := stay(c)
				c.Run(length)
				leave()
				c.Run(9900 * time.Millisecond)
				c.wantInstances("just before the time is up", "dungeon", "[{dungeon/1 0}]")
				c.Run(3 * time.Second)
				c.wantInstances("just afterwards", "dungeon", "[]")
				c.wantGone("the loot", loot)
			})
		}
	}
}

func TestAnEntityThatEntersADroppedInstanceUnannouncedIsEvictedInItsTurn(t *testing.T) {
	c := newCrawl(t, "1s", nil)
	hero := c.spawn("Hero", "dungeon/1", "ada", 5)
	c.do(client.Drop{Map: "dungeon/1"})
	// A teleport does not open the instance, and the cell is still active, so the map hears nothing.
	c.do(client.Teleport{ID: hero, Map: "dungeon/1", At: client.Point{5, 5, 0}})
	c.wantInstances("after the teleport", "dungeon", "[{dungeon/1 0}]")
	c.Run(4 * time.Second)
	if e := c.get(hero); e.Map() != "town" {
		t.Errorf("the hero is still on %s", e.Map())
	}
}

func TestCrashesDoNotPutOffALongWaitForEver(t *testing.T) {
	c := newCrawl(t, "6m", nil)
	c.spawn("Thing", "dungeon/1", "", 5)
	for range 2 {
		c.Run(130 * time.Second)
		c.CrashShard(0)
	}
	c.Run(90 * time.Second)
	c.wantInstances("before the time is up", "dungeon", "[{dungeon/1 0}]")
	c.Run(50 * time.Second)
	c.wantInstances("when it is up but for what the crashes took", "dungeon", "[]")
}

func TestADropIfEmptyIsRefusedWhileAnythingThereIsOwned(t *testing.T) {
	c := newCrawl(t, "1h", nil)
	for _, in := range []string{"dungeon/1", "vault/1"} {
		hero, loot := c.spawn("Hero", in, "offline", 500), c.spawn("Thing", in, "", 5)
		first := client.WithKey("first", client.Drop{Map: in, IfEmpty: true})
		if _, err := c.Do(c.server, first); !errors.Is(err, client.ErrConflict) || c.get(hero).Map() != in || c.get(loot).Map() != in {
			t.Fatalf("the drop of %s got %v", in, err)
		}
		c.do(client.Teleport{ID: hero, Map: "town"})
		if _, err := c.Do(c.server, first); !errors.Is(err, client.ErrConflict) {
			t.Errorf("a repeat with the key got %v, and not the first reply", err)
		}
		c.do(client.Drop{Map: in, IfEmpty: true})
		c.wantGone("the loot", loot)
	}
}

func TestInstancesAreListedWithTheirPlayersUntilTheyAreDropped(t *testing.T) {
	c := newCrawl(t, "1h", nil)
	c.do(client.Drop{Map: "vault/never"})
	c.wantInstances("at first", "vault", "[]")
	c.join("ada", client.Player)
	c.join("bob", client.Player)
	for _, owner := range []string{"ada", "ada", "bob", "offline"} {
		c.spawn("Hero", "vault/full", owner, 5)
	}
	c.do(client.Teleport{ID: c.spawn("Hero", "town", "bob", 5), Map: "vault/entered"})
	c.do(client.Destroy{ID: c.do(client.Get{Map: "vault/cleared", Name: "boss"}).Entities[0].ID()})
	const all = "[{vault/cleared 0} {vault/entered 1} {vault/full 2}]"
	c.wantInstances("once they are made", "vault", all)
	c.Run(30 * time.Second)
	c.CrashShard(0)
	c.Run(5 * time.Second)
	c.wantInstances("after they have gone idle and their shard has crashed", "vault", all)
	for _, name := range []string{"vault/cleared", "vault/entered", "vault/full"} {
		c.do(client.Drop{Map: name})
	}
	c.wantInstances("after the drops", "vault", "[]")

	for command, want := range map[client.Instances]string{
		{Map: "town"}: "not instanced", {Map: "valt"}: "did you mean vault?", {Map: "vault/1"}: "write vault", {Map: "vault", After: "7"}: "after must be",
	} {
		if _, err := c.Do(c.server, command); !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v got %v, want %q", command, err, want)
		}
	}
	if _, err := c.Do(c.join("eve", client.Player), client.Instances{Map: "vault"}); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("a player got %v", err)
	}
}

func TestPagesOfInstancesHaveEachOnceInOrder(t *testing.T) {
	c := newCrawl(t, "1h", nil)
	var want, got []string
	for i := range 520 {
		want = append(want, fmt.Sprint("arena/", i))
		c.do(client.Spawn{Type: "Quest", Map: want[i], Owner: "ada"})
	}
	pages := 0
	for after := ""; pages == 0 || after != ""; pages++ {
		reply := c.do(client.Instances{Map: "arena", After: after})
		for _, instance := range reply.Instances {
			got = append(got, instance.Name)
		}
		after = reply.NextInstance
	}
	if slices.Sort(want); !slices.Equal(got, want) || pages != 2 {
		t.Errorf("%d pages had %v", pages, got)
	}
}

func TestGameLogicListsInstancesAndDropsThoseThatAreEmpty(t *testing.T) {
	listed, dropped := game.NewMapContinuation[string]("listed"), game.NewMapContinuation[string]("dropped")
	rules, outcomes := &game.Logic{}, map[string]error{}
	rules.OnSpawn("Wisp", func(c game.Context, _ game.Entity) {
		if err := c.Await(client.Instances{Map: "vault"}, listed.With("")); err != nil {
			t.Error(err)
		}
	})
	listed.Declare(rules, func(c game.Context, _ string, outcome game.Outcome) {
		for _, instance := range outcome.Reply.Instances {
			if err := c.Await(client.Drop{Map: instance.Name, IfEmpty: true}, dropped.With(instance.Name)); err != nil {
				t.Error(err)
			}
		}
	})
	dropped.Declare(rules, func(_ game.Context, name string, outcome game.Outcome) { outcomes[name] = outcome.Err })
	c := newCrawl(t, "1h", rules)
	c.spawn("Hero", "vault/1", "ada", 5)
	c.spawn("Thing", "vault/2", "", 5)
	c.spawn("Wisp", "town", "", 5)
	if !c.Until(func() bool { return len(outcomes) == 2 }) || !errors.Is(outcomes["vault/1"], client.ErrConflict) || outcomes["vault/2"] != nil {
		t.Errorf("the drops came to %v", outcomes)
	}
	c.wantInstances("afterwards", "vault", "[{vault/1 0}]")
}
