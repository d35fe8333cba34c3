package awkward

import (
	"bytes"
	"encoding/json"
	"go/format"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/cmd/gen"
	"github.com/ambit-net/ambit/internal/world"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestTheCodeIsCurrentAndFormatted(t *testing.T) {
	code := must(gen.Go(must(world.LoadDir(".")), gen.GoPackage(".")))
	if !bytes.Equal(code, must(os.ReadFile(gen.GoFile))) {
		t.Errorf("%s is out of date; run go generate ./internal/cmd/gen/...", gen.GoFile)
	}
	same(t, "gofmt leaves it alone", bytes.Equal(code, must(format.Source(code))), true)
}

// Members that are not set print as empty and not as absent, so these give them all.
var (
	sapling = Tree{Note: new(""), Moods: []Mood{}, Carvings: map[string][]byte{}, Age: json.RawMessage(`"1s"`)}
	oak     = Tree{
		Graft: &sapling, Rings: TreeInt64{math.MinInt64}, Apples: new(uint64(math.MaxUint64)), Pruned: new(false),
		Moods: []Mood{MoodSour, MoodMerry}, Carvings: map[string][]byte{"a": {0, 255}}, Age: json.RawMessage(`"90s"`), Rings2: TreeInt64{2},
	}
)

// accessor is one field, with a value that strains it.
type accessor struct {
	write func(Func)
	read  func(Func, FuncView2) (onServer, onClient any)
	want  any
}

func access[T any](set func(Func, T), get func(Func) T, view func(FuncView2) T, value T) accessor {
	return accessor{
		write: func(e Func) { set(e, value) },
		read:  func(e Func, v FuncView2) (any, any) { return get(e), view(v) },
		want:  value,
	}
}

var accessors = []accessor{
	access(Func.SetIDField, Func.IDField, FuncView2.IDField, math.MinInt32),
	access(Func.SetAtField, Func.AtField, FuncView2.AtField, 0.3),
	access(Func.SetTypeField, Func.TypeField, FuncView2.TypeField, `"é"`),
	access(Func.SetEntityField, Func.EntityField, FuncView2.EntityField, true),
	access(Func.SetRange, Func.Range, FuncView2.Range, math.MaxUint64),
	access(Func.SetSetRangeField, Func.SetRangeField, FuncView2.SetRangeField, math.MinInt64),
	access(Func.SetX1, Func.X1, FuncView2.X1, []byte{0, 255}),
	access(Func.SetMood, Func.Mood, FuncView2.Mood, MoodSour),
	access(Func.SetTree, Func.Tree, FuncView2.Tree, oak),
	access(Func.SetWide, Func.Wide, FuncView2.Wide, []Int64{math.MaxInt64, -1}),
	access(Func.SetMoods, Func.Moods, FuncView2.Moods, map[BoolKey]Mood{true: MoodGlad, false: MoodSour}),
	access(Func.SetLedger, Func.Ledger, FuncView2.Ledger, map[int64]Uint64{math.MinInt64: math.MaxUint64}),
	access(Func.SetForest, Func.Forest, FuncView2.Forest, []Tree{oak, sapling}),
	access(Func.SetFriend, Func.Friend, FuncView2.Friend, client.Ref{ID: 7, Component: "bag"}),
	access(Func.SetBorn, Func.Born, FuncView2.Born, time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC)),
	access(Func.SetBagWeight, Func.BagWeight, FuncView2.BagWeight, math.Pi),
	access(Func.SetBagWeightField, Func.BagWeightField, FuncView2.BagWeightField, math.MaxUint32),
}

