package chaos

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func barrel(group, bytes int) client.Spawn {
	return client.Spawn{Type: "Barrel", Map: "coast", At: client.Point{float64(20*group + 10), 10, 5}, Fields: client.Fields{"contents": make([]byte, bytes)}}
}

func TestAWriteOutlastsNATSLoweringItsLargestMessage(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t), 1, 1, 1)
	ops := dial(t, "ops", client.Server, c.urls()...)
	id := testcluster.Do(t, ops, barrel(0, 1)).ID

	server := c.NATS[0]
	file := filepath.Join(filepath.Dir(server.Store), "nats.conf")
	settings, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, append(settings, "max_payload: 100000\n"...), 0o600))
	server.Signal(syscall.SIGHUP)
	server.Await(&server.Stderr, "Reloaded server configuration")

	_, err = settle(t, ops, client.Set{ID: id, Fields: client.Fields{"contents": make([]byte, 200_000), "stock": 7}})
	must(t, err)
	c.shards[0].Await(&c.shards[0].Stderr, "Maximum Payload")
	c.awaitWhole()
}

func TestAGatewayAtItsOpenFileLimitSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t), 1, 1, 1)
	gateway := c.gateways[0]
	var usual unix.Rlimit
	must(t, unix.Prlimit(gateway.PID(), unix.RLIMIT_NOFILE, nil, &usual))
	must(t, unix.Prlimit(gateway.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))

	address, err := url.Parse(c.urls()[0])
	must(t, err)
	conn, err := net.Dial("tcp", address.Host)
	must(t, err)
	defer conn.Close()
	gateway.Await(&gateway.Stderr, "too many open files")

	must(t, unix.Prlimit(gateway.PID(), unix.RLIMIT_NOFILE, &usual, nil))
	dial(t, "ada", client.Player, c.urls()...)
	if counted := metric(gateway, "ambit_gateway_connections_refused_total", `cause="cannot_accept"`); counted < 1 {
		t.Errorf("the gateway counted %v failures to accept", counted)
	}
}

func TestAShardNearItsMemoryLimitRefusesGrowthAndThenUnloadsUnusedGroups(t *testing.T) {
	t.Parallel()
	const limit, size, groups = 64 << 20, 200_000, 8
	c := &cluster{Processes: testcluster.StartProcesses(t, worldDir(t)), t: t}
	c.Env = []string{fmt.Sprint("GOMEMLIMIT=", limit)}
	shard := c.Shard()
	c.Env = nil
	c.gateways = append(c.gateways, c.Gateway())
	ops := dial(t, "ops", client.Server, c.urls()...)
	watched := testcluster.Do(t, ops, barrel(-10, 1)).ID
	viewer := dial(t, "viewer", client.Spectator, c.urls()...)
	testcluster.Do(t, viewer, client.View{Map: "coast", At: barrel(-10, 1).At})

	// All groups are in use, so nothing can be unloaded.
	var ids []client.ID
	for {
		reply, err := ops.Do(t.Context(), barrel(len(ids)%groups, size))
		if errors.Is(err, client.ErrUnavailable) && strings.Contains(err.Error(), "memory") {
			break
		}
		must(t, err)
		ids = append(ids, reply.ID)
		if len(ids)*size > 2*limit {
			t.Fatalf("the shard took %d MiB, with a limit of %d", len(ids)*size>>20, limit>>20)
		}
	}
	t.Logf("growth was refused at %d MiB of %d", len(ids)*size>>20, limit>>20)
	shard.Await(&shard.Stderr, "near the memory limit")
	testcluster.Do(t, ops, client.Set{ID: watched, Fields: client.Fields{"stock": 7}})

	// This is long before idle_timeout, which is a minute.
	eventually(t, "the unused groups have left", func() bool { return metric(shard, "ambit_memory_pressure") == 0 })
	testcluster.Do(t, ops, barrel(0, size))
	testcluster.Eventually(t, "the viewer has the write", func() bool {
		e, held := viewer.Entity(watched)
		return held && e.Field("stock").Int() == 7
	})
	for _, id := range ids[:3*groups/2] {
		get(t, ops, client.Get{ID: id})
	}
}

func TestAGatewayNearItsMemoryLimitShedsViewersToAnother(t *testing.T) {
	t.Parallel()
	const limit, size = 48 << 20, 200_000
	c := start(t, worldDir(t), 1, 1, 1)
	c.Env = []string{fmt.Sprint("GOMEMLIMIT=", limit)}
	small := c.Gateway()
	urls := append([]string{small.Ready()["url"]}, c.urls()...)
	ops, viewer := dial(t, "ops", client.Server, c.urls()...), dial(t, "viewer", client.Spectator, urls...)
	testcluster.Do(t, viewer, client.View{Map: "coast", At: barrel(0, 0).At})

	// The gateway mirrors all that its viewer looks at.
	var last client.ID
	for spawned := 0; metric(small, "ambit_gateway_connections_refused_total", `cause="memory"`) < 1; spawned++ {
		if spawned*size > 2*limit {
			t.Fatalf("the gateway holds %d MiB, with a limit of %d", spawned*size>>20, limit>>20)
		}
		last = testcluster.Do(t, ops, barrel(0, size)).ID
	}
	small.Await(&small.Stderr, "near the memory limit")
	eventually(t, "the viewer has resumed at the other gateway", func() bool {
		return metric(c.gateways[0], "ambit_gateway_clients") == 2
	})
	dial(t, "newcomer", client.Player, urls[0]) // It has room again.
	testcluster.Eventually(t, "the viewer has all", func() bool {
		_, held := viewer.Entity(last)
		return held
	})
}
