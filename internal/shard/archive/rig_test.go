package archive

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/relay"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// worldWith loads the test world with each first text of a pair replaced by the second.
func worldWith(t testing.TB, pairs ...string) *world.World {
	w, err := testworld.With(func(files fstest.MapFS) {
		for _, file := range files {
			file.Data = []byte(strings.NewReplacer(pairs...).Replace(string(file.Data)))
		}
	})
	must(t, err)
	return w
}

// inFolder connects to a data folder for the length of a call.
func inFolder(t testing.TB, dir string, use func(*relay.Conn)) {
	t.Helper()
	server, err := relay.StartServer(relay.ServerConfig{DataDir: dir})
	must(t, err)
	defer server.Close()
	conn, err := relay.Connect(relay.Config{World: "harbour", Name: relay.NewName("test"), Server: server})
	must(t, err)
	defer conn.Close()
	use(conn)
}

func openStore(t *testing.T, conn *relay.Conn) *journal.Store {
	store, err := journal.Open(t.Context(), conn, journal.Config{World: "harbour", Joins: func(stored []byte) ([]byte, error) { return stored, nil }})
	must(t, err)
	t.Cleanup(store.Close)
	return store
}

// export needs no world, like the command.
func export(t testing.TB, conn *relay.Conn, now time.Time) string {
	t.Helper()
	contents, err := ScanStore(t.Context(), conn, "harbour", nil)
	must(t, err)
	if len(contents.Losses) > 0 {
		t.Fatalf("the store has lost something: %q", contents.Losses)
	}
	var out bytes.Buffer
	must(t, contents.Write(t.Context(), now, &out))
	return out.String()
}

func exportFolder(t testing.TB, dir string, now time.Time) (text string) {
	t.Helper()
	inFolder(t, dir, func(conn *relay.Conn) { text = export(t, conn, now) })
	return text
}

func read(w *world.World, text string) (*Archive, error) {
	return Read(context.Background(), w, "backup.jsonl", strings.NewReader(text))
}

func importFolder(t testing.TB, w *world.World, text string) (dir string) {
	checked, err := read(w, text)
	must(t, err)
	dir = t.TempDir()
	inFolder(t, dir, func(conn *relay.Conn) { must(t, checked.ImportInto(t.Context(), conn)) })
	return dir
}

// operator is a server-role client of a cluster.
type operator struct {
	*client.Client
	t       *testing.T
	cluster *testcluster.Cluster
}

func serve(t *testing.T, w *world.World, dir string) operator {
	c := testcluster.Start(t, testcluster.Config{World: w, DataDir: dir})
	return operator{c.Dial("ops", client.Server), t, c}
}

func (o operator) do(command client.Command) client.Reply {
	o.t.Helper()
	return testcluster.Do(o.t, o.Client, command)
}

func (o operator) named(onMap, name string) client.Record {
	o.t.Helper()
	return o.do(client.Get{Map: onMap, Name: name}).Entities[0]
}

func (o operator) lacks(onMap, name string) bool {
	_, err := o.Do(testcluster.Context(o.t), client.Get{Map: onMap, Name: name})
	return errors.Is(err, client.ErrNotFound)
}

func (o operator) stop() {
	must(o.t, o.cluster.Drain(testcluster.Context(o.t)))
}
