package ambittest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// These tests are about work that one version of a world begins, and another ends.

func TestATransactionOnAnOldShardKeepsANumberThatItCannotHold(t *testing.T) {
	c := newCellar(t, cellarV1, nil)
	kegs := c.spawnKegs()
	c.must(c.admit(cellarFiles(cellarV2), nil))
	c.replaceShard(0)
	var rich client.ID
	for _, keg := range kegs {
		// Only a new shard takes this.
		if _, err := c.Do(c.ops, client.Set{ID: keg, Fields: client.Fields{"coins": "5000000000"}}); err == nil {
			rich = keg
			break
		}
	}
	refused, left := 0, 5_000_000_000
	for i := range kegs {
		c.do(client.Teleport{ID: rich, At: client.Point{float64(i) * blockSide, 0, 0}})
		pay := client.Transact{Commands: []client.Command{client.Set{ID: rich, Edits: []client.Edit{{Field: "gold", Add: -1}}}}}
		if _, err := c.Do(c.ops, pay); errors.Is(err, client.ErrUnavailable) {
			refused++
		} else {
			c.must(err)
			left--
		}
	}
	c.replaceShard(1)
	c.replaceShard(2)
	c.replaceGateway(0)
	if got := c.do(client.Get{ID: rich}).Entities[0].Field("coins").Int(); got != int64(left) || refused == 0 {
		t.Errorf("the keg has %d and not %d, and old shards refused %d transactions", got, left, refused)
	}
}

// The shards all crash at each moment of the transaction in turn, and the new version takes over their locks.
func TestATransactionThatSpansAChangeTakesEffectWholeOrNotAtAll(t *testing.T) {
	const older = `message Keg { option (ambit.v1.entity) = {};
		float gold = 1 [(ambit.v1.field).transactional = true]; string label = 2 [(ambit.v1.field).transactional = true]; }`
	const newer = `message Cask { option (ambit.v1.entity).was = "Keg";
		double coins = 1 [(ambit.v1.field) = {transactional: true, was: "gold"}]; reserved 2; }`
	committed := 0
	for delay := time.Duration(0); delay < 100*time.Millisecond; delay += 4 * time.Millisecond {
		c := newCellar(t, older, nil)
		var kegs [2]client.ID
		var pay client.Transact
		for i := range kegs {
			kegs[i] = c.do(client.Spawn{Type: "Keg", Map: "vault", At: client.Point{float64(i) * 400, 0, 0}}).ID
			pay.Commands = append(pay.Commands, client.Set{ID: kegs[i], Fields: client.Fields{"gold": 0.1, "label": "paid"}})
		}
		c.cluster.Faults.Delay, c.cluster.Faults.StoreDelay = 3*time.Millisecond, 3*time.Millisecond
		var outcome error
		ended := false
		c.ops.Send(pay, func(_ client.Reply, err error) { ended, outcome = true, err })
		c.Run(delay)
		spans := !ended
		c.must(c.admit(cellarFiles(newer), nil))
		for index := range c.shards {
			c.CrashShard(index)
		}
		c.Until(func() bool { return ended })
		c.replaceGateway(0)
		want := `{"coins":0.1}`
		if outcome != nil {
			// The new version refuses to plan a write to the dropped field.
			want = `{"coins":0}`
		} else if spans {
			committed++
		}
		for _, keg := range kegs {
			c.want(keg, want)
			// No lock is left.
			c.do(client.Set{ID: keg, Fields: client.Fields{"coins": 2}})
		}
	}
	if committed == 0 {
		t.Error("the new version never ended a transaction that the old one had decided")
	}
}

// oldLid and newLid are what ambit gen makes of the two versions of a struct.
type oldLid struct {
	Gap   float32 `json:"gap,omitzero"`
	Paint string  `json:"paint,omitzero"`
	Nails int32   `json:"nails,omitzero"`
}

type newLid struct {
	Gap    float64 `json:"gap,omitzero"`
	Rivets int64   `json:"rivets,omitzero,string"`
}

const (
	lidV1 = `message Keg { option (ambit.v1.entity) = {}; Lid lid = 1; } message Lid { float gap = 1; string paint = 2; int32 nails = 3; }`
	lidV2 = `message Keg { option (ambit.v1.entity) = {}; Lid lid = 1; }
		message Lid { double gap = 1; reserved 2; int64 rivets = 3 [(ambit.v1.field).was = "nails"]; }`
)

// lidRules has each keg send a lid through a service to a continuation. With a nil report, the service never answers.
func lidRules[L any](lid L, report func(string)) *game.Logic {
	type order struct {
		Spares map[string][]*L
		// The game's own member, which only shares a name with a struct's.
		Nails int `json:"nails"`
	}
	var rules game.Logic
	cooper, mended := game.Service[L, L]{Name: "cooper"}, game.NewContinuation[game.Entity, order]("mended")
	cooper.Declare(&rules, func(_ context.Context, _ string, args L) (L, error) {
		if report == nil {
			return args, client.ErrUnavailable
		}
		return args, nil
	})
	mended.Declare(&rules, func(_ game.Context, _ game.Entity, data order, outcome game.Outcome) {
		result, err := cooper.Result(outcome)
		report(fmt.Sprint(*data.Spares["top"][0], data.Nails, result, err))
	})
	rules.OnSpawn("Keg", func(c game.Context, e game.Entity) {
		_ = cooper.Await(c, lid, mended.On(e, order{map[string][]*L{"top": {&lid}}, 9}))
	})
	return &rules
}

