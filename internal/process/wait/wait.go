// Package wait is how the goroutines of a shell wait for time to pass, and wake each other. Cores never use it.
package wait

import (
	"context"
	"iter"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
)

// For reports whether the time passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Every yields the ticks of a time.Ticker until ctx ends.
func Every(ctx context.Context, interval time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case now := <-ticker.C:
				if !yield(now) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

// EveryAligned is Every for a chore, whose first turn may come early. See deadline.NextAligned.
func EveryAligned(ctx context.Context, interval time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		for For(ctx, time.Until(deadline.NextAligned(time.Now(), interval))) {
			if !yield(time.Now()) {
				return
			}
		}
	}
}

// Offer sends a value if the channel has room. On a channel of size one, that wakes its reader at most once.
func Offer[T any](channel chan<- T, value T) {
	select {
	case channel <- value:
	default:
	}
}
