//go:build unix

// Package chaos kills, freezes and replaces real processes while clients work, and checks that
// nothing is lost or doubled. It judges no times, since a busy machine would fail it: it logs them.
// AMBIT_LONG=1 adds the long and the large cases.
package chaos

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/relay"
)

type process = testcluster.Process

var long = os.Getenv("AMBIT_LONG") != ""

func onlyLong(t *testing.T) {
	if !long {
		t.Skip("set AMBIT_LONG=1, or run make chaos")
	}
}

// choose returns the first for the short run, and the second for the long.
func choose[T any](short, whole T) T {
	if long {
		return whole
	}
	return short
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// measured logs a time beside its goal and the machine's load.
func measured(t *testing.T, what string, took, goal time.Duration) {
	t.Helper()
	averages, _ := os.ReadFile("/proc/loadavg")
	load, _, _ := strings.Cut(string(averages), " ")
	t.Logf("MEASURED %s: %v (goal %v, load %s)", what, took.Round(time.Millisecond), goal, load)
}

// eventually is testcluster.Eventually for a condition that costs the nodes something.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	pace := time.NewTicker(50 * time.Millisecond)
	defer pace.Stop()
	testcluster.Eventually(t, what, func() bool {
		<-pace.C
		return holds()
	})
}

// outlast is for faults whose length is the point.
func outlast(d time.Duration) { <-time.After(d) }

// worldDir writes the test world to a folder, with each first text of a pair replaced by the second.
func worldDir(t *testing.T, pairs ...string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, testworld.FS()))
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	for pair := range slices.Chunk(pairs, 2) {
		found := false
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(t, err)
			found = found || strings.Contains(string(text), pair[0])
			must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(text), pair[0], pair[1])), 0o600))
		}
		if !found {
			t.Fatalf("the test world has no %q", pair[0])
		}
	}
	return dir
}

// patientWorld gives players time to find another gateway on a busy machine.
func patientWorld(t *testing.T, pairs ...string) string {
	return worldDir(t, append(pairs, "linger: 1s", "linger: 60s")...)
}

type cluster struct {
	*testcluster.Processes
	t                *testing.T
	shards, gateways []*process
}

// start returns when all shards share the world.
func start(t *testing.T, world string, natsServers, shards, gateways int) *cluster {
	c := &cluster{Processes: testcluster.NewProcesses(t, world, natsServers), t: t}
	c.launch(shards, gateways)
	return c
}

func (c *cluster) launch(shards, gateways int) {
	for _, server := range c.NATS {
		server.Start()
	}
	for range shards {
		c.shards = append(c.shards, c.Launch("shard"))
	}
	for range gateways {
		c.gateways = append(c.gateways, c.Launch("gateway", "--udp", anyPort))
	}
	c.awaitWhole()
}

// Gateway starts a gateway that serves UDP too.
func (c *cluster) Gateway(flags ...string) *process {
	c.t.Helper()
	return c.Processes.Gateway(append(flags, "--udp", anyPort)...)
}

// awaitWhole waits until every node is ready, and each shard counts all the others.
func (c *cluster) awaitWhole() {
	c.t.Helper()
	eventually(c.t, "the nodes are ready and agree on the members", func() bool {
		return !slices.ContainsFunc(slices.Concat(c.shards, c.gateways), func(p *process) bool { return unready(p) != "" }) && c.agree(c.shards)
	})
}

var membersMetric = regexp.MustCompile(`(?m)^ambit_shard_members\S* (\d+)$`)

// agree reports whether each of the shards counts just that many members.
func (c *cluster) agree(shards []*process) bool {
	for _, shard := range shards {
		_, metrics := fetch(shard, "/metrics")
		if found := membersMetric.FindStringSubmatch(metrics); found == nil || found[1] != strconv.Itoa(len(shards)) {
			return false
		}
	}
	return true
}

