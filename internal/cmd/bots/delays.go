package bots

import (
	"fmt"
	"sync/atomic"
	"time"
)

const bucketWidth = 250 * time.Microsecond

// Histogram counts delays, from any goroutine. Its last bucket takes all delays that are longer.
type Histogram [20 * time.Second / bucketWidth]atomic.Uint64

// Latency holds percentiles in milliseconds.
type Latency struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

// Add counts a delay.
func (h *Histogram) Add(delay time.Duration) {
	h[max(0, min(int(delay/bucketWidth), len(h)-1))].Add(1)
}

// Latency gives the upper edges of buckets, or zeros if there are no delays.
func (h *Histogram) Latency() Latency { return Latency{h.percentile(0.5), h.percentile(0.99)} }

func (h *Histogram) percentile(share float64) float64 {
	var total, below uint64
	for i := range h {
		total += h[i].Load()
	}
	for i := range h {
		below += h[i].Load()
		if total > 0 && float64(below) >= share*float64(total) {
			return float64(time.Duration(i+1)*bucketWidth) / float64(time.Millisecond)
		}
	}
	return 0
}

func (l Latency) String() string {
	return fmt.Sprintf("%.1f ms at the median, %.1f ms at p99", l.P50, l.P99)
}
