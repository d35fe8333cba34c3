package main

import (
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/cmd/bench"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// traffic is a number of envelopes and their bytes.
type traffic struct{ messages, bytes float64 }

func (t traffic) plus(other traffic) traffic {
	return traffic{t.messages + other.messages, t.bytes + other.bytes}
}

func (t traffic) times(factor float64) traffic {
	return traffic{t.messages * factor, t.bytes * factor}
}

// counts is all that has happened in the measured time. A shard's mail to its own grains counts only for those grains.
type counts struct {
	// in and out are by node. in leaves out the broadcasts, which go to all gateways and so grow with their number.
	in, out    map[string]traffic
	broadcasts traffic
	// published and delivered are what enters and leaves NATS, and rpc what goes from shard to shard.
	published, delivered, rpc traffic
	// ofGrain is what each grain has been sent, and has sent.
	ofGrain map[string]traffic

	appends   appendCounts
	appendsOf map[string]int

	frames, clientBytes, steered int
}

func newCounts() counts {
	return counts{in: map[string]traffic{}, out: map[string]traffic{}, ofGrain: map[string]traffic{}, appendsOf: map[string]int{}}
}

func isShard(node string) bool { return strings.HasPrefix(node, "shard") }

func (a *arena) countMessage(from string, to []string, envelope *nodepb.Envelope, bytes int) {
	c, one := &a.counts, traffic{1, float64(bytes)}
	if isShard(from) {
		c.ofGrain[envelope.GetFrom()] = c.ofGrain[envelope.GetFrom()].plus(one)
	}
	if key := envelope.GetTo(); envelope.GetRoute() == nodepb.Route_ROUTE_GRAIN {
		c.ofGrain[key] = c.ofGrain[key].plus(one)
		a.mailBytes[key] += bytes
	}
	switch {
	case isShard(from) && from == to[0]:
		return
	case envelope.GetRoute() == nodepb.Route_ROUTE_GATEWAYS:
		c.broadcasts = c.broadcasts.plus(one)
		to = nil
	case isShard(from) && isShard(to[0]):
		c.rpc = c.rpc.plus(one)
	default:
		c.published, c.delivered = c.published.plus(one), c.delivered.plus(one.times(float64(len(to))))
	}
	c.out[from] = c.out[from].plus(one)
	for _, node := range to {
		c.in[node] = c.in[node].plus(one)
	}
}

// figures is the load of a cluster in one second.
type figures struct {
	size
	// The traffic of gateways and shards is that of the busiest one, without the broadcasts.
	gatewayIn, gatewayOut, shardIn, shardOut traffic
	followedGroups, shardAppends             float64
	broadcasts, published, delivered, rpc    traffic
	// mapGrain is the traffic of the map's own group, and partition that of the directory's busiest.
	mapGrain, partition traffic

	appends                    [causes]float64
	trims, writes, storedBytes float64
	handOvers, steered         float64
	frames, clientBytes        float64
}

// measure runs the arena for a while.
func (a *arena) measure(s size, d time.Duration) figures {
	a.counts = newCounts()
	a.Run(d)
	c, perSecond := &a.counts, 1/d.Seconds()
	rate := func(count int) float64 { return float64(count) * perSecond }
	f := figures{
		size:      s,
		gatewayIn: busiest(c.in, "gateway", perSecond), gatewayOut: busiest(c.out, "gateway", perSecond),
		shardIn: busiest(c.in, "shard", perSecond), shardOut: busiest(c.out, "shard", perSecond),
		broadcasts: c.broadcasts.times(perSecond), rpc: c.rpc.times(perSecond),
		published: c.published.times(perSecond), delivered: c.delivered.times(perSecond),
		mapGrain: c.ofGrain[space.MapKey(bench.MapName).String()].times(perSecond), partition: busiest(c.ofGrain, ":", perSecond),
		trims: rate(c.appends.snapshots), writes: rate(c.appends.writes()), storedBytes: rate(c.appends.bytes),
		handOvers: rate(c.appends.handOvers), steered: rate(c.steered), frames: rate(c.frames), clientBytes: rate(c.clientBytes),
	}
	for why, count := range c.appends.byCause {
		f.appends[why] = rate(count)
	}
	for _, gateway := range a.Gateways() {
		f.followedGroups = max(f.followedGroups, float64(gateway.View().Stats().Groups))
	}
	for _, shard := range a.Shards() {
		appends := 0
		for key := range shard.Grains() {
			appends += c.appendsOf[key]
		}
		f.shardAppends = max(f.shardAppends, rate(appends))
	}
	return f
}

// busiest returns the most messages and the most bytes of any name with a prefix.
func busiest(byName map[string]traffic, prefix string, factor float64) (most traffic) {
	for name, t := range byName {
		if strings.HasPrefix(name, prefix) {
			most = traffic{max(most.messages, t.messages), max(most.bytes, t.bytes)}
		}
	}
	return most.times(factor)
}
