package ambittest

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

const cellarV1 = `
message Keg {
  option (ambit.v1.entity) = {player_spawns: 1};
  message Lid { float gap = 1; string paint = 2; int32 nails = 3; }
  int32 gold = 1 [(ambit.v1.field).transactional = true];
  float tilt = 2;
  repeated float depths = 3;
  Lid lid = 4;
  string label = 5;
  int32 cheer = 6 [(ambit.v1.field).authority = AUTHORITY_CLIENT];
}`

const cellarV2 = `
message Cask {
  option (ambit.v1.entity) = {player_spawns: 1, was: "Keg"};
  message Lid { double gap = 1; reserved 2; int32 rivets = 3 [(ambit.v1.field).was = "nails"]; }
  int64 coins = 1 [(ambit.v1.field) = {transactional: true, was: "gold"}];
  double tilt = 2;
  repeated double depths = 3;
  Lid lid = 4;
  reserved 5;
  int32 joy = 6 [(ambit.v1.field) = {authority: AUTHORITY_CLIENT, was: "cheer"}];
}`

func cellarFiles(types string) fstest.MapFS {
	return fstest.MapFS{
		"world.yaml":   {Data: []byte("name: cellar\nmaps: {vault: {background: map}}\n")},
		"cellar.proto": {Data: []byte(`syntax = "proto3"; package cellar; import "ambit/v1/options.proto";` + types)},
	}
}

// cellar is a world with a server that sees all of it.
type cellar struct {
	*World
	t   *testing.T
	ops *client.Client
}

func newCellar(t *testing.T, types string, rules *game.Logic) *cellar {
	w, err := New(Config{World: cellarFiles(types), Logic: rules, Shards: 3, Seed: 1, Log: slog.New(slog.DiscardHandler)})
	c := &cellar{World: w, t: t}
	c.must(err)
	c.ops, err = w.Connect("ops", client.Server, Link{})
	c.must(err)
	c.do(client.View{Map: "vault"})
	return c
}

func (c *cellar) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cellar) do(command client.Command) client.Reply {
	c.t.Helper()
	reply, err := c.Do(c.ops, command)
	c.must(err)
	return reply
}

func fieldsOf(e json.Marshaler) string {
	var printed struct{ Fields json.RawMessage }
	text, _ := e.MarshalJSON()
	_ = json.Unmarshal(text, &printed)
	return string(printed.Fields)
}

// want checks an entity both in its group and in the server's replica.
func (c *cellar) want(id client.ID, fields string) {
	c.t.Helper()
	if got := fieldsOf(c.do(client.Get{ID: id}).Entities[0]); got != fields {
		c.t.Fatalf("the entity has %s\n  and not %s", got, fields)
	}
	var got string
	agrees := func() bool {
		if e, held := c.ops.Entity(id); held {
			got = fieldsOf(e)
		}
		return got == fields
	}
	if !c.Until(agrees) {
		c.t.Fatalf("the replica has %s\n  and not %s", got, fields)
	}
}

// The list is long enough for its changes to go as patches.
var depths = strings.Repeat("0.1,", 30)

// blockSide is how far apart groups must be, in metres, to be placed each by itself.
const blockSide = 160

func (c *cellar) spawnKegs() (kegs []client.ID) {
	for i := range 12 {
		keg := c.do(client.Spawn{Type: "Keg", Map: "vault", At: client.Point{float64(i) * blockSide, 0, 0}, Fields: client.Fields{
			"gold": -7, "tilt": 0.3, "depths": json.RawMessage("[" + depths + "2]"), "label": "rum", "lid": json.RawMessage(`{"gap":1.1,"paint":"red","nails":4}`),
		}}).ID
		kegs = append(kegs, keg)
	}
	return kegs
}

