package replay

import (
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/cmd/recording"
)

// LoopingWorld is World with the ends of x and y joined, at the least period that fits.
func LoopingWorld(r *recording.Recording) fs.FS {
	period := chunkSizeFor(r) * groupChunks * (2*buffer + 2)
	return worldWith(r, fmt.Sprintf("    loop: {x: %.2f, y: %.2f}\n", period, period))
}

// acrossCorner returns a recording that has been moved so that half of its samples lie on each side of x = 0, and half on
// each side of y = 0. It is moved by whole metres, so that its positions round as they did.
func acrossCorner(r *recording.Recording) *recording.Recording {
	var middle [2]float64
	for axis := range middle {
		var all []float64
		for _, track := range r.Tracks {
			for _, sample := range track.Samples {
				all = append(all, sample.At[axis])
			}
		}
		slices.Sort(all)
		middle[axis] = math.Round(all[len(all)/2])
	}
	moved := *r
	moved.Tracks = slices.Clone(r.Tracks)
	for i := range moved.Tracks {
		samples := slices.Clone(moved.Tracks[i].Samples)
		for j := range samples {
			samples[j].At[0] -= middle[0]
			samples[j].At[1] -= middle[1]
		}
		moved.Tracks[i].Samples = samples
	}
	return &moved
}
