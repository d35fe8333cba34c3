// Package delays counts delays and reports their percentiles.
package delays

import (
	"fmt"
	"sync/atomic"
	"time"
)

const step = 250 * time.Microsecond

// Histogram may be used from many goroutines. Its last bucket takes all delays that are longer.
type Histogram [20 * time.Second / step]atomic.Uint64

// Summary holds percentiles in milliseconds.
type Summary struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

// Add counts a delay.
func (h *Histogram) Add(delay time.Duration) {
	h[max(0, min(int(delay/step), len(h)-1))].Add(1)
}

// Summary gives the upper edges of buckets, or zeros if there are no delays.
func (h *Histogram) Summary() Summary { return Summary{h.percentile(0.5), h.percentile(0.99)} }

func (h *Histogram) percentile(share float64) float64 {
	var total, below uint64
	for i := range h {
		total += h[i].Load()
	}
	for i := range h {
		if below += h[i].Load(); total > 0 && float64(below) >= share*float64(total) {
			return float64(time.Duration(i+1)*step) / float64(time.Millisecond)
		}
	}
	return 0
}

func (s Summary) String() string {
	return fmt.Sprintf("%.1f ms at the median, %.1f ms at p99", s.P50, s.P99)
}
