package game_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/host"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// The first release made this store from testdata/json-model/before. It was killed with a hiker who had applied two
// JSON inputs and had four waiting. The world in after, and the system here, follow the changelog.
func TestAStoreWithAJSONModelOpensWholeAfterTheUpgradeStep(t *testing.T) {
	t.Parallel()
	type stick struct{ X float64 }
	type body struct {
		At    [3]float64
		Paces int32
	}
	model := predict.Model[stick, body]{
		Type: "Hiker", Field: "body",
		Step:     func(b body, in stick, c predict.Context) body { b.At[1] += in.X * c.Dt; return b },
		Position: func(b body) [3]float64 { return b.At },
		Place:    func(b body, at [3]float64) body { b.At = at; return b },
		Equal:    func(a, b body) bool { return a == b },
		Blend:    func(_, b body, _ float64) body { return b },
	}
	rules, motion := &game.Logic{}, game.NewField("motion")
	steering := game.Predict(rules, model)
	rules.System(game.System{Name: "carry over", Types: []string{"Hiker"}, Rate: 1, Run: func(_ game.Context, e game.Entity) {
		var old struct{ S body }
		if json.Unmarshal([]byte(e.Text(motion)), &old) == nil {
			steering.Push(e, model.Place(old.S, e.At()))
			e.Set(motion, "")
		}
	}})

	zipped, data := must(zip.OpenReader("testdata/json-model/data.zip")), t.TempDir()
	if err := errors.Join(os.CopyFS(data, zipped), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	ctx, config := testcluster.Context(t), host.Config{World: os.DirFS("testdata/json-model/after"), Logic: rules, Log: testcluster.Log(t)}
	h := must(host.Start(ctx, config, host.Options{DataDir: data}))
	defer h.Close()
	ops := must(h.Dial(ctx, client.Options{User: "ops", Role: client.Server}))
	defer ops.Close()
	hiker := testcluster.Do(t, ops, client.Get{Map: "moor", Name: "hiker"}).Entities[0]
	const storedJSON = `{"n":2,"s":{"At":[12,5,1],"Paces":2}}`
	if hiker.At() != (client.Point{12, 5, 1}) || hiker.Field("gold").Int() != 40 || hiker.Field("motion").String() != storedJSON {
		t.Fatalf("the hiker opens as %s", must(json.Marshal(hiker)))
	}

	ann := must(h.Dial(ctx, client.Options{User: "ann"}))
	defer ann.Close()
	manager := predict.NewManager(ann, predict.Options{})
	must(predict.Register(manager, model, func(client.Entity) stick { return stick{1} }))
	testcluster.Do(t, ann, client.View{Follow: hiker.ID()})
	testcluster.Eventually(t, "the hiker walks on with its paces, and without the old inputs", func() bool {
		if err := manager.Frame(time.Now()); err != nil {
			t.Fatal(err)
		}
		me, seen := ann.Entity(hiker.ID())
		return seen && steeredPaces(me) == 2 && me.At()[0] == 12 && me.At()[1] > 5
	})
}

func steeredPaces(e client.Entity) int {
	var state struct{ Paces int }
	if e.Field("body").Decode(&state) != nil {
		return 0
	}
	return state.Paces
}
