package archive

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// payingWorld has Tap wait for a service, which notes its keys and has an outcome only if it is open.
func payingWorld(t *testing.T, keys *sync.Map, open bool) *world.World {
	rules, stock := &game.Logic{}, game.NewField("stock")
	pay := game.Service[int, int]{Name: "pay"}
	paid := game.NewReplyContinuation[game.Entity, int, map[string]int]("paid", "Barrel", "Tap")
	pay.Declare(rules, func(_ context.Context, key string, amount int) (int, error) {
		keys.Store(key, true)
		if !open {
			return 0, client.ErrUnavailable
		}
		return amount, nil
	})
	rules.Handle("Barrel", "Tap", func(c game.Context, e game.Entity, _ game.Call) (any, error) {
		return nil, pay.Await(c, 7, paid.On(e, 3))
	})
	paid.Declare(rules, func(_ game.Context, e game.Entity, bought int, outcome game.Outcome) (map[string]int, error) {
		e.SetInt(stock, e.Int(stock)+int64(bought))
		cost, err := pay.Result(outcome)
		return map[string]int{"cost": cost}, err
	})
	w := worldWith(t)
	must(t, w.SetLogic((*logic.Declarations)(rules)))
	return w
}

func countKeys(keys *sync.Map) (count int) {
	for range keys.Range {
		count++
	}
	return count
}

func TestACallThatWaitsGoesOnAfterAnImportAndARepeatGetsItsReply(t *testing.T) {
	keys, dir := &sync.Map{}, t.TempDir()
	before := serve(t, payingWorld(t, keys, false), dir)
	barrel := before.do(client.Spawn{Type: "Barrel", Map: "caves"}).ID
	tap := client.WithKey("tap", client.Call{ID: barrel, Method: "Tap"})
	before.Send(tap, nil)
	testcluster.Eventually(t, "the service is called", func() bool { return countKeys(keys) > 0 })
	before.Close()
	before.stop()
	text := exportFolder(t, dir, time.Now())

	w := payingWorld(t, keys, true)
	after := serve(t, w, importFolder(t, w, text))
	result := string(after.do(tap).Result)
	stock := after.do(client.Get{ID: barrel}).Entities[0].Field("stock").Int()
	if result != `{"cost":"7"}` || stock != 3 || countKeys(keys) != 1 {
		t.Errorf("the result is %s and the stock %d, after calls with %d keys", result, stock, countKeys(keys))
	}

	for want, edit := range map[string][2]string{
		"does not name its continuation": {`"name":"paid"`, `"name":""`},
		"then cannot be read":            {`"name":"paid"`, `"nome":"paid"`},
		"more than one of":               {`"service":{`, `"open":"caves","service":{`},
	} {
		if _, err := read(w, strings.Replace(text, edit[0], edit[1], 1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
