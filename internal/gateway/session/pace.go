package session

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
)

// Viewers date a position by the tick that published it. A client that moves once a tick over a link with jitter would
// land two moves in one tick and none in the next, and be drawn now running and now crawling. So a move says when it
// was made, by the client's own clock, and the gateway holds the early ones until they are as far apart as they were made.
//
// The date goes no further than the gateway, and can only make a move wait. A client that lies delays its own moves,
// as it could by sending them later.

const (
	// maxJitter is the most that is evened out, and no move waits for longer than maxHold and a tick. The
	// difference keeps a link at that limit from having its delay raised and lowered by turns.
	maxJitter = 75 * time.Millisecond
	maxHold   = 90 * time.Millisecond
	// paceWindow is how long a link is taken to be as bad as it has been.
	paceWindow = 8 * time.Second
	// moveRest is a gap between two moves that nobody takes for part of one steady motion.
	moveRest = 250 * time.Millisecond
)

// Pacer is a jitter buffer for the moves of one session. It holds no move, and only says for which tick each is.
// All its times count from the Unix epoch. The zero Pacer is ready.
type Pacer struct {
	// madeAt is the last move's date, unwrapped. A move is for the first tick whose cut-off follows its date plus delay.
	madeAt, delay time.Duration
	arrivedAt     time.Duration
	// known covers the present window and the one before, and fresh the present one alone.
	known, fresh transits
	// leastSlack is the least time that a move of this window had left before its tick's cut-off.
	leastSlack, windowEnds time.Duration
}

// transits is a range of the times that moves took to arrive, each plus the unknown offset between the two clocks.
type transits struct{ least, most time.Duration }

func (t *transits) add(transit time.Duration) {
	t.least = min(t.least, transit)
	t.most = min(max(t.most, transit), t.least+maxJitter)
}

// margin allows for a move that is later than any so far.
func (t *transits) margin() time.Duration { return (t.most - t.least) / 4 }

// TickFor takes a move's date, and returns the tick that should publish the move. That tick may have passed.
func (p *Pacer) TickFor(w *world.World, now time.Time, date uint32) int64 {
	ticks := cutOffs{w, time.Second / time.Duration(w.TickRate)}
	arrivedAt := time.Duration(now.UnixNano())
	gap := clientpb.BetweenDates(p.madeAt, date)
	p.madeAt += gap
	transit := arrivedAt - p.madeAt
	mustAnchor := gap > moveRest
	if (arrivedAt - p.arrivedAt).Abs() > paceWindow/2 {
		p.fresh, p.windowEnds = transits{transit, transit}, 0
		mustAnchor = true
	}
	p.arrivedAt = arrivedAt
	if arrivedAt >= p.windowEnds {
		mustAnchor = mustAnchor || p.leastSlack > ticks.length+2*p.fresh.margin()
		p.known, p.fresh = p.fresh, transits{transit, transit}
		p.leastSlack, p.windowEnds = paceWindow, arrivedAt+paceWindow
	}
	p.fresh.add(transit)
	if transit > p.known.least+maxJitter {
		// The link has stalled, and no wait that is allowed would have hidden that.
		return w.TickAt(now)
	}
	p.known.add(transit)

	tick := ticks.after(p.madeAt + p.delay)
	slack := ticks.of(tick) - arrivedAt
	cover := min(p.known.most+p.known.margin(), p.known.least+maxJitter) - transit
	if mustAnchor || slack < min(cover, p.known.margin()) || slack > maxHold+ticks.length {
		tick = ticks.after(arrivedAt + cover)
		slack = ticks.of(tick) - arrivedAt
		p.delay = ticks.of(tick) - ticks.length/2 - p.madeAt
	} else {
		p.avoidCutOff(ticks.of(tick-1), gap, ticks.length)
	}
	p.leastSlack = min(p.leastSlack, slack)
	return tick
}

// avoidCutOff steers a cut-off towards the middle of the gap between two moves. A move that fell close to a cut-off
// would be now on one side of it and now on the other.
func (p *Pacer) avoidCutOff(cutOff, gap, tickLength time.Duration) {
	due := p.madeAt + p.delay
	if due-gap <= cutOff && gap <= tickLength*5/4 {
		p.delay -= (due - gap/2 - cutOff) / 4
	}
}

// cutOffs gives the last moment at which a move can leave the gateway and still make a tick.
type cutOffs struct {
	world  *world.World
	length time.Duration
}

func (c cutOffs) of(tick int64) time.Duration {
	return time.Duration(c.world.TickStart(tick).UnixNano()) - c.length/10
}

// after returns the first tick whose cut-off follows a time.
func (c cutOffs) after(t time.Duration) int64 {
	return c.world.TickAt(time.Unix(0, int64(t+c.length/10))) + 1
}
