package replay

import (
	"fmt"
	"io/fs"
	"math"

	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/cmd/recording"
)

// The map and the type of World.
const (
	MapName  = "replay"
	TypeName = "Recorded"
)

const (
	buffer      = 4
	groupChunks = 4
	// spanInGroups leaves room within the buffer for two entities to stray by the border margin.
	spanInGroups = buffer - 0.2
	minChunkSize = 0.25
)

const settings = `maps:
  %s:
    chunk_size: %.2f
    group_chunks: %d
    buffer: %d
    levels:
      foreground: {count: %d}
`

// World returns a world for a recording. Its groups are as small as they can be with everyone in
// everyone's foreground, so that borders are crossed often.
func World(r *recording.Recording) fs.FS {
	chunkSize := max(math.Ceil(span(r)/spanInGroups/groupChunks*100)/100, minChunkSize)
	return bots.World("replay", fmt.Sprintf(settings, MapName, chunkSize, groupChunks, buffer, max(len(r.Tracks), 1)), TypeName, "")
}

// span returns the longest side of the box around a recording.
func span(r *recording.Recording) float64 {
	longest := 0.0
	for axis := range 3 {
		low, high := math.Inf(1), math.Inf(-1)
		for _, track := range r.Tracks {
			for _, sample := range track.Samples {
				low, high = min(low, sample.At[axis]), max(high, sample.At[axis])
			}
		}
		longest = max(longest, high-low)
	}
	return longest
}