func fetch(node *process, path string) (ok bool, body string) {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(node.Ready()["admin"] + path)
	if err != nil {
		return false, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return err == nil && response.StatusCode == http.StatusOK, string(text)
}

// unready says why a node is not ready, or nothing.
func unready(node *process) string {
	if ok, why := fetch(node, "/readyz"); !ok {
		return why
	}
	return ""
}

// awaitStatus waits until status lists each shard once, each with groups, and counts each entity once.
func (c *cluster) awaitStatus(entities int) (status relay.Status) {
	c.t.Helper()
	defer func() {
		if c.t.Failed() {
			c.t.Logf("the last status was %+v; wanted %d entities", status, entities)
		}
	}()
	eventually(c.t, "status has every shard and entity once", func() bool {
		status, _ = admin.Client{Address: c.gateways[0].Ready()["admin"]}.Status(c.t.Context())
		total, shared := 0, true
		for _, shard := range status.Shards {
			total, shared = total+shard.Entities, shared && shard.Groups > 0
		}
		return len(status.Shards) == len(c.shards) && shared && total == entities
	})
	return status
}

func (c *cluster) urls() (urls []string) {
	for _, gateway := range c.gateways {
		urls = append(urls, gateway.Ready()["url"])
	}
	return urls
}

// dial connects to the first of the URLs, with the rest to fall back on. Half of all users move to UDP, so that each
// fault meets both transports. The second bit of a name's last byte decides, since the first often picks the gateway.
func dial(t *testing.T, user string, role client.Role, urls ...string) *client.Client {
	t.Helper()
	transports := [2]client.Transport{client.TransportWebSocket, client.TransportAuto}
	return dialBy(t, transports[user[len(user)-1]>>1&1], user, role, urls...)
}

// dialBy tries again, since on a busy machine a gateway may miss its shards for a moment.
func dialBy(t *testing.T, transport client.Transport, user string, role client.Role, urls ...string) (c *client.Client) {
	t.Helper()
	options := client.Options{Token: testcluster.Token(t, user, role), Fallbacks: urls[1:], Transport: transport}
	said := ""
	testcluster.Eventually(t, user+" is connected", func() bool {
		var err error
		if c, err = client.Dial(t.Context(), urls[0], options); err != nil {
			if err.Error() != said {
				said = err.Error()
				t.Log(said)
			}
			outlast(100 * time.Millisecond)
		}
		return err == nil
	})
	t.Cleanup(c.Close)
	return c
}

// terminate checks that a node drains and exits cleanly.
func terminate(t *testing.T, node *process) {
	t.Helper()
	node.Signal(syscall.SIGTERM)
	if code := node.Wait(); code != 0 {
		t.Fatalf("after SIGTERM a node exited with %d", code)
	}
}

// ambit starts a command with the cluster's secrets.
func ambit(t *testing.T, args ...string) *process {
	return testcluster.Run(t, testcluster.Secrets(), testcluster.Ambit(t), args...)
}

// dev starts ambit dev on a data folder, and does not wait for it.
func dev(t *testing.T, world, data, listen string) *process {
	return ambit(t, "dev", world, "--data", data, "--listen", listen, "--admin", anyPort)
}

const anyPort = "127.0.0.1:0"

func undecided(err error) bool {
	return errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnknown)
}

// settle repeats a command until it has a definite outcome.
func settle(t *testing.T, c *client.Client, command client.Command) (reply client.Reply, err error) {
	t.Helper()
	testcluster.Eventually(t, "a command has an outcome", func() bool {
		reply, err = c.Do(t.Context(), command)
		return !undecided(err)
	})
	return reply, err
}

// get returns an entity that must exist.
func get(t *testing.T, c *client.Client, which client.Get) client.Record {
	t.Helper()
	reply, err := settle(t, c, which)
	must(t, err)
	return reply.Entities[0]
}

func exists(t *testing.T, c *client.Client, which client.Get) bool {
	t.Helper()
	_, err := settle(t, c, which)
	if !errors.Is(err, client.ErrNotFound) {
		must(t, err)
	}
	return err == nil
}

// metric returns the value of a node's first series that has the name and the labels, or -1.
func metric(node *process, name string, labels ...string) float64 {
	_, metrics := fetch(node, "/metrics")
	for line := range strings.Lines(metrics) {
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		if strings.HasPrefix(line, name+"{") && !slices.ContainsFunc(labels, lacks) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			return value
		}
	}
	return -1
}
