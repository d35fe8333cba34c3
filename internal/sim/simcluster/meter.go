package simcluster

import "time"

// Meter counts what a gateway spends, for benchmarks. It has no effect on a history.
type Meter struct {
	// Bytes is the size of the envelopes that the gateway has received from other nodes.
	Bytes int
	// Time is the real time in which it has decoded and taken those, and run its rounds and sweeps.
	Time time.Duration
}

// StartMeter returns a meter of the gateway's present process.
func (g *Gateway) StartMeter() *Meter {
	g.meter = &Meter{}
	return g.meter
}

// measure does a piece of the gateway's work. The meter may be nil.
func (m *Meter) measure(bytes int, work func()) {
	if m == nil {
		work()
		return
	}
	start := time.Now()
	work()
	m.Bytes += bytes
	m.Time += time.Since(start)
}