func TestAContinuationAndAServiceReadTheStructsOfAnotherVersion(t *testing.T) {
	var got string
	report := func(text string) { got = text }
	wait := func(c *cellar, want string) {
		t.Helper()
		if c.Until(func() bool { return got != "" }); got != want {
			t.Errorf("the continuation has %q and not %q", got, want)
		}
		got = ""
	}
	c := newCellar(t, lidV1, lidRules(oldLid{0.1, "red", 4}, nil))
	c.do(client.Spawn{Type: "Keg", Map: "vault"})
	c.must(c.Upgrade(cellarFiles(lidV2), lidRules(newLid{}, report)))
	wait(c, "{0.1 4} 9 {0.1 4} <nil>")

	// The old rules come back, as in a rollback.
	c.must(c.Upgrade(cellarFiles(lidV2), lidRules(newLid{0.2, 5}, nil)))
	c.do(client.Spawn{Type: "Keg", Map: "vault"})
	c.must(c.Upgrade(cellarFiles(lidV2), lidRules(oldLid{}, report)))
	wait(c, "{0.2  5} 9 {0.2  5} <nil>")
}

func TestAFieldThatBecomesPrivateLeavesTheReplicasThatMayNoLongerHoldIt(t *testing.T) {
	const keg = `message Keg { option (ambit.v1.entity) = {}; int32 gold = 1 [(ambit.v1.field) = {%s}]; }`
	files := func(options string) fs.FS {
		folder := cellarFiles(fmt.Sprintf(keg, options))
		folder["world.yaml"].Data = append(folder["world.yaml"].Data, "teams: {party: {}, guild: {}}\n"...)
		return folder
	}
	c := newCellar(t, fmt.Sprintf(keg, ""), nil)
	c.must(c.Upgrade(files(""), nil))
	id := c.do(client.Spawn{Type: "Keg", Map: "vault", Owner: "owner"}).ID
	c.do(client.Share{ID: id, Teams: []string{"party/a", "guild/a"}})
	c.do(client.Team{Team: "party/a", Add: []string{"friend"}})
	c.do(client.Team{Team: "guild/a", Add: []string{"fellow"}})
	players := map[string]*client.Client{}
	for _, user := range []string{"owner", "friend", "fellow", "stranger"} {
		player, err := c.Connect(user, client.Player, Link{})
		c.must(err)
		eyes := c.do(client.Spawn{Type: "Keg", Map: "vault", Owner: user}).ID
		_, err = c.Do(player, client.View{Follow: eyes})
		c.must(err)
		players[user] = player
	}
	for gold, step := range []struct{ options, holders string }{
		{`team: "party"`, "owner friend"}, {`team: "guild"`, "owner fellow"}, {"owner_only: true", "owner"}, {"", "owner friend fellow stranger"},
	} {
		c.must(c.Upgrade(files(step.options), nil))
		c.do(client.Set{ID: id, Fields: client.Fields{"gold": gold + 1}})
		c.Run(5 * time.Second)
		for user, player := range players {
			e, sees := player.Entity(id)
			if !sees {
				t.Fatalf("with {%s} the %s does not see the keg", step.options, user)
			}
			may := strings.Contains(step.holders, user)
			if field := e.Field("gold"); field.Held() != may || may && field.Int() != int64(gold+1) {
				t.Errorf("with {%s} the %s has %s", step.options, user, fieldsOf(e))
			}
		}
	}
}

func TestAnInputMayNameItsFieldAsAnotherVersionDoes(t *testing.T) {
	files := func(text string) fs.FS {
		return fstest.MapFS{"world.yaml": {Data: []byte("name: slope\nmaps: {vault: {}}\n")}, "skier.proto": {Data: []byte(text)}}
	}
	renamed := regexp.MustCompile(`motion = (\d+) \[`).ReplaceAllString(skierProto, `glide = $1 [(ambit.v1.field).was = "motion", `)
	rules, steps := &game.Logic{}, 0
	game.Predict(rules, skiing)
	game.OnInput(rules, skiing, func(game.Context, game.Entity, game.Call, lean) { steps++ })
	w, err := New(Config{World: files(skierProto), Logic: rules})
	c := &cellar{World: w, t: t}
	c.must(err)
	ann, err := w.Connect("ann", client.Player, Link{})
	c.must(err)
	skier, err := w.Do(ann, client.Spawn{Type: "Skier", Map: "vault"})
	c.must(err)
	steer := func(field string) {
		t.Helper()
		number := steps + 1
		c.must(ann.Input(client.Input{ID: skier.ID, Field: field, Number: uint64(number)}))
		if !w.Until(func() bool { return steps == number }) {
			t.Errorf("an input to %s is not applied", field)
		}
	}
	c.must(w.admit(files(renamed), rules))
	steer("glide")
	w.replaceShard(0)
	w.replaceGateway(0)
	steer("motion")
}
