package table

import (
	"math"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// Stride returns the furthest that the entity can have gone between its last two updates at a level, in metres.
func (e *Entry) Stride(level schema.Level) float64 {
	track := e.tracks[level]
	if track == nil || len(track.Channels) < len(e.At) {
		return 0
	}
	var squared float64
	for _, channel := range track.Channels[:len(e.At)] {
		// The last change was Step and half of its prediction's error, and Energy is at least eight times that error.
		change := math.Abs(float64(channel.Step)) + float64(channel.Energy)*float64(channel.Unit)/16
		squared += change * change
	}
	return math.Sqrt(squared) * e.Type.Precision
}
