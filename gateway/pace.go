package gateway

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// Input is measured in units: a frame or a command is one.
const (
	bytesPerUnit = 1 << 10
	renewalUnits = 50
	// leastUnitsPerSecond leaves room for acknowledgements and large messages in a world with low rates.
	leastUnitsPerSecond = 2000
	// burstSeconds is how much unused time a client may save up.
	burstSeconds = 2
	// chargesPerSecond keeps the limiter's lock off most messages, and makes a flood cost few wake-ups.
	chargesPerSecond = 50
)

// pacer slows a flooding client by not reading its socket, or not taking its link's messages. The zero pacer never pauses.
type pacer struct {
	limiter *rate.Limiter
	// The limiter is charged once there is a batch of pending units.
	pending, batch int
}

// newPacer allows twice the view's rate, so that a client hears rate_limited before it is slowed.
func newPacer(commandsPerSecond int) pacer {
	perSecond := max(2*commandsPerSecond, leastUnitsPerSecond)
	return pacer{limiter: rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond), batch: perSecond / chargesPerSecond}
}

func (p *pacer) charge(units int) {
	p.pending += units
	if p.limiter != nil && p.pending >= p.batch {
		// The limiter would never grant more than its burst. Only a connection that is closing asks for that.
		granted := p.limiter.ReserveN(time.Now(), min(p.pending, p.limiter.Burst()))
		time.Sleep(granted.Delay())
		p.pending = 0
	}
}

// twin returns a pacer for another goroutine, which draws on the same allowance.
func (p *pacer) twin() pacer { return pacer{limiter: p.limiter, batch: p.batch} }

// tryCharge is charge for a caller that must not pause. It charges nothing if it reports false.
func (p *pacer) tryCharge(now time.Time, units int) bool {
	switch {
	case p.limiter == nil:
	case p.pending+units < p.batch:
		p.pending += units
	case p.limiter.AllowN(now, p.pending+units):
		p.pending = 0
	default:
		return false
	}
	return true
}

// burst returns the most units that a client may use at once.
func (p *pacer) burst() int {
	if p.limiter == nil {
		return math.MaxInt
	}
	return p.batch * chargesPerSecond * burstSeconds
}
