package steer

import (
	"cmp"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// A gateway follows the groups of its own part of the world, and a rim of its neighbours' as wide as a view reaches.
// Hashing blocks to gateways would make many small parts, which are mostly rim, and would load them unevenly. So once
// there are enough clients to tell where they are, the world is cut by a k-d tree: each gateway gets one box, and the
// boxes hold about as many clients each. Until then a hash is good enough, and needs no agreement.

const (
	// blockSide is in groups.
	blockSide = 8
	// preferredAxisBy is how much wider than an earlier axis a later one must be to be cut. A square world would
	// otherwise be cut one way or the other by chance, and each new plan would move half of the clients.
	preferredAxisBy = 1.5
)

// place is where a view is. Its coordinates are in sides of a group.
type place struct {
	onMap uint64
	at    [3]float32
}

// weighted is a place that stands for some clients.
type weighted struct {
	place
	clients float64
	// viewWidth is in groups.
	viewWidth float32
}

// score is a gateway's rank for the block that holds a place. The origin, where many games start, is inside a block.
func (p place) score(gateway string) uint64 {
	hash := p.onMap
	for _, at := range p.at {
		hash = rendezvous.Mix(hash + uint64(int64(math.Floor(float64(at)/blockSide+0.5))))
	}
	return rendezvous.Mix(hash ^ xxhash.Sum64String(gateway))
}

func isLow(r *nodepb.Region, p place) bool {
	return p.onMap < r.GetMap() || p.onMap == r.GetMap() && p.at[r.GetAxis()%3] < r.GetAt()
}

// leafOf returns the smallest region that holds a place.
func leafOf(r *nodepb.Region, p place) *nodepb.Region {
	for r.GetLow() != nil {
		if isLow(r, p) {
			r = r.GetLow()
		} else {
			r = r.GetHigh()
		}
	}
	return r
}

// gatewaysOf lists the gateways of a plan in the order in which divide was given them.
func gatewaysOf(r *nodepb.Region) []string {
	if r.GetLow() == nil {
		return r.GetGateways()
	}
	return slices.Concat(gatewaysOf(r.GetLow()), gatewaysOf(r.GetHigh()))
}

// busiest returns how many clients a plan gives to the gateway that gets the most.
func busiest(plan *nodepb.Region, places []weighted) (most float64) {
	loads := map[*nodepb.Region]float64{}
	for _, p := range places {
		leaf := leafOf(plan, p.place)
		loads[leaf] += p.clients / float64(max(len(leaf.GetGateways()), 1))
		most = max(most, loads[leaf])
	}
	return most
}

// divide shares places among gateways. It reorders the places. A crowd that no cut would part is left to several gateways.
func divide(places []weighted, gateways []string) *nodepb.Region {
	if len(gateways) < 2 || len(places) == 0 {
		return &nodepb.Region{Gateways: gateways}
	}
	share := float64(len(gateways)/2) / float64(len(gateways))
	r, lowShare := bestCut(places, share)
	lowGateways := int(math.Round(lowShare * float64(len(gateways))))
	if lowGateways == 0 || lowGateways == len(gateways) {
		return &nodepb.Region{Gateways: gateways}
	}
	var low, high []weighted
	for _, p := range places {
		if isLow(r, p.place) {
			low = append(low, p)
		} else {
			high = append(high, p)
		}
	}
	r.Low, r.High = divide(low, gateways[:lowGateways]), divide(high, gateways[lowGateways:])
	return r
}

// bestCut returns the cut whose low side comes nearest to a share of the clients, and the share that it has.
func bestCut(places []weighted, share float64) (best *nodepb.Region, lowShare float64) {
	slices.SortStableFunc(places, func(a, b weighted) int { return cmp.Compare(a.onMap, b.onMap) })
	onMap := quantile(places, share).onMap
	cuts := []*nodepb.Region{{Map: onMap, At: -math.MaxFloat32}, {Map: onMap, At: math.MaxFloat32}}
	here := slices.DeleteFunc(slices.Clone(places), func(p weighted) bool { return p.onMap != onMap })
	if axis, worthCutting := widestAxis(here); worthCutting {
		slices.SortStableFunc(places, func(a, b weighted) int {
			return cmp.Or(cmp.Compare(a.onMap, b.onMap), cmp.Compare(a.at[axis], b.at[axis]))
		})
		// Clients stray a little past a cut before they are moved. In the middle of a group, that costs no further group.
		middle := float32(math.Floor(float64(quantile(places, share).at[axis]))) + 0.5
		cuts = append(cuts, &nodepb.Region{Map: onMap, Axis: axis, At: middle})
	}
	for _, cut := range cuts {
		var low float64
		for _, p := range places {
			if isLow(cut, p.place) {
				low += p.clients
			}
		}
		if low /= clientsAt(places); best == nil || math.Abs(low-share) < math.Abs(lowShare-share) {
			best, lowShare = cut, low
		}
	}
	return best, lowShare
}

// widestAxis finds the axis along which the places of one map spread the most, strays apart. It is worth cutting only
// if the spread is wider than a view. Otherwise both sides would follow everything, and clients would move for nothing.
func widestAxis(places []weighted) (widest uint32, worthCutting bool) {
	var most float32
	for axis := range uint32(3) {
		slices.SortStableFunc(places, func(a, b weighted) int { return cmp.Compare(a.at[axis], b.at[axis]) })
		if spread := quantile(places, 0.9).at[axis] - quantile(places, 0.1).at[axis]; spread > most*preferredAxisBy {
			widest, most = axis, spread
		}
	}
	return widest, most > places[0].viewWidth
}

// quantile returns the place by which a share of the clients have been counted.
func quantile(sorted []weighted, share float64) weighted {
	left := share * clientsAt(sorted)
	for _, p := range sorted {
		if left -= p.clients; left < 0 {
			return p
		}
	}
	return sorted[len(sorted)-1]
}

func clientsAt(places []weighted) (clients float64) {
	for _, p := range places {
		clients += p.clients
	}
	return clients
}
