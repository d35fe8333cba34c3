package soak

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testrace"
	"github.com/ambit-net/ambit/internal/world"
)

const anyPort = "127.0.0.1:0"

const (
	goroutines = iota
	heap
	subscriptions
	journals
	journalBytes
	files
	gauges
)

var gaugeNames = [gauges]string{"goroutines", "heap bytes", "subscriptions", "journals", "journal bytes", "file bytes"}

type sample [gauges]float64

func (s sample) String() string {
	var parts []string
	for g, value := range s {
		parts = append(parts, fmt.Sprintf("%.0f %s", value, gaugeNames[g]))
	}
	return strings.Join(parts, ", ")
}

type cluster struct {
	t                *testing.T
	urls             []string
	dataDir, monitor string
}

func startCluster(t *testing.T, w *world.World) *cluster {
	addresses := testcluster.FreeAddresses(t, 2)
	c := &cluster{t: t, dataDir: t.TempDir(), monitor: "http://" + addresses[1]}
	host, port, _ := net.SplitHostPort(addresses[0])
	_, monitorPort, _ := net.SplitHostPort(addresses[1])
	nats := testcluster.Run(t, nil, testcluster.NATSServer(t), "-js", "-sd", c.dataDir, "-a", host, "-p", port, "-m", monitorPort)
	nats.Await(&nats.Stderr, "Server is ready")

	config := node.Config{World: w, Admin: anyPort, AdminToken: testcluster.AdminToken, Log: testcluster.Log(t)}
	joined := node.Cluster{NATS: "nats://" + addresses[0], Secret: testcluster.ClusterSecret}
	serving := func(n *node.Node, err error) *node.Node {
		if err == nil {
			t.Cleanup(n.Close)
			err = n.WaitReady(testcluster.Context(t))
		}
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	for i := range 2 {
		// The race detector faults Proto.Actor for a second remoting in one process, as cluster/transport_race.go says.
		if i == 0 || !testrace.Enabled {
			serving(node.StartShard(config, joined, node.Peering{}))
		}
		gateway := serving(node.StartGateway(config, joined, node.Access{Listen: anyPort, TokenSecret: testcluster.TokenSecret}))
		c.urls = append(c.urls, gateway.URL())
		t.Logf("the heap can be profiled at %s/debug/pprof/, with the password %q", gateway.AdminURL(), testcluster.AdminToken)
	}
	return c
}

func (c *cluster) ask(path string, answer any) {
	response, err := http.Get(c.monitor + path)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(answer); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) sample() sample {
	var server struct{ Subscriptions float64 }
	var store struct {
		Storage  float64
		Accounts []struct {
			Streams []struct {
				State struct {
					Subjects float64 `json:"num_subjects"`
				}
			} `json:"stream_detail"`
		} `json:"account_details"`
	}
	c.ask("/varz", &server)
	c.ask("/jsz?streams=true", &store)
	s := sample{
		goroutines: float64(runtime.NumGoroutine()), heap: float64(liveHeap()),
		subscriptions: server.Subscriptions, journalBytes: store.Storage, files: bytesIn(c.dataDir),
	}
	for _, account := range store.Accounts {
		for _, stream := range account.Streams {
			s[journals] += stream.State.Subjects
		}
	}
	if slices.Contains(s[:], 0) {
		c.t.Fatalf("a gauge is not being read: %v", s)
	}
	return s
}

// bytesIn skips files that vanish while it counts.
func bytesIn(dir string) (total float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += float64(info.Size())
			}
		}
		return nil
	})
	return total
}