func TestNodesOfTwoVersionsLoseNothingWhileTheyServeTogether(t *testing.T) {
	c := newCellar(t, cellarV1, nil)
	kegs := c.spawnKegs()
	c.must(c.admit(cellarFiles(cellarV2), nil))
	list := depths + "2"
	for step := range 4 {
		list += ",0.7"
		for i, keg := range kegs {
			// Each keg has a new group after this, on a shard of either version.
			c.do(client.Teleport{ID: keg, At: client.Point{float64(i) * blockSide, float64(step+1) * 40, 0}})
			c.do(client.Set{ID: keg, Edits: []client.Edit{{Field: "gold", Add: 10}, {Field: "depths", Append: []float64{0.7}}}})
			c.do(client.Set{ID: keg, Edits: []client.Edit{{Field: "coins", Add: -9}}, Fields: client.Fields{"tilt": float64(step) + 0.1}})
		}
		for _, keg := range kegs {
			var got string
			want := fmt.Sprintf("%d %d.1 [%s]", step-6, step, list)
			agrees := func() bool {
				if e, held := c.ops.Entity(keg); held {
					got = fmt.Sprint(e.Field("gold"), e.Field("tilt"), e.Field("depths"))
				}
				return got == want
			}
			if !c.Until(agrees) {
				t.Fatalf("at step %d the old gateway shows %s", step, got)
			}
		}
		if step < 3 {
			c.CrashShard((step + 1) % 3)
			c.Run(2 * time.Second)
			c.replaceShard(step)
		}
	}
	c.replaceGateway(0)
	for _, keg := range kegs {
		c.want(keg, `{"coins":"-3","tilt":3.1,"depths":[`+list+`],"lid":{"gap":1.1,"rivets":4},"joy":0}`)
	}
	for _, name := range []string{"Cask", "Keg"} {
		if listed := c.do(client.List{Map: "vault", Type: name}).Entities; len(listed) != len(kegs) || listed[0].Type() != "Cask" {
			t.Errorf("a list of the type %s has %v", name, listed)
		}
	}
}

func TestAnOldShardKeepsANumberThatItCannotHold(t *testing.T) {
	c := newCellar(t, cellarV1, nil)
	kegs := c.spawnKegs()
	c.must(c.admit(cellarFiles(cellarV2), nil))
	c.replaceShard(0)
	var rich []client.ID
	for _, keg := range kegs {
		// Only a new shard takes this.
		if _, err := c.Do(c.ops, client.Set{ID: keg, Fields: client.Fields{"coins": "5000000000", "tilt": 0.123456789012}}); err == nil {
			rich = append(rich, keg)
		}
	}
	refused, added := 0, map[client.ID]int{}
	for i := range kegs {
		for _, keg := range rich {
			c.do(client.Teleport{ID: keg, At: client.Point{float64(i) * blockSide, 0, 0}})
			if _, err := c.Do(c.ops, client.Set{ID: keg, Edits: []client.Edit{{Field: "gold", Add: -1}}}); errors.Is(err, client.ErrUnavailable) {
				refused++
			} else {
				c.must(err)
				added[keg]--
			}
		}
	}
	if len(rich) == 0 || refused == 0 {
		t.Fatalf("%d kegs were on the new shard, and old ones refused %d writes", len(rich), refused)
	}
	c.replaceShard(1)
	c.replaceShard(2)
	c.replaceGateway(0)
	for _, keg := range rich {
		c.want(keg, fmt.Sprintf(`{"coins":"%d","tilt":0.123456789012,"depths":[%s2],"lid":{"gap":1.1,"rivets":4},"joy":0}`, 5_000_000_000+added[keg], depths))
	}
}

