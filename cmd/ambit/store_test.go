package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func operatorOf(t *testing.T, gateway *testcluster.Process) *client.Client {
	return testcluster.Dial(t, gateway.Ready()["url"], client.Options{Token: testcluster.Token(t, "ops", client.Server)})
}

func stop(t *testing.T, p *testcluster.Process) {
	t.Helper()
	p.Signal(os.Interrupt)
	if code := p.Wait(); code != 0 {
		t.Fatalf("it exited with %d:\n%s", code, &p.Stderr)
	}
}

// readiness returns what /readyz says.
func readiness(t *testing.T, node *testcluster.Process) string {
	response, err := http.Get(node.Ready()["admin"] + "/readyz")
	succeed(t, err)
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func TestADamagedDataFolderIsNeitherServedNorExportedAsWhole(t *testing.T) {
	t.Parallel()
	const barrels = 40
	world, data := worldDir(t), t.TempDir()
	dev := ambit(t, append(testcluster.Secrets(), anyPorts...), "dev", world, "--data", data)
	ops := operatorOf(t, dev)
	for i := range barrels {
		testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: "caves", At: client.Point{20 * float64(i), 1, 1}})
	}
	stop(t, dev)

	for name, damage := range map[string]func(block string, content []byte) error{
		"deleted":     func(block string, _ []byte) error { return os.Remove(block) },
		"emptied":     func(block string, _ []byte) error { return os.Truncate(block, 0) },
		"cut in half": func(block string, content []byte) error { return os.Truncate(block, int64(len(content)/2)) },
		"a flipped bit": func(block string, content []byte) error {
			content[len(content)-3] ^= 1
			return os.WriteFile(block, content, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, backup := t.TempDir(), inFile(t, []byte("the last good backup"))
			succeed(t, os.CopyFS(dir, os.DirFS(data)))
			block := filepath.Join(dir, "jetstream", "$G", "streams", "ambit~harbour~3", "msgs", "1.blk")
			succeed(t, damage(block, must(os.ReadFile(block))))
			refuses := func(args ...string) {
				t.Helper()
				p := ambit(t, anyPorts, append(args, "--data", dir)...)
				if code := p.Wait(); code != 1 || !strings.Contains(p.Stderr.String(), "damaged") || !strings.Contains(p.Stderr.String(), "harbour~3") {
					t.Fatalf("%v exited with %d:\n%s", args, code, &p.Stderr)
				}
			}
			refuses("export")
			refuses("export", "--out", backup)
			if kept := string(must(os.ReadFile(backup))); kept != "the last good backup" {
				t.Errorf("the backup has become %.100q", kept)
			}

			if code := ambit(t, nil, "export", "--partial", "--data", dir, "--out", backup).Wait(); code != 1 {
				t.Errorf("a partial export over a backup exited with %d", code)
			}

			backup += ".partial"
			partial := ambit(t, nil, "export", "--partial", "--data", dir, "--out", backup)
			if code := partial.Wait(); code != 0 || !strings.Contains(partial.Stderr.String(), "harbour~3") {
				t.Fatalf("--partial exited with %d:\n%s", code, &partial.Stderr)
			}
			remains := string(must(os.ReadFile(backup)))
			if saved := strings.Count(remains, `"map":"caves"`); saved < barrels/2 || !strings.Contains(remains, `"partial":true`) {
				t.Errorf("%d barrels of %d were saved, under %.200s", saved, barrels, remains)
			}
			output(t, "", "import", world, backup, "--check")
			refuses("dev", world)
		})
	}
}

func TestNoNodeStartsOnAStoreThatRunningNodesKnowToBeAnother(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"comes back empty", "goes back"} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			c := testcluster.StartProcesses(t, worldDir(t))
			shard, gateway, nats := c.Shard(), c.Gateway(), c.NATS[0]
			ops, other, real := operatorOf(t, gateway), t.TempDir(), filepath.Join(t.TempDir(), "real")
			if change == "goes back" {
				stop(t, nats.Process)
				succeed(t, os.CopyFS(other, os.DirFS(nats.Store)))
				nats.Start()
			}
			var barrel client.Reply
			testcluster.Eventually(t, "a spawn is stored", func() bool {
				var err error
				barrel, err = ops.Do(testcluster.Context(t), client.WithKey("barrel", client.Spawn{Type: "Barrel", Map: "caves"}))
				return err == nil
			})

			nats.Kill()
			succeed(t, errors.Join(os.Rename(nats.Store, real), os.Rename(other, nats.Store)))
			nats.Start()
			for _, node := range []*testcluster.Process{shard, gateway} {
				testcluster.Eventually(t, "the node says why it is not ready", func() bool { return strings.Contains(readiness(t, node), "gone back") })
			}
			shard.Kill()
			newcomer := c.Launch("shard")
			newcomer.Await(&newcomer.Stderr, "by what gateway-")

			nats.Kill()
			succeed(t, errors.Join(os.RemoveAll(nats.Store), os.Rename(real, nats.Store)))
			nats.Start()
			newcomer.Ready()
			testcluster.Eventually(t, "the real world is served", func() bool {
				_, err := ops.Do(testcluster.Context(t), client.Get{ID: barrel.ID})
				return err == nil
			})
		})
	}
}

