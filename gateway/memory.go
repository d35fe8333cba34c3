package gateway

import (
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const (
	// shedShare is the part of its clients that a gateway sends away each second while its memory is critical.
	shedShare     = 20
	shortOfMemory = "the gateway is near its memory limit; connect again"
)

// mayBeShed spares servers, which may have come to put things right, and clients within the process.
func (p *peer) mayBeShed(identity view.Identity) bool {
	return !p.local && identity.Role != clientpb.Role_ROLE_SERVER
}

// shedClients sends a few clients to other gateways, where they resume. Were this one killed, all would go at once.
func (g *Gateway) shedClients() {
	if !g.config.Memory.Reaches(memory.Critical) {
		return
	}
	peers := g.allPeers()
	left := len(peers)/shedShare + 1
	for _, p := range peers {
		if left > 0 && p.sheddable.Swap(false) {
			left--
			p.refuse(causeMemory, shortOfMemory)
		}
	}
}
