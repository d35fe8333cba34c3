package sim

import (
	"math/rand/v2"
	"time"

	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// datagramShare is the share of histories in which clients use the datagram link.
const datagramShare = 0.15

// pathRand returns what decides the paths of a history's datagrams, or nil if the history has none. It is apart from the
// history's own source of chance, so the other choices of a seed do not depend on it.
func pathRand(seed uint64) *rand.Rand {
	r := rand.New(rand.NewPCG(seed, 2))
	if r.Float64() >= datagramShare {
		return nil
	}
	return r
}

// newPath returns a path that loses, repeats, is blocked and changes address, or nil for a client that has only its WebSocket.
func (h *history) newPath(user string) *simcluster.Path {
	r := h.paths
	if r == nil || r.IntN(4) == 0 {
		return nil
	}
	path := &simcluster.Path{Loss: []float64{0, 0.02, 0.1, 0.25}[r.IntN(4)], Repeat: 0.1 * float64(r.IntN(2)), Lateness: 200 * time.Millisecond}
	h.repairs = append(h.repairs, func() { *path = simcluster.Path{Port: path.Port} })
	var change func()
	change = func() {
		if !h.busy {
			return
		}
		switch r.IntN(4) {
		case 0:
			path.Port++
		case 1:
			path.BlockedUp, path.BlockedDown = false, false
		default:
			path.BlockedUp, path.BlockedDown = r.IntN(3) > 0, r.IntN(3) > 0
		}
		h.note("fault: the path of %s is %+v", user, *path)
		h.After(time.Duration(r.Int64N(int64(1500*time.Millisecond))), change)
	}
	h.After(time.Duration(r.Int64N(int64(2*time.Second))), change)
	return path
}
