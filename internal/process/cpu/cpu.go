// Package cpu measures how much of the processors this process uses.
package cpu

import (
	"math"
	"sync"
	"time"
)

// smoothing is the time constant of a Meter: after this long, it shows about two thirds of a change in load.
const smoothing = 2 * time.Second

// Meter keeps a moving average of the cores that the process uses. The zero value is ready, and any goroutine may use it.
type Meter struct {
	mu    sync.Mutex
	at    time.Time
	used  time.Duration
	cores float64
}

// Sample takes in what the process has used since the last sample. It should be called about once a second, or more often.
func (m *Meter) Sample() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(time.Now(), Used())
}

func (m *Meter) add(now time.Time, used time.Duration) {
	if passed := now.Sub(m.at).Seconds(); !m.at.IsZero() && passed > 0 {
		lately := (used - m.used).Seconds() / passed
		m.cores += (lately - m.cores) * (1 - math.Exp(-passed/smoothing.Seconds()))
	}
	m.at, m.used = now, used
}

// Cores returns the average as of the last sample, to a thousandth of a core.
func (m *Meter) Cores() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return math.Round(m.cores*1000) / 1000
}