func TestRulesAndClientsOfTheOlderWorldGoOnWriting(t *testing.T) {
	var rules game.Logic
	rules.OnSpawn("Keg", func(_ game.Context, e game.Entity) { e.After(time.Minute, "tap", "") })
	rules.Timer("tap", func(c game.Context, e game.Entity, _ string) {
		_ = c.Promise(client.Set{ID: e.ID(), Fields: client.Fields{"gold": 3, "label": "gone", "lid": json.RawMessage(`{"nails":2,"paint":"blue"}`)}}, nil)
	})
	c := newCellar(t, cellarV1, &rules)
	ada, err := c.Connect("ada", client.Player, Link{})
	c.must(err)
	spawned, err := c.Do(ada, client.Spawn{Type: "Keg", Map: "vault"})
	c.must(err)
	c.must(c.Upgrade(cellarFiles(cellarV2), &rules))

	if _, err := c.Do(ada, client.Spawn{Type: "Keg", Map: "vault"}); !errors.Is(err, client.ErrForbidden) || !strings.Contains(err.Error(), "Cask") {
		t.Errorf("a second spawn of the renamed type gets %v", err)
	}
	_, err = c.Do(ada, client.Set{ID: spawned.ID, Fields: client.Fields{"cheer": 5}})
	c.must(err)
	if _, err := c.Do(c.ops, client.Set{ID: spawned.ID, Fields: client.Fields{"label": "x"}}); !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), "dropped") {
		t.Errorf("a client's write to a dropped field gets %v", err)
	}
	c.Run(time.Minute)
	c.want(spawned.ID, `{"coins":"3","tilt":0,"depths":[],"lid":{"gap":0,"rivets":2},"joy":5}`)
	if own, _ := c.ops.Entity(spawned.ID); own.Field("cheer").Int() != 5 {
		t.Errorf("by its old name the field reads %v", own.Field("cheer"))
	}
}

func TestAnUpgradeThatDoesNotFitChangesNothing(t *testing.T) {
	c := newCellar(t, cellarV2, nil)
	cask := c.do(client.Spawn{Type: "Cask", Map: "vault", Fields: client.Fields{"coins": "5000000000"}}).ID
	if err := c.Upgrade(cellarFiles(cellarV1), nil); err == nil || !strings.Contains(err.Error(), "cannot hold every stored value") {
		t.Errorf("a rollback past a widening gets %v", err)
	}
	c.do(client.Set{ID: cask, Edits: []client.Edit{{Field: "coins", Add: 1}}})
}

func TestWhatIsDeclaredOptionalKeepsItsPresence(t *testing.T) {
	c := newCellar(t, `message Tag { int32 n = 1; } message Box { optional Tag tag = 1; }
		message Keg { option (ambit.v1.entity) = {}; optional int32 team = 1; optional string note = 2; optional bool full = 3;
		optional float angle = 4 [(ambit.v1.field).precision = 0.5]; optional Tag tag = 5; Box box = 6; }`, nil)
	keg := c.do(client.Spawn{Type: "Keg", Map: "vault"}).ID
	const unset, zeros = `{"box":{}}`, `{"team":0,"note":"","full":false,"angle":0,"tag":{"n":0},"box":{"tag":{"n":0}}}`
	c.want(keg, unset)
	if _, err := c.Do(c.ops, client.Set{ID: keg, If: client.Fields{"team": 0}}); !errors.Is(err, client.ErrConflict) {
		t.Errorf("a test of an unset field for zero gets %v", err)
	}
	c.do(client.Set{ID: keg, If: client.Fields{"team": nil}, Fields: client.Fields{
		"team": 0, "note": "", "full": false, "angle": 0, "tag": json.RawMessage(`{}`), "box": json.RawMessage(`{"tag":{}}`),
	}})
	c.want(keg, zeros)
	c.do(client.Teleport{ID: keg, At: client.Point{400, 0, 0}})
	c.want(keg, zeros)
	c.do(client.Set{ID: keg, Fields: client.Fields{"team": nil, "note": nil, "full": nil, "angle": nil, "tag": nil, "box": nil}})
	c.want(keg, unset)
	for index := range 3 {
		c.CrashShard(index)
		c.Run(3 * time.Second)
	}
	c.want(keg, unset)
	c.do(client.Set{ID: keg, Edits: []client.Edit{{Field: "team", Add: 0}}})
	c.want(keg, `{"team":0,"box":{}}`)
}
