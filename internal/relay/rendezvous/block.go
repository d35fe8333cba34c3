package rendezvous

import (
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// blockShift makes a block four cells on a side. Three of four borders then lie within a block, and a map of a few
// hundred cells still has blocks for every shard.
const blockShift = 2

// Unit is a hash that stands for what can be placed: a block, or a single grain.
type Unit uint64

// Grain returns the unit of just one grain.
func Grain(key string) Unit { return Unit(xxhash.Sum64String(key)) }

// Block returns the unit of a grain and its neighbours. A cell of a higher tier goes with its lowest corner, and a map's
// own grain with the origin. A directory partition is a block by itself.
//
// Block runs for every message, so it reads the key in place, where space.ParseKey would allocate.
func Block(key string) Unit {
	name, place, _ := strings.Cut(key, ":")
	if name == "" {
		return Unit(Mix(uint64(Grain(key))))
	}
	var numbers [4]int64
	for i := 0; i < len(numbers) && place != "" && place != "map"; i++ {
		var digits string
		digits, place, _ = strings.Cut(place, ",")
		numbers[i], _ = strconv.ParseInt(digits, 10, 32)
	}
	tier := numbers[3] & 31
	// The ground of most maps is near a height of zero, so that is the middle of a block and not its edge.
	x, y, z := numbers[0]<<tier, numbers[1]<<tier, numbers[2]<<tier+1<<(blockShift-1)
	hash := xxhash.Sum64String(name)
	for _, at := range [...]int64{x, y, z} {
		hash = Mix(hash + uint64(at>>blockShift)) //nolint:gosec // Only the bits matter.
	}
	return Unit(hash)
}
