package gateway

import "time"

// Input is measured in units: a frame or a command is one.
const (
	bytesPerUnit = 1 << 10
	renewalUnits = 50
	// leastUnitsPerSecond leaves room for acknowledgements and large messages in a world with low rates.
	leastUnitsPerSecond = 2000
	// paceBurst is how much unused time a client may save up.
	paceBurst = 2 * time.Second
	// shortestPause makes a flood cost few wake-ups.
	shortestPause = 20 * time.Millisecond
)

// pacer slows a flooding client by not reading its socket. The zero pacer never pauses.
type pacer struct {
	unit time.Duration
	// paidUntil is when the input so far would have been read at the full rate.
	paidUntil time.Time
	// owed is what has been charged since the clock was last read.
	owed time.Duration
}

// newPacer allows twice the view's rate, so that a client hears rate_limited before it is slowed.
func newPacer(commandsPerSecond int) pacer {
	return pacer{unit: time.Second / time.Duration(max(2*commandsPerSecond, leastUnitsPerSecond))}
}

func (p *pacer) charge(units int) {
	if p.owed += time.Duration(units) * p.unit; p.owed < shortestPause {
		return
	}
	now := time.Now()
	if earliest := now.Add(-paceBurst); p.paidUntil.Before(earliest) {
		p.paidUntil = earliest
	}
	p.paidUntil, p.owed = p.paidUntil.Add(p.owed), 0
	time.Sleep(p.paidUntil.Sub(now))
}
