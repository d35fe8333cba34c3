//go:build unix

package chaos

import (
	"bufio"
	"encoding/json"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestAKilledShardLosesNothingAndComesBackOnAnyPort(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t), 1, 3, 1)
	writers, viewer := startWriters(t, c.urls()...), watch(t, "viewer", market, c.urls()...)
	c.awaitStatus(barrels)

	c.shards[0].Kill()
	measured(t, "writes again after kill -9 of a shard", writers.progress(), 2*time.Second)

	ports := testcluster.FreeAddresses(t, 2)
	for _, flags := range [][]string{{"--gossip", ports[0], "--rpc", ports[1]}, {"--gossip", ports[0], "--rpc", ports[1]}, nil} {
		c.shards[0].Kill()
		c.shards[0] = c.Shard(flags...)
		c.awaitWhole()
		writers.progress()
	}
	viewer.undisturbed(writers.audit())
	c.awaitStatus(barrels)
}

func TestAShardThatIsPausedAgainAndAgainIsNotTakenToHaveExited(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t), 1, 3, 1)
	writers := startWriters(t, c.urls()...)
	for i := range choose(3, 30) {
		// That is long enough for several probes.
		c.shards[i%3].Signal(syscall.SIGSTOP)
		outlast(1200 * time.Millisecond)
		c.shards[i%3].Signal(syscall.SIGCONT)
		writers.progress()
	}
	writers.audit()
	takeOvers := 0
	for _, shard := range c.shards {
		log := shard.Stderr.String()
		takeOvers += strings.Count(log, "taking over its grains")
		if strings.Contains(log, "a shard has exited") {
			t.Errorf("a shard took another for dead:\n%s", log)
		}
	}
	t.Logf("MEASURED take-overs of any kind from a paused shard: %d", takeOvers)
}

func TestAFrozenShardIsFencedAndRejoins(t *testing.T) {
	t.Parallel()
	for _, freeze := range choose([]time.Duration{0}, []time.Duration{15 * time.Second, 90 * time.Second}) {
		t.Run("at least "+freeze.String(), func(t *testing.T) {
			t.Parallel()
			c := start(t, worldDir(t), 1, 1, 1)
			for range 2 {
				c.shards = append(c.shards, c.Shard("--join", c.shards[0].Ready()["gossip"]))
			}
			c.awaitWhole()
			writers, viewer := startWriters(t, c.urls()...), watch(t, "viewer", market, c.urls()...)

			c.shards[0].Signal(syscall.SIGSTOP)
			took := writers.progress()
			measured(t, "writes again after SIGSTOP of a shard", took, 10*time.Second)
			outlast(freeze - took)
			c.shards[0].Signal(syscall.SIGCONT)
			measured(t, "writes after SIGCONT", writers.progress(), 10*time.Second)
			c.awaitWhole()
			viewer.undisturbed(writers.audit())
			c.awaitStatus(barrels)
		})
	}
}

func TestShardsJoinAndRestartInTurnWhileExportsRun(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t), 1, 1, 1)
	writers, viewer := startWriters(t, c.urls()...), watch(t, "viewer", market, c.urls()...)
	c.shards = append(c.shards, c.Launch("shard"), c.Launch("shard"))
	c.awaitWhole()
	for i := range c.shards {
		before := writers.stocks()
		export := ambit(t, "export", "--nats", c.NATS[0].URL)
		terminate(t, c.shards[i])
		c.shards[i] = c.Shard()
		checkExport(t, export, before)
		c.awaitWhole()
		writers.progress()
	}
	viewer.undisturbed(writers.audit())
	c.awaitStatus(barrels)
}

// checkExport wants each barrel once, with at least the writes that were acknowledged before the export began.
func checkExport(t *testing.T, export *process, before map[client.ID]int64) {
	t.Helper()
	if code := export.Wait(); code != 0 {
		t.Fatalf("export exited with %d", code)
	}
	for lines := bufio.NewScanner(strings.NewReader(export.Stdout.String())); lines.Scan(); {
		var line struct {
			Kind, Map string
			ID        client.ID
			Fields    struct{ Stock int64 }
		}
		must(t, json.Unmarshal(lines.Bytes(), &line))
		if line.Kind != "entity" || line.Map != market {
			continue
		}
		if least, wanted := before[line.ID]; !wanted || line.Fields.Stock < least {
			t.Errorf("the export has %s twice, or with less than the stock %d: %s", line.ID, least, lines.Text())
		}
		delete(before, line.ID)
	}
	if len(before) > 0 {
		t.Errorf("the export lacks %v", before)
	}
}
