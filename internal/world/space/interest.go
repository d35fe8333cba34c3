package space

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Interest names something that a follower may want from a map's own grain: some entities, or which of some cells are
// occupied. It is a hash or an id. Were two ever equal, a follower would only be told more than it needs.
type Interest uint64

// The interests that need no argument.
const (
	// AllEntities is all that the map's grain holds.
	AllEntities Interest = iota + 1
	// PublicEntities leaves out those that only owners and servers can see, by owner relevancy.
	PublicEntities
	// CarriedEntities is the public ones that would be in cells if they were not attached.
	CarriedEntities
	AllCells
)

// districtShift makes a district eight cells on a side.
const districtShift = 3

// EntityWithID is the interest in one entity.
func EntityWithID(id uint64) Interest { return Interest(id) }

// EntitiesOfType is the interest in a type, by its stored name.
func EntitiesOfType(name string) Interest { return Interest(xxhash.Sum64String("type:" + name)) }

// EntitiesOwnedBy is the interest in what a user owns.
func EntitiesOwnedBy(user string) Interest { return Interest(xxhash.Sum64String(OwnerIndex(user))) }

// DistrictOf is the interest in the cells around one, which is wrapped.
func DistrictOf(cell Cell, tier uint8) Interest {
	return district(Cell{districtAlong(cell[0]), districtAlong(cell[1]), districtAlong(cell[2])}, tier)
}

// districtAlong puts the origin in the middle of a district, so that a small map has only one.
func districtAlong(at int32) int32 { return (at + 1<<(districtShift-1)) >> districtShift }

func district(at Cell, tier uint8) Interest {
	name := append(make([]byte, 0, 13), tier)
	for _, along := range at {
		name = binary.LittleEndian.AppendUint32(name, uint32(along)) //nolint:gosec // Only the bits matter.
	}
	return Interest(xxhash.Sum64(name))
}

// Districts returns the interests that cover a box of a tier's cells. The grid is that of the smallest cells.
func (g Grid) Districts(box Box, tier uint8) (districts []Interest) {
	var along [3][]int32
	for axis, period := range g.Tier(tier).Periods {
		for at := box.Min[axis]; at <= box.Max[axis]; at++ {
			wrapped := at
			if period > 0 {
				wrapped = modulo(at, period)
			}
			if d := districtAlong(wrapped); !slices.Contains(along[axis], d) {
				along[axis] = append(along[axis], d)
			}
		}
	}
	for _, x := range along[0] {
		for _, y := range along[1] {
			for _, z := range along[2] {
				districts = append(districts, district(Cell{x, y, z}, tier))
			}
		}
	}
	return districts
}
