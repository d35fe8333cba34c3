package chaos

import (
	"bytes"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// apart runs a test again with mounts and a network of its own, and reports whether this is that run.
func apart(t *testing.T) bool {
	const mark = "CHAOS_APART"
	if os.Getenv(mark) != "" {
		ip(t, "link set lo up")
		return true
	}
	t.Parallel()
	unshare := []string{"--map-root-user", "--mount", "--net"}
	if output, err := exec.Command("unshare", append(unshare, "ip", "rule")...).CombinedOutput(); err != nil {
		t.Skipf("this needs unshare, ip and the right to make namespaces: %v %s", err, output)
	}
	// Building may need the real network.
	testcluster.Ambit(t)
	testcluster.NATSServer(t)
	cmd := exec.Command("unshare", append(unshare, os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), mark+"=1")
	output, err := cmd.CombinedOutput()
	if t.Logf("%s", output); err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Errorf("it did not pass in its own namespaces: %v", err)
	}
	return false
}

func ip(t *testing.T, args string) {
	t.Helper()
	if output, err := exec.Command("ip", strings.Fields(args)...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v: %s", args, err, output)
	}
}

// smallDisk mounts a file system on a folder, and returns what fills it to the brim.
func smallDisk(t *testing.T, dir string) (fill func() (makeRoom func())) {
	must(t, os.MkdirAll(dir, 0o700))
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m"))
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return func() func() {
		ballast := filepath.Join(dir, "ballast")
		if err := os.WriteFile(ballast, make([]byte, 64<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
		return func() { must(t, os.Remove(ballast)) }
	}
}

const impatient = "linger: 1s\nlimits: {command_timeout: 2s}"

// refusesWrites wants a node to say what is wrong, and a write to end without an ok.
func refusesWrites(t *testing.T, node *process, writers *writerPair) {
	eventually(t, "the node is not ready", func() bool { return unready(node) != "" })
	// Larger than what may be left of a file's last page.
	write := client.Set{ID: writers.ids[0], Fields: client.Fields{"contents": make([]byte, 16<<10)}}
	if _, err := writers.writers[0].Do(testcluster.Context(t), write); !undecided(err) {
		t.Errorf("on a full disk a write gave %v", err)
	}
	if why := unready(node); !strings.Contains(why, "room") {
		t.Errorf("the node does not say that the disk needs room: %s", why)
	}
}

func TestAFullDiskUnderNATSRefusesWritesAndLosesNothing(t *testing.T) {
	if !apart(t) {
		return
	}
	c := &cluster{Processes: testcluster.NewProcesses(t, worldDir(t, "linger: 1s", impatient), 1), t: t}
	fill := smallDisk(t, c.NATS[0].Store)
	c.launch(2, 1)
	writers, viewer := startWriters(t, c.urls()...), watch(t, "viewer", market, c.urls()...)

	makeRoom := fill()
	refusesWrites(t, c.shards[0], writers)
	makeRoom()
	c.NATS[0].Kill()
	c.NATS[0].Start()
	measured(t, "writes again once NATS has room and is restarted", writers.progress(), 10*time.Second)

	// Only shards that load everything show that the files are sound.
	for i := range c.shards {
		c.shards[i].Kill()
		c.shards[i] = c.Launch("shard")
	}
	c.awaitWhole()
	viewer.undisturbed(writers.audit())
}

func TestAFullDiskUnderDevRefusesWritesAndLosesNothing(t *testing.T) {
	if !apart(t) {
		return
	}
	world, data, listen := worldDir(t, "linger: 1s", impatient), t.TempDir(), testcluster.FreeAddresses(t, 1)[0]
	fill := smallDisk(t, data)
	server := dev(t, world, data, listen)
	url := server.Ready()["url"]
	writers, viewer := startWriters(t, url), watch(t, "viewer", market, url)

	makeRoom := fill()
	refusesWrites(t, server, writers)
	if logged := server.Stderr.String(); !strings.Contains(logged, "no space left") || strings.Count(logged, "\n") > 20 {
		t.Error("the log should name the cause, in a few lines")
	}
	makeRoom()
	server.Kill()
	dev(t, world, data, listen).Ready()
	viewer.converges(writers.audit())
}

func TestShardsThatLoseEachOtherButNotNATSLoseNothingAndJoinAgain(t *testing.T) {
	if !apart(t) {
		return
	}
	c := start(t, worldDir(t), 1, 3, 1)
	writers, viewer := startWriters(t, c.urls()...), watch(t, "viewer", market, c.urls()...)

	// Rules that come before the local table apply to loopback too.
	ip(t, "rule add pref 100 lookup local")
	ip(t, "rule del pref 0")
	for _, loner := range c.shards[:choose(1, 3)] {
		rules := []string{"ipproto udp sport " + gossipPort(loner), "ipproto udp dport " + gossipPort(loner)}
		for _, shard := range c.shards {
			// Gossip over TCP comes from any port, so all of it stops.
			rules = append(rules, "ipproto tcp dport "+gossipPort(shard))
		}
		for _, rule := range rules {
			ip(t, "rule add pref 10 "+rule+" blackhole")
		}
		eventually(t, "all serve, and the third counts its cut links", func() bool { return c.agree(c.shards) && cutLinks(loner, "gossip") == 2 })
		writers.progress()

		// Memberlist stops gossiping to the dead after 30 s.
		outlast(choose(0, 35*time.Second))
		writers.progress()
		for range rules {
			ip(t, "rule del pref 10")
		}
		healed := time.Now()
		eventually(t, "the shard counts no cut link", func() bool { return cutLinks(loner, "gossip") == 0 })
		c.awaitWhole()
		measured(t, "gossip again after it healed", time.Since(healed), 10*time.Second)
		writers.progress()
	}
	viewer.undisturbed(writers.audit())
	c.awaitStatus(barrels)
}

func gossipPort(shard *process) string {
	_, port, _ := net.SplitHostPort(shard.Ready()["gossip"])
	return port
}
