package game_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

const tick = 50 * time.Millisecond

var (
	farmFiles = os.DirFS("testdata/farm")
	sheep     = []string{"Sheep"}
	wool      = game.NewField("wool")
	gold      = game.NewField("gold")
	secret    = game.NewField("secret")
)

type task struct {
	Target client.ID `json:"target"`
	Amount float64   `json:"amount"`
}

// farm is a world with a server client. Unless a test takes the log, nothing in it may be an error.
type farm struct {
	*ambittest.World
	t      *testing.T
	server *client.Client
	log    bytes.Buffer
}

func newFarm(t *testing.T, rules *game.Logic) *farm {
	return newFarmWith(t, ambittest.Config{Logic: rules, Shards: 2})
}

func newFarmWith(t *testing.T, config ambittest.Config) *farm {
	f := &farm{t: t}
	config.World, config.Log = farmFiles, slog.New(slog.NewTextHandler(&f.log, nil))
	f.World = must(ambittest.New(config))
	f.server = must(f.Connect("server", client.Server, ambittest.Link{}))
	t.Cleanup(func() {
		if log := f.takeLog(); strings.Contains(log, "level=ERROR") {
			t.Errorf("the log has an error:\n%s", log)
		}
	})
	return f
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (f *farm) takeLog() string {
	defer f.log.Reset()
	return f.log.String()
}

func (f *farm) do(command client.Command) client.Reply {
	f.t.Helper()
	reply, err := f.Do(f.server, command)
	if err != nil {
		f.t.Fatalf("%+v: %v", command, err)
	}
	return reply
}

func (f *farm) until(what string, done func() bool) {
	f.t.Helper()
	if !f.Until(done) {
		f.t.Fatalf("it never came to pass that %s", what)
	}
}

func along(x float64) client.Point { return client.Point{x, 10, 10} }

func (f *farm) spawn(typeName, onMap string, x float64) client.ID {
	f.t.Helper()
	return f.do(client.Spawn{Type: typeName, Map: onMap, At: along(x)}).ID
}

func (f *farm) get(id client.ID) client.Record {
	f.t.Helper()
	return f.do(client.Get{ID: id}).Entities[0]
}

func (f *farm) number(id client.ID, field string) int64 {
	f.t.Helper()
	return f.get(id).Field(field).Int()
}

// watch has the server look at the first two groups along x, and lets logic start.
func (f *farm) watch(onMap string) {
	f.t.Helper()
	f.do(client.View{Map: onMap, At: along(10)})
	f.Run(5 * tick)
}

// enter connects a player who views from a farmer of its own.
func (f *farm) enter(user string, x float64, link ambittest.Link) (*client.Client, client.ID) {
	c := must(f.Connect(user, client.Player, link))
	id := must(f.Do(c, client.Spawn{Type: "Farmer", Map: "field", At: along(x)})).ID
	must(f.Do(c, client.View{Follow: id}))
	f.until("the player sees its farmer", func() bool { _, seen := c.Entity(id); return seen })
	return c, id
}

func (f *farm) crashAll() {
	f.CrashShard(0)
	f.CrashShard(1)
}

func work(id client.ID, args task) client.Call {
	return client.Call{ID: id, Method: "Work", Args: args}
}

func resultOf(reply client.Reply) (result task) {
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		panic(err)
	}
	return result
}

// onWork handles Work with its arguments read.
func onWork(rules *game.Logic, typeName string, run func(game.Context, game.Entity, task) error) {
	rules.Handle(typeName, "Work", func(c game.Context, e game.Entity, call game.Call) (any, error) {
		var args task
		if err := call.Args(&args); err != nil {
			return nil, err
		}
		return nil, run(c, e, args)
	})
}

func growWool(_ game.Context, e game.Entity) { e.SetInt(wool, e.Int(wool)+1) }

func walk(speed float64) game.System {
	return game.System{Name: "walk", Types: sheep, Run: func(c game.Context, e game.Entity) {
		e.MoveTo(along(e.At()[0] + speed*c.Dt()))
	}}
}
