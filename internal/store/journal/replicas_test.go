package journal

import (
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

func freeAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

// natsCluster starts three servers that replicate to each other, and returns them by name.
func natsCluster(t *testing.T) map[string]*server.Server {
	routes := []*url.URL{{Scheme: "nats", Host: freeAddress(t)}, {Scheme: "nats", Host: freeAddress(t)}, {Scheme: "nats", Host: freeAddress(t)}}
	servers := map[string]*server.Server{}
	for i, route := range routes {
		port, err := strconv.Atoi(route.Port())
		must(t, err)
		s, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint("nats-", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true,
			JetStream: true, SyncAlways: true, StoreDir: t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}, Routes: routes,
		})
		must(t, err)
		s.Start()
		t.Cleanup(func() {
			s.Shutdown()
			s.WaitForShutdown()
		})
		until(t, "the server takes clients", func() bool { return s.ReadyForConnections(time.Second) })
		servers[s.Name()] = s
	}
	return servers
}

func TestLosingOneNATSServerOfThreeLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	servers := natsCluster(t)
	var urls []string
	for _, s := range servers {
		urls = append(urls, s.ClientURL())
	}
	conn := connect(t, relay.Config{URL: strings.Join(urls, ",")})
	var s *Store
	until(t, "the cluster stores the world", func() bool {
		var err error
		s, err = Open(t.Context(), conn, Config{World: "test", Joins: anyWorld})
		return err == nil
	})
	defer s.Close()

	st, _ := s.locate(key)
	var last uint64
	var numbers []uint64
	for number := range uint64(200) {
		if number == 20 {
			info, err := handleOf(t, s, st).Info(t.Context())
			must(t, err)
			if info.Config.Replicas != 3 {
				t.Fatalf("the stream has %d replicas", info.Config.Replicas)
			}
			go servers[info.Cluster.Leader].Shutdown()
		}
		last, numbers = put(t, s, nodepb.Append{After: last, Record: record(number, 0)}), append(numbers, number)
	}
	expect(t, s, last, numbers...)
}