func TestALiveExportIsOfOneMoment(t *testing.T) {
	t.Parallel()
	const purses, each, wanderers = 12, 500, 8
	c := testcluster.StartProcesses(t, worldDir(t))
	c.Shard()
	c.Shard()
	ops := operatorOf(t, c.Gateway())
	spawn := func(name string, x, stock int) client.ID {
		fields := client.Fields{"stock": stock, "contents": make([]byte, 4000)}
		return testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: "caves", Name: name, At: client.Point{20 * float64(x), 1, 1}, Fields: fields}).ID
	}
	ctx, cancel := context.WithCancel(t.Context())
	var players sync.WaitGroup
	defer players.Wait()
	defer cancel()
	play := func(commandsOf func(n int) []client.Command) {
		players.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				for _, command := range commandsOf(n) {
					if _, err := ops.Do(ctx, command); err != nil && ctx.Err() == nil {
						t.Errorf("%T: %v", command, err)
						return
					}
				}
			}
		})
	}
	var ids []client.ID
	for i := range purses {
		ids = append(ids, spawn(fmt.Sprint("purse-", i), i, each))
	}
	// One coin is taken and then given, with enough ballast that journals are trimmed all the time.
	play(func(n int) []client.Command {
		ballast := client.Fields{"mark": strings.Repeat(strconv.Itoa(n%10), 8000)}
		return []client.Command{
			client.Set{ID: ids[n%purses], Fields: ballast, Edits: []client.Edit{{Field: "stock", Add: -1}}},
			client.Set{ID: ids[(5*n+n/purses+1)%purses], Edits: []client.Edit{{Field: "stock", Add: 1}}},
		}
	})
	for i := range wanderers {
		id := spawn(fmt.Sprint("wanderer-", i), i, 0)
		play(func(n int) []client.Command {
			instance := fmt.Sprintf("wreck/%d-%d", i, n)
			return []client.Command{
				client.Teleport{ID: id, Map: instance, At: client.Point{1, 1, 1}},
				client.Teleport{ID: id, Map: "caves", At: client.Point{20 * float64(n%purses), 1, 1}},
				client.Drop{Map: instance},
			}
		})
	}

	stocks := regexp.MustCompile(`"name":"purse-.*"stock":"?(-?\d+)`)
	for range 4 {
		export, total := output(t, "", "export", "--nats", c.NATS[0].URL), 0
		for _, purse := range stocks.FindAllStringSubmatch(export, -1) {
			total += must(strconv.Atoi(purse[1]))
		}
		if total != purses*each && total != purses*each-1 {
			t.Errorf("an export has %d coins, and the world always has %d or one fewer", total, purses*each)
		}
		if found := strings.Count(export, `"name":"wanderer-`); found != wanderers {
			t.Errorf("an export has %d wanderers of %d", found, wanderers)
		}
	}
}

func TestTheNATSCommandStoresAClusterAndOnlyAnUnknownServerIsWarnedOf(t *testing.T) {
	t.Parallel()
	data, world := t.TempDir(), worldDir(t)
	nats := ambit(t, nil, "nats", "--data", data, "--listen", "127.0.0.1:0")
	if logs := serveAndStore(t, []string{"--nats=" + nats.Ready()["nats"]}); strings.Contains(logs, "power cut") {
		t.Errorf("the nodes distrust it:\n%s", logs)
	}
	stop(t, nats)
	backup := filepath.Join(t.TempDir(), "backup.jsonl")
	output(t, "", "export", "--data", data, "--out", backup)
	if export := string(must(os.ReadFile(backup))); !strings.Contains(export, `"map":"caves"`) {
		t.Errorf("the barrel is not in the export:\n%s", export)
	}
	fresh := filepath.Join(t.TempDir(), "fresh")
	if said := output(t, "", "import", world, backup, "--check", "--data", fresh); !strings.Contains(said, "would import") {
		t.Errorf("--check printed %q", said)
	}
	if _, err := os.Stat(fresh); err == nil {
		t.Error("--check made a store")
	}

	if logs := serveAndStore(t, []string{"--nats=nats://" + guardedNATS(t, "")}); !strings.Contains(logs, "ambit nats") {
		t.Errorf("nothing is said of a server that does not sync:\n%s", logs)
	}
}
