package main

// carry predicts a larger cluster with as many players to each node.
//
// What the whole cluster does grows with the players, and what one node does stays as it is. There are two exceptions.
// A gateway at the edge of the world has fewer neighbours, and a large world is nearly all middle, so every gateway is
// taken to receive as much as the busiest did. And every gateway receives every broadcast, which the table adds.
func (f figures) carry(to size) figures {
	growth := float64(to.players) / float64(f.players)
	p := f
	p.size = to
	for _, t := range []*traffic{&p.broadcasts, &p.published, &p.rpc, &p.mapGrain, &p.partition} {
		*t = t.times(growth)
	}
	for _, n := range []*float64{&p.trims, &p.writes, &p.storedBytes, &p.handOvers, &p.steered, &p.frames, &p.clientBytes} {
		*n *= growth
	}
	for why := range p.appends {
		p.appends[why] *= growth
	}
	// The directory has a fixed number of partitions, and each appends at a fixed pace.
	p.writes -= p.appends[directory] - f.appends[directory]
	p.appends[directory] = f.appends[directory]

	p.delivered = f.gatewayIn.plus(f.gatewayOut).times(float64(to.gateways))
	return p
}
