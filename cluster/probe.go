package cluster

import (
	"net"
	"time"

	"github.com/ambit-net/ambit/internal/cluster/membership"
)

// probeLimit bounds each half of a probe. The address of a container that has ended may not even refuse.
const probeLimit = 250 * time.Millisecond

// probe finds out whether a silent peer's sockets have been closed, and tells membership.
func (n *Node) probe(p membership.Probe) {
	closed := n.cfg.Beacons.Disconnected(p.Peer, probeLimit) && (p.Gossip == "" || !listens(p.Gossip))
	n.update(func(now time.Time) { n.membership.Probed(now, p.Peer, closed) })
	n.stepSoon()
}

func listens(address string) bool {
	conn, err := net.DialTimeout("tcp", address, probeLimit)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
