package journal

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

func freeAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

func TestLosingOneNATSServerOfThreeLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	routes := []string{freeAddress(t), freeAddress(t), freeAddress(t)}
	servers := map[string]*relay.Server{}
	var urls []string
	for i, route := range routes {
		name := fmt.Sprint("nats-", i)
		servers[name] = serve(t, relay.ServerConfig{Name: name, DataDir: t.TempDir(), Listen: "127.0.0.1:0", ClusterListen: route, Routes: routes})
		urls = append(urls, servers[name].URL())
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
			go servers[info.Cluster.Leader].Close()
		}
		last, numbers = put(t, s, nodepb.Append{After: last, Record: record(number, 0)}), append(numbers, number)
	}
	expect(t, s, last, numbers...)
}
