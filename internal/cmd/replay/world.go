package replay

import (
	"fmt"
	"io/fs"
	"math"
	"testing/fstest"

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

const settings = `name: replay
maps:
  %s:
    chunk_size: %.2f
    group_chunks: %d
    buffer: %d
    levels:
      foreground: {count: %d}
`

const types = `syntax = "proto3";

package replay;

import "ambit/v1/options.proto";

message ` + TypeName + ` {
  option (ambit.v1.entity) = {
    position_authority: AUTHORITY_CLIENT
    player_spawns: 1
    on_disconnect: ON_DISCONNECT_DESTROY
  };

  float yaw = 1 [(ambit.v1.field) = {
    authority: AUTHORITY_CLIENT
    level: LEVEL_BACKGROUND
    fast_in_midground: true
    precision: 1.40625
    wrap: 360
  }];
}
`

// World returns a world for a trace. Its groups are as small as they can be with everyone in
// everyone's foreground, so that borders are crossed often.
func World(t *recording.Recording) fs.FS {
	chunkSize := max(math.Ceil(span(t)/spanInGroups/groupChunks*100)/100, minChunkSize)
	return fstest.MapFS{
		"world.yaml":   {Data: fmt.Appendf(nil, settings, MapName, chunkSize, groupChunks, buffer, max(len(t.Tracks), 1))},
		"replay.proto": {Data: []byte(types)},
	}
}

// span returns the longest side of the box around a trace.
func span(t *recording.Recording) float64 {
	longest := 0.0
	for axis := range 3 {
		low, high := math.Inf(1), math.Inf(-1)
		for _, track := range t.Tracks {
			for _, sample := range track.Samples {
				low, high = min(low, sample.At[axis]), max(high, sample.At[axis])
			}
		}
		longest = max(longest, high-low)
	}
	return longest
}
