package group

import (
	"math"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// An honest player's moves do not arrive evenly: after a stall, a reconnect or a fail-over, seconds of
// running come at once. So max_speed is a budget. Each move spends the time that it takes at that speed,
// and an entity may not spend time that has yet to pass.

const (
	// speedBurst is how much unspent time an entity saves up. It covers a stalled link or a reconnect, which a
	// cheat can feign, so it is also the longest jump. The time for which a gateway could not reach the
	// entity's group is allowed on top, since no client can feign that.
	speedBurst = 5 * time.Second
	// firstBurst is what a new entity starts with.
	firstBurst = time.Second
)

func (g *Group) startTravel(it *item) {
	if it.typ().MaxSpeed > 0 {
		it.extra().travelledBy = g.k.Now.Add(-firstBurst).UnixMicro()
	}
}

// spendTravel refuses a move that is too fast. The new grant voids the moves that follow from it,
// and sends the owner back.
func (g *Group) spendTravel(r *request, it *item, to schema.Steps) *clientpb.Failure {
	var squared float64
	for axis := range to {
		steps := float64(to[axis] - it.at[axis])
		squared += steps * steps
	}
	typ, more, now := it.typ(), it.extra(), g.k.Now.UnixMicro()
	metres := math.Sqrt(squared) * typ.Precision
	saved := speedBurst + time.Duration(r.GetWaited())*time.Millisecond
	departs := max(now-saved.Microseconds(), min(more.travelledBy, now))
	arrives := float64(departs) + metres/typ.MaxSpeed*1e6
	if arrives > float64(now) {
		it.grant++
		g.touchHeader(it)
		return clientpb.Failf(forbidden, "a move of %.2f m is faster than the max_speed of %v m/s", metres, typ.MaxSpeed)
	}
	g.setTravelledBy(it, int64(arrives))
	return nil
}

// setTravelledBy has the next checkpoint store the time. Viewers have no use for it.
func (g *Group) setTravelledBy(it *item, micros int64) {
	it.more.travelledBy = micros
	it.headerChanged |= g.trackersOf(it) & journalBit
	g.touchStored(it)
}
