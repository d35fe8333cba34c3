package chaos

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestAShardThatIsCutFromTheOthersGoesOnThroughNATSAndLosesNothing(t *testing.T) {
	if !apart(t) {
		return
	}
	const ripples = 54
	c := &cluster{Processes: testcluster.StartProcesses(t, worldDir(t)), t: t}
	rpc := testcluster.FreeAddresses(t, 3)
	for _, address := range rpc {
		c.shards = append(c.shards, c.Shard("--rpc", address))
	}
	c.gateways = append(c.gateways, c.Gateway())
	c.awaitWhole()
	ops := dial(t, "ops", client.Server, c.urls()...)
	place := func(i, row int) client.Point { return client.Point{float64(20*i + 10), float64(20*row + 10), 5} }
	var ids []client.ID
	for i := range ripples {
		ids = append(ids, testcluster.Do(t, ops, client.Spawn{Type: "Ripple", Map: "coast", At: place(i, 0)}).ID)
	}
	// Transient entities are in no journal, so they show whether any group was loaded from one.
	cross := func(row int) {
		t.Helper()
		for i, id := range ids {
			testcluster.Do(t, ops, client.Teleport{ID: id, At: place(i, row)})
			testcluster.Do(t, ops, client.Set{ID: id, Edits: []client.Edit{{Field: "size", Add: 1}}})
			if size := get(t, ops, client.Get{ID: id}).Field("size").Int(); size != int64(row) {
				t.Fatalf("after %d crossings an entity has counted %d", row, size)
			}
		}
	}

	// Rules that come before the local table apply to loopback too. TCP comes from any port, so all of it stops.
	ip(t, "rule add pref 100 lookup local")
	ip(t, "rule del pref 0")
	loner := c.shards[0]
	rules := []string{"udp sport " + gossipPort(loner), "udp dport " + gossipPort(loner)}
	for i, shard := range c.shards {
		_, port, _ := net.SplitHostPort(rpc[i])
		rules = append(rules, "tcp dport "+port, "tcp dport "+gossipPort(shard))
	}
	for _, rule := range rules {
		ip(t, "rule add pref 10 ipproto "+rule+" blackhole")
	}
	cut := time.Now()
	cross(1)
	measured(t, "54 crossings in a row from the moment of the cut", time.Since(cut), 5*time.Second)

	eventually(t, "the shard counts its cut links", func() bool { return cutLinks(loner, "rpc") == 2 && cutLinks(loner, "gossip") == 2 })
	for _, shard := range c.shards[1:] {
		shard.Await(&shard.Stderr, "link=rpc address="+rpc[0])
	}
	cross(2)

	began := time.Now()
	for _, shard := range c.shards[1:] {
		terminate(t, shard)
	}
	measured(t, "two drains over cut links", time.Since(began), 2*time.Second)
	cross(3)
	if strings.Contains(loner.Stderr.String(), "taking over its grains") {
		t.Error("a shard that was only cut off was taken for dead")
	}
}

func cutLinks(shard *process, link string) float64 {
	return metric(shard, "ambit_shard_cut_links", `link="`+link+`"`)
}