func TestWhatASetterWritesIsReadInTheGroupAndReachesClients(t *testing.T) {
	rules := &game.Logic{}
	var view FuncView2
	HandleFuncSelect2(rules, func(_ game.Context, e Func, _ game.Call) error {
		for _, a := range accessors {
			a.write(e)
		}
		e.SetSecret("kept")
		return nil
	})
	HandleFuncSelect(rules, func(c game.Context, e Func, _ game.Call, tree Tree) (Tree, error) {
		for _, a := range accessors {
			onServer, onClient := a.read(e, view)
			same(t, "in the group", onServer, a.want)
			same(t, "in a client", onClient, a.want)
		}
		for near := range FuncWithin(c, e.At(), 1) {
			same(t, "the secret in the group", near.Secret(), "kept")
		}
		nearest, found := FuncNearest(c, e.At(), 1, func(other Func) bool { return other.Secret() == "kept" })
		same(t, "the nearest", found && nearest.Entity.ID() == e.ID(), true)
		from, to, body := client.Point{-5}, client.Point{5}, game.Body{Radius: 1}
		same(t, "the secret at the end of a ray", FuncRaycast(c, body, from, to)[0].Entity.Secret(), "kept")
		same(t, "the way of a sphere", FuncSweep(c, body, from, to, 1.5)[0].Distance, 2.5)
		return tree, c.Send(CallFuncGo(e.ID(), tree.Rings))
	})
	w := must(ambittest.New(ambittest.Config{World: os.DirFS("."), Logic: rules}))
	server := must(w.Connect("server", client.Server, ambittest.Link{}))
	viewer := must(w.Connect("viewer", client.Spectator, ambittest.Link{}))
	var heard TreeInt64
	viewer.Listen(client.Listener{
		Add:  func(e client.Entity) { view.Entity = e },
		Call: func(called client.Called) { heard = must(ArgsOfFuncGo(called)) },
	})
	id := must(w.Do(server, client.Spawn{Type: TypeFunc, Map: MapX9lives})).ID
	must(w.Do(viewer, client.View{Map: MapX9lives}))
	w.Run(time.Second)
	must(w.Do(server, CallFuncSelect2(id)))
	w.Run(time.Second)
	same(t, "a result", must(ResultOfFuncSelect(w.Do(server, CallFuncSelect(id, oak)))), oak)
	w.Run(time.Second)
	same(t, "arguments at a viewer", heard, oak.Rings)
	same(t, "the secret in a client", view.Secret(), "")
	same(t, "names", [3]string{MoodMerry.String(), Mood(5).String(), MapGoTo2}, [3]string{"MOOD_GLAD", "5", "go_to"})
}

func TestCodeFromAnOlderWorldIgnoresWhatWasAdded(t *testing.T) {
	// The additions come first in the file, so that whatever is found by its place has moved.
	grown := strings.NewReplacer(
		"message func {", "message Added { option (ambit.v1.entity) = {}; }\nmessage func {",
		"  int32 id = 1;", `int32 added = 30 [(ambit.v1.field).default_value = "5"]; int32 id = 1;`,
		"  Tree graft = 1;", "string added = 30; Tree graft = 1;",
	).Replace(string(must(os.ReadFile("awkward.proto"))))
	rules := &game.Logic{}
	HandleFuncSelect2(rules, func(_ game.Context, e Func, _ game.Call) error {
		for _, a := range accessors {
			a.write(e)
		}
		return nil
	})
	var view FuncView2
	HandleFuncSelect(rules, func(_ game.Context, e Func, _ game.Call, tree Tree) (Tree, error) {
		for _, a := range accessors {
			_, onClient := a.read(e, view)
			same(t, "in an old client", onClient, a.want)
		}
		return tree, nil
	})
	files := fstest.MapFS{"awkward.proto": {Data: []byte(grown)}, "world.yaml": {Data: must(os.ReadFile("world.yaml"))}}
	w := must(ambittest.New(ambittest.Config{World: files, Logic: rules}))
	old := must(w.Connect("old", client.Server, ambittest.Link{}))
	old.Listen(client.Listener{Add: func(e client.Entity) { view.Entity = e }})
	id := must(w.Do(old, client.Spawn{Type: TypeFunc, Map: MapX9lives})).ID
	must(w.Do(old, client.View{Map: MapX9lives}))
	must(w.Do(old, CallFuncSelect2(id)))
	w.Run(time.Second)
	same(t, "a result", must(ResultOfFuncSelect(w.Do(old, CallFuncSelect(id, oak)))), oak)
	same(t, "the added field", view.Field("added").Int(), int64(5))
}
