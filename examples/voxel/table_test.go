package voxel

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/host"
)

const patience = 30 * time.Second

// mode is a way of hosting: whether the host listens, and who plays at it without a socket.
type mode struct {
	listens bool
	local   []string
}

// table is a host with its players, whose game loops all run while the test waits.
type table struct {
	mode
	t       *testing.T
	dataDir string
	host    *host.Host
	games   []*Game
	// referee has the server role, and no view.
	referee *client.Client
	notes   []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTable(t *testing.T, m mode) *table {
	tb := &table{mode: m, t: t, dataDir: t.TempDir()}
	tb.open()
	return tb
}

func (tb *table) bounded() context.Context {
	ctx, cancel := context.WithTimeout(tb.t.Context(), patience)
	tb.t.Cleanup(cancel)
	return ctx
}

func (tb *table) open() {
	options := host.Options{DataDir: tb.dataDir}
	if tb.listens {
		options.Access = host.Access{Listen: "127.0.0.1:0", Dev: true}
	}
	tb.host = must(host.Start(tb.bounded(), Config(), options))
	tb.t.Cleanup(tb.host.Close)
	tb.referee = tb.dial(client.Options{User: "referee", Role: client.Server})
}

func (tb *table) restart() {
	for _, g := range tb.games {
		g.Client.Close()
	}
	tb.games = nil
	tb.referee.Close()
	if err := tb.host.Shutdown(tb.bounded()); err != nil {
		tb.t.Fatal(err)
	}
	tb.open()
}

func (tb *table) dial(options client.Options) (c *client.Client) {
	options.Manual = true
	if !tb.listens || slices.Contains(tb.local, options.User) {
		c = must(tb.host.Dial(tb.bounded(), options))
	} else {
		c = must(client.Dial(tb.bounded(), tb.host.URL(), options))
	}
	tb.t.Cleanup(c.Close)
	return c
}

func (tb *table) join(options client.Options) *Game {
	tb.games = append(tb.games, must(Join(tb.bounded(), tb.dial(options))))
	return tb.games[len(tb.games)-1]
}

func (tb *table) until(what string, done func() bool) {
	tb.t.Helper()
	frames := time.NewTicker(time.Second / 60)
	defer frames.Stop()
	for deadline := time.Now().Add(patience); !done(); <-frames.C {
		if time.Now().After(deadline) {
			tb.t.Fatalf("it never came to pass that %s, after:\n%s", what, strings.Join(tb.notes, "\n"))
		}
		tb.referee.Poll(time.Now())
		for _, g := range tb.games {
			if err := g.Frame(time.Now()); err != nil {
				tb.t.Fatal(err)
			}
		}
	}
}

// note adds to the outcome, and await does once something is so.
func (tb *table) note(format string, args ...any) {
	tb.notes = append(tb.notes, fmt.Sprintf(format, args...))
}

func (tb *table) await(what string, done func() bool) {
	tb.t.Helper()
	tb.until(what, done)
	tb.note("%s", what)
}

func (tb *table) do(c *client.Client, command client.Command) (reply client.Reply, err error) {
	tb.t.Helper()
	answered := false
	c.Send(command, func(r client.Reply, failure error) { reply, err, answered = r, failure, true })
	tb.until(fmt.Sprintf("%+v was answered", command), func() bool { return answered })
	return reply, err
}

func (tb *table) record(onMap, name string) client.Record {
	return must(tb.do(tb.referee, client.Get{Map: onMap, Name: name})).Entities[0]
}

// steer holds a player's stick towards a place, less as it gets near.
func steer(g *Game, x, y float64) {
	at := g.Motion.At(g.Me.Entity)
	g.Stick = world.Stick{X: (x - at[0]) / 2, Y: (y - at[1]) / 2}
}

// sights lists a replica, with the fields that it holds of all but chunks.
func sights(g *Game) string {
	var seen []string
	for _, e := range g.Client.Entities() {
		if e.Type() == "Chunk" {
			seen = append(seen, e.Name())
		} else {
			seen = append(seen, fmt.Sprint(e.Name()+e.Owner(), e.Fields()))
		}
	}
	slices.Sort(seen)
	return strings.Join(seen, " ")
}

// sockets lists those of this process, where there is a /proc to ask.
func sockets() (open []string) {
	files, _ := filepath.Glob("/proc/self/fd/*")
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, "socket:") {
			open = append(open, target)
		}
	}
	return open
}
