//go:build unix

package chaos

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/cmd/recording"
	"github.com/ambit-net/ambit/internal/cmd/replay"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/relay"
)

// regatta writes a recording of six boats that circle through several groups, ten samples a second.
func regatta(t *testing.T, length time.Duration) string {
	var text strings.Builder
	text.WriteString("t,id,x,y,z\n")
	for step := range int(length / (100 * time.Millisecond)) {
		for boat := range 6 {
			y, x := math.Sincos(float64(step)/10 + float64(boat))
			fmt.Fprintf(&text, "%.1f,boat%d,%.2f,%.2f,1\n", float64(step)/10, boat, x*float64(2+boat), y*float64(2+boat))
		}
	}
	path := filepath.Join(t.TempDir(), "regatta.csv")
	must(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

func readTrace(t *testing.T, path string) *recording.Recording {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	read, err := recording.Read(path, file)
	must(t, err)
	return read
}

// blocksOf returns the blocks of groups that a recording passes through in its own world.
func blocksOf(t *testing.T, recorded *recording.Recording) map[rendezvous.Unit]bool {
	w, err := world.Load(replay.World(recorded))
	must(t, err)
	settings, _ := w.Map(replay.MapName)
	blocks := map[rendezvous.Unit]bool{}
	for _, track := range recorded.Tracks {
		for _, sample := range track.Samples {
			key := space.Key{Kind: space.CellGrain, Map: replay.MapName, Cell: settings.CellOf(sample.At, 0)}
			blocks[rendezvous.Block(key.String())] = true
		}
	}
	return blocks
}

// spread replaces shards until the blocks are on as many as they can be, and returns how many that is. Shards have
// random names, so hashing often gives a few blocks to the same one.
func (c *cluster) spread(blocks map[rendezvous.Unit]bool) int {
	want := min(len(c.shards), len(blocks))
	for i := range 40 {
		var names []string
		eventually(c.t, "status has every shard once", func() bool {
			status, _ := admin.Client{Address: c.gateways[0].Ready()["admin"]}.Status(c.t.Context())
			names = nil
			for _, shard := range status.Shards {
				names = append(names, shard.Name)
			}
			return len(names) == len(c.shards)
		})
		owners := map[string]bool{}
		for block := range blocks {
			owners[rendezvous.New(names).BlockOwner(block)] = true
		}
		if len(owners) == want {
			return want
		}
		terminate(c.t, c.shards[i%len(c.shards)])
		c.shards[i%len(c.shards)] = c.Shard()
		c.awaitWhole()
	}
	c.t.Fatalf("%d blocks never came to be on %d shards", len(blocks), want)
	return 0
}

func TestARecordingReplaysAcrossThreeShardsAndTwoGateways(t *testing.T) {
	t.Parallel()
	for _, name := range choose([]string{"regatta"}, []string{"regatta", "quake_4on4", "crowd_bottleneck", "street_lyon"}) {
		t.Run(name, func(t *testing.T) {
			path := regatta(t, 16*time.Second)
			if name != "regatta" {
				path = testworld.Recording(t, name+".csv")
			}
			folder, recorded := t.TempDir(), readTrace(t, path)
			must(t, os.CopyFS(folder, replay.World(recorded)))
			c := start(t, folder, 1, 3, 2)
			owners := c.spread(blocksOf(t, recorded))
			// The other gateway mirrors the same groups meanwhile.
			testcluster.Do(t, dial(t, "viewer", client.Spectator, c.urls()[1]), client.View{Map: replay.MapName})
			played := ambit(t, "replay", path, "--url", c.urls()[0], "--map", replay.MapName, "--type", replay.TypeName, "--speed", "8", "--json")
			// Playing may take longer than a process is waited for.
			first, last := recorded.Tracks[0].Samples[0].T, 0.0
			for _, track := range recorded.Tracks {
				last = max(last, track.Samples[len(track.Samples)-1].T)
			}
			outlast(time.Duration((last - first) / 8 * float64(time.Second)))
			code := played.Wait()
			var report replay.Report
			must(t, json.Unmarshal([]byte(played.Stdout.String()), &report))
			if t.Log(&played.Stdout); code != 0 || report.HandOvers == 0 || report.MaxError > 0.01 {
				t.Errorf("replay exited with %d", code)
			}
			eventually(t, "each shard with a block has groups", func() bool {
				status, _ := admin.Client{Address: c.gateways[1].Ready()["admin"]}.Status(t.Context())
				busy := slices.DeleteFunc(slices.Clone(status.Shards), func(s relay.ShardStatus) bool { return s.Groups == 0 })
				return len(status.Shards) == 3 && len(status.Gateways) == 2 && len(busy) >= owners
			})
		})
	}
}

// replayThrough plays a recording on the caves, and holds its verdict back until the faults are over.
func replayThrough(t *testing.T, urls []string, length time.Duration, faults func()) {
	var (
		report        replay.Report
		err           error
		playing, calm = make(chan struct{}), make(chan struct{})
		begin         = sync.OnceFunc(func() { close(playing) })
		running       sync.WaitGroup
	)
	options := replay.Options{
		Recording: readTrace(t, regatta(t, length)), Patience: testcluster.Patience,
		Target: bots.Target{
			URL: urls[0], Map: "caves", Type: "Sailor",
			Token: func(user string, role client.Role) (string, error) { return testcluster.Token(t, user, role), nil },
		},
		Progress: func(int, int) {
			begin()
			select {
			case <-calm:
			case <-t.Context().Done():
			}
		},
	}
	t.Cleanup(running.Wait)
	running.Go(func() {
		report, err = replay.Run(t.Context(), options)
		begin()
	})
	<-playing
	began, viewer := time.Now(), watch(t, "harbourmaster", "caves", urls...)
	faults()
	outlived := time.Since(began) < length-time.Second
	viewer.report()
	close(calm)
	running.Wait()
	must(t, err)
	// A crash may lose a second of movement. Replay counts the correction as wrong, and the loss of the
	// very last move as missing, which can happen only if the faults outlast the recording.
	if t.Logf("%d hand-overs; %v", report.HandOvers, report.Err()); report.Duplicated > 0 || report.Missing > 0 && outlived || report.Updates == 0 {
		t.Errorf("the replay failed: %+v", report)
	}
}

// victim is a place in the cluster whose process is to suffer.
type victim struct {
	process func() *process
	restart func()
	// missed reports whether the others have noticed that it is frozen.
	missed func() bool
}

func TestNothingIsLostWhateverIsKilledFrozenOrStopped(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"shard", "gateway", "NATS"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			c := start(t, patientWorld(t), 1, 3, 0)
			// The replay knows one URL, so the first gateway comes back on its port.
			addresses := testcluster.FreeAddresses(t, 2)
			listen := addresses[0]
			c.gateways = []*process{c.GatewayAt(listen), c.GatewayAt(addresses[1])}
			c.awaitWhole()
			writers, viewer := startWriters(t, c.urls()...), watch(t, "viewer", market, c.urls()...)
			v := map[string]victim{
				"shard": {
					func() *process { return c.shards[0] }, func() { c.shards[0] = c.Shard() },
					func() bool { return c.agree(c.shards[1:]) },
				},
				"gateway": {
					func() *process { return c.gateways[0] }, func() { c.gateways[0] = c.GatewayAt(listen) },
					func() bool {
						status, err := admin.Client{Address: c.gateways[1].Ready()["admin"]}.Status(t.Context())
						return err == nil && len(status.Gateways) == 1
					},
				},
				"NATS": {
					func() *process { return c.NATS[0].Process }, c.NATS[0].Start,
					func() bool { return unready(c.gateways[0]) != "" && unready(c.shards[0]) != "" },
				},
			}[role]

			rounds := choose(1, 3)
			replayThrough(t, c.urls(), time.Duration(rounds)*10*time.Second, func() {
				for range rounds {
					for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTERM} {
						v.suffer(t, signal)
						measured(t, fmt.Sprintf("writes again once %s is back from signal %d", role, signal), writers.progress(), 10*time.Second)
						c.awaitWhole()
					}
				}
			})
			if role == "gateway" {
				viewer.converges(writers.audit())
			} else {
				viewer.undisturbed(writers.audit())
			}
		})
	}
}

func (v victim) suffer(t *testing.T, signal syscall.Signal) {
	v.process().Signal(signal)
	if signal == syscall.SIGSTOP {
		eventually(t, "the frozen process is missed", v.missed)
		v.process().Signal(syscall.SIGCONT)
		return
	}
	v.process().Wait()
	v.restart()
}
