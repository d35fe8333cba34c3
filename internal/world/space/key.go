package space

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Partitions is how many grains share the directory. Stored worlds depend on it.
const Partitions = 16

// Kind is a kind of grain.
type Kind uint8

// The kinds of grain.
const (
	CellGrain Kind = iota + 1
	MapGrain
	DirectoryGrain
)

// Key names a grain.
type Key struct {
	// Map includes the name of the instance, as in dungeon/42.
	Map  string
	Kind Kind
	// Tier is zero for ordinary groups. Entities with an extent live in groups whose side is
	// doubled Tier times, so that a viewer finds all that reach it in a few neighbours.
	Tier      uint8
	Partition uint8
	Cell      Cell
}

// MapKey names the grain of a map.
func MapKey(name string) Key {
	return Key{Kind: MapGrain, Map: name}
}

// PartitionKey names a directory partition.
func PartitionKey(partition int) Key {
	return Key{Kind: DirectoryGrain, Partition: uint8(partition)}
}

// DirectoryOf names the partition that keeps a user, an index or a map.
func DirectoryOf(name string) Key {
	return PartitionKey(int(xxhash.Sum64String(name) % Partitions))
}

// DirectoryOfID names the partition that knows where an entity is.
func DirectoryOfID(id uint64) Key {
	return PartitionKey(int(id % Partitions))
}

// Parent names the grain that activates this one after a crash: a cell's map, or a map's directory partition.
func (k Key) Parent() (Key, bool) {
	switch k.Kind {
	case CellGrain:
		return MapKey(k.Map), true
	case MapGrain:
		return DirectoryOf(k.Map), true
	default:
		return Key{}, false
	}
}

// String returns a form that is one token of a NATS subject: overworld:1,-2,0 or overworld:0,0,0,3
// for a cell and its tier, overworld:map for a map, and :7 for a directory partition.
func (k Key) String() string {
	switch {
	case k.Kind == DirectoryGrain:
		return ":" + strconv.Itoa(int(k.Partition))
	case k.Kind == MapGrain:
		return k.Map + ":map"
	case k.Tier > 0:
		return fmt.Sprintf("%s:%d,%d,%d,%d", k.Map, k.Cell[0], k.Cell[1], k.Cell[2], k.Tier)
	default:
		return fmt.Sprintf("%s:%d,%d,%d", k.Map, k.Cell[0], k.Cell[1], k.Cell[2])
	}
}

// ParseKey is the inverse of Key.String.
func ParseKey(text string) (Key, error) {
	name, place, _ := strings.Cut(text, ":")
	var numbers [4]int64
	for i, part := range strings.SplitN(place, ",", len(numbers)) {
		numbers[i], _ = strconv.ParseInt(part, 10, 32)
	}
	key := Key{Kind: CellGrain, Map: name, Tier: uint8(numbers[3] & 31)}
	key.Cell = Cell{int32(numbers[0]), int32(numbers[1]), int32(numbers[2])}
	switch {
	case name == "":
		key = PartitionKey(int(uint64(numbers[0]) % Partitions))
	case place == "map":
		key = MapKey(name)
	}
	// Writing the key back catches every mistake at once, and gives each grain a single spelling.
	if key.String() != text {
		return Key{}, fmt.Errorf("%q is not the key of a grain", text)
	}
	return key, nil
}

// OwnerIndex names the directory's index of what a user owns. Its partition keeps the user's session.
func OwnerIndex(user string) string { return "owner:" + user }

// WorldTeam stands for a team that everyone is in, and that has the entities of world relevancy. No real team has this name.
const WorldTeam = "*"

// TeamIndex names the directory's index of a team's entities.
func TeamIndex(team string) string { return "shared:" + team }

// NameIndex names the directory's index of the entities with a name on a map.
func NameIndex(mapName, name string) string { return "name:" + mapName + ":" + name }
