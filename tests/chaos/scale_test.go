//go:build unix

package chaos

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// The tests in this file measure, so they run one at a time.

func TestUnderBotsAShardIsAddedAndEveryNodeReplaced(t *testing.T) {
	onlyLong(t)
	const bots, columns, spacing = 500, 25, 16.0
	c := start(t, patientWorld(t), 1, 3, 2)
	// Replacements take the same ports, as they would stand behind one balancer.
	listen := testcluster.FreeAddresses(t, 2)
	for i := range c.gateways {
		terminate(t, c.gateways[i])
		c.gateways[i] = c.GatewayAt(listen[i])
	}
	urls := c.urls()
	place := func(bot int, elapsed time.Duration) client.Point {
		y, x := math.Sincos(elapsed.Seconds()/2 + float64(bot))
		return client.Point{(float64(bot%columns)-columns/2)*spacing + 4*x, (float64(bot/columns)-bots/columns/2)*spacing + 4*y, 1}
	}
	players := make([]*player, bots)
	for i := range players {
		players[i] = join(t, dial(t, fmt.Sprint("bot", i), client.Player, urls[i%2], urls[1-i%2]), "coast")
		testcluster.Do(t, players[i].Client, client.Set{ID: players[i].sailor, At: new(place(i, 0))})
	}
	began, stop := time.Now(), make(chan struct{})
	var moving sync.WaitGroup
	moving.Go(func() {
		for pace := time.NewTicker(100 * time.Millisecond); t.Context().Err() == nil; {
			select {
			case <-stop:
				return
			case <-pace.C:
			}
			for i, p := range players {
				_ = p.Move(p.sailor, place(i, time.Since(began)))
			}
		}
	})
	t.Cleanup(moving.Wait)
	writers, viewer, crowd := startWriters(t, urls...), watch(t, "viewer", market, urls...), watchPauses(t, urls, place(bots/2+columns/2, 0))
	writers.progress()
	measured(t, "longest pause in view with no fault", crowd.longest(), time.Second)

	c.shards = append(c.shards, c.Shard())
	c.awaitWhole()
	writers.progress()
	measured(t, "longest pause in view while a shard joins", crowd.longest(), time.Second)
	// Groups are dealt out by the block, and the bots stand in only two dozen of those.
	eventually(t, "each of four shards has a share of the groups", func() bool {
		status, _ := admin.Client{Address: c.gateways[0].Ready()["admin"]}.Status(t.Context())
		least, most, total := math.MaxInt, 0, 0
		for _, shard := range status.Shards {
			least, most, total = min(least, shard.Groups), max(most, shard.Groups), total+shard.Groups
		}
		t.Logf("the shards hold from %d to %d of %d groups", least, most, total)
		return len(status.Shards) == 4 && least > 0 && 100*most < 65*total
	})
	for i := range c.shards {
		terminate(t, c.shards[i])
		c.shards[i] = c.Shard()
		c.awaitWhole()
		writers.progress()
		measured(t, "longest pause in view while a shard is replaced", crowd.longest(), time.Second)
	}
	for i := range c.gateways {
		terminate(t, c.gateways[i])
		c.gateways[i] = c.GatewayAt(listen[i])
		c.awaitWhole()
		writers.progress()
	}

	close(stop)
	moving.Wait()
	viewer.converges(writers.audit())
	for i, p := range players {
		last := client.Point{float64(i%columns) * spacing, float64(i/columns) * spacing, 2}
		_, err := settle(t, p.Client, client.Set{ID: p.sailor, At: &last})
		must(t, err)
		if got := get(t, writers.writers[0], client.Get{ID: p.sailor}).At(); got != last {
			t.Errorf("bot %d is at %v, and not %v", i, got, last)
		}
	}
	c.awaitStatus(bots + barrels + placedOnCoast)
}

