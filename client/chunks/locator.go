// Package chunks ties entities to a client's terrain. A [Locator] says which block and chunk an
// entity is in, and a [Tracker] shows an entity only while the ground under it is loaded.
//
// All of it is local to one client. Nothing here is sent, and no other client is affected.
package chunks

import (
	"math"

	"github.com/ambit-net/ambit/client"
)

// Chunk names a cube of a map, whose side is the map's chunk_size. Chunk 0 starts at 0, and chunk -1 ends there.
// Chunks count from the map's origin, not the client's. On an axis that loops they are given from 0 up to the period,
// and any image of one is accepted.
type Chunk struct {
	Map     string
	X, Y, Z int
}

// Block names a cube with a side of one metre, counted like chunks.
type Block struct{ X, Y, Z int }

// Locator says where something is.
type Locator struct {
	// Chunk includes the map.
	Chunk Chunk
	Block Block
}

// Locate returns the locator of a point in the client's coordinates. The client must have connected, and the map must
// be one of its world's; otherwise the chunk's coordinates are zero.
func Locate(c *client.Client, onMap string, at client.Point) Locator {
	return locate(onMap, c.Coordinates().ToMap(onMap, at), c.ChunkSize(onMap))
}

func locate(onMap string, at client.Point, chunkSize float64) Locator {
	return Locator{chunkOf(onMap, at, chunkSize), Block{cell(at[0], 1), cell(at[1], 1), cell(at[2], 1)}}
}

func chunkOf(onMap string, at client.Point, size float64) Chunk {
	if size == 0 {
		return Chunk{Map: onMap}
	}
	return Chunk{onMap, cell(at[0], size), cell(at[1], size), cell(at[2], size)}
}

func cell(metres, side float64) int { return int(math.Floor(metres / side)) }

// periods is how many chunks a map has on each axis, or zero for an axis that does not loop.
type periods [3]int

func periodsOf(c *client.Client, onMap string) (chunks periods) {
	for axis, metres := range c.Coordinates().Loop(onMap) {
		if metres > 0 {
			chunks[axis] = int(math.Round(metres / c.ChunkSize(onMap)))
		}
	}
	return chunks
}

func (p periods) wrap(c Chunk) Chunk {
	return Chunk{c.Map, wrap(c.X, p[0]), wrap(c.Y, p[1]), wrap(c.Z, p[2])}
}

func wrap(index, period int) int {
	if period == 0 {
		return index
	}
	return (index%period + period) % period
}

// region is the chunks of one map from low to high, both included. The two lie beyond a seam if the region crosses that.
type region struct {
	low, high Chunk
	periods   periods
}

// regionOf returns the chunks that the upright box around an entity's rotated extent overlaps.
func regionOf(e client.Entity, onMap string, at client.Point, chunkSize float64, loop periods) region {
	half := e.Extent()
	if half == (client.Point{}) {
		chunk := chunkOf(onMap, at, chunkSize)
		return region{chunk, chunk, loop}
	}
	sin, cos := math.Sincos(e.Heading() * math.Pi / 180)
	sin, cos = math.Abs(sin), math.Abs(cos)
	half = client.Point{half[0]*cos + half[1]*sin, half[0]*sin + half[1]*cos, half[2]}
	var low, high client.Point
	for axis := range at {
		// A box that only touches a chunk does not overlap it.
		reach := max(0, half[axis]-1e-6)
		low[axis], high[axis] = at[axis]-reach, at[axis]+reach
	}
	return region{chunkOf(onMap, low, chunkSize), chunkOf(onMap, high, chunkSize), loop}
}

func (r region) contains(c Chunk) bool {
	past := r.periods.wrap(Chunk{X: c.X - r.low.X, Y: c.Y - r.low.Y, Z: c.Z - r.low.Z})
	return c.Map == r.low.Map && min(past.X, past.Y, past.Z) >= 0 &&
		past.X <= r.high.X-r.low.X && past.Y <= r.high.Y-r.low.Y && past.Z <= r.high.Z-r.low.Z
}

// size is a float, since the count of a huge box may not fit an int.
func (r region) size() float64 {
	return float64(r.high.X-r.low.X+1) * float64(r.high.Y-r.low.Y+1) * float64(r.high.Z-r.low.Z+1)
}

// chunks yields them wrapped. A period is wider than any box, so none comes twice.
func (r region) chunks(yield func(Chunk) bool) {
	for c := r.low; c.X <= r.high.X; c.X++ {
		for c.Y = r.low.Y; c.Y <= r.high.Y; c.Y++ {
			for c.Z = r.low.Z; c.Z <= r.high.Z; c.Z++ {
				if !yield(r.periods.wrap(c)) {
					return
				}
			}
		}
	}
}