func TestManyInstancesAreMadeAtOnce(t *testing.T) {
	count := choose(20, 500)
	c := start(t, worldDir(t), 1, choose(1, 3), 1)
	ops, began := dial(t, "ops", client.Server, c.urls()...), time.Now()
	hoards := sendAll(t, ops, count, func(i int) client.Command { return client.Get{Map: fmt.Sprint("wreck/", i), Name: "hoard"} })
	measured(t, fmt.Sprint(count, " instances with their placed entities"), time.Since(began), 10*time.Second)
	ids := map[client.ID]bool{}
	for _, hoard := range hoards {
		ids[hoard.Entities[0].ID()] = true
	}
	if len(ids) != count {
		t.Errorf("%d instances have %d hoards", count, len(ids))
	}
	c.awaitStatus(count)
}

func TestALargeStoredWorldServesItsFirstViewerAtOnce(t *testing.T) {
	side := choose(50, 1000)
	world, data, path := worldDir(t), t.TempDir(), filepath.Join(t.TempDir(), "large.jsonl")
	file, err := os.Create(path)
	must(t, err)
	lines := bufio.NewWriter(file)
	fmt.Fprintln(lines, `{"kind":"header","format":1}`)
	for i := range side * side {
		fmt.Fprintf(lines, `{"kind":"entity","type":"Barrel","map":"caves","at":[%d,%d,1],"name":"b%d","fields":{"stock":%[3]d}}`+"\n", 2*(i%side), 2*(i/side), i)
	}
	fmt.Fprintln(lines, `{"kind":"end"}`)
	must(t, lines.Flush())
	must(t, file.Close())
	// These may take longer than a process of the test cluster is waited for.
	run := func(args ...string) (lines int) {
		began, cmd := time.Now(), exec.CommandContext(t.Context(), testcluster.Ambit(t), append(args, "--data", data)...)
		cmd.Stderr = t.Output()
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		for scanner := bufio.NewScanner(out); scanner.Scan(); {
			lines++
		}
		must(t, cmd.Wait())
		t.Logf("MEASURED %s of %d entities: %v, %v of CPU", args[0], side*side, time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		return lines
	}
	run("import", world, path)

	began := time.Now()
	server := dev(t, world, data, anyPort)
	url := server.Ready()["url"]
	viewer := watch(t, "viewer", "caves", url)
	measured(t, fmt.Sprint("first view of ", side*side, " stored entities"), time.Since(began), 5*time.Second)
	if !slices.ContainsFunc(viewer.Entities(), func(e client.Entity) bool { return e.Name() == "b1" }) {
		t.Errorf("the viewer has %d entities, and not the one beside it", len(viewer.Entities()))
	}
	join(t, dial(t, "ada", client.Player, url), market)
	measured(t, "first player with a sailor", time.Since(began), 5*time.Second)
	last := side*side - 1
	if got := get(t, dial(t, "ops", client.Server, url), client.Get{Map: "caves", Name: fmt.Sprint("b", last)}).Field("stock").Int(); got != int64(last) {
		t.Errorf("the last barrel has the stock %d", got)
	}
	terminate(t, server)
	if lines := run("export"); lines < side*side+2 {
		t.Errorf("the export has %d lines", lines)
	}
}

// pauses notes the longest time for which a moving entity in view stood still.
type pauses struct {
	mu      sync.Mutex
	movedAt map[client.ID]time.Time
	most    time.Duration
}

func watchPauses(t *testing.T, urls []string, at client.Point) *pauses {
	p, viewer := &pauses{movedAt: map[client.ID]time.Time{}}, dial(t, "timekeeper", client.Spectator, urls...)
	viewer.Listen(client.Listener{
		Move: func(e client.Entity, _ client.Motion) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if last, known := p.movedAt[e.ID()]; known {
				p.most = max(p.most, time.Since(last))
			}
			p.movedAt[e.ID()] = time.Now()
		},
		Remove: func(e client.Entity, _ bool) {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.movedAt, e.ID())
		},
	})
	testcluster.Do(t, viewer, client.View{Map: "coast", At: at})
	return p
}

// longest starts afresh after each call.
func (p *pauses) longest() (most time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	most, p.most = p.most, 0
	return most
}
