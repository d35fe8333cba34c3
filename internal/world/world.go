// Package world loads and checks a world, and resolves its options into flat tables.
// It knows nothing of nodes.
package world

import (
	"time"

	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// World is a loaded world. It never changes.
type World struct {
	Name           string
	TickRate       int
	ValidationRate float64
	Linger         time.Duration
	Limits         Limits
	Schema         *schema.Schema
	// Maps is sorted by name.
	Maps []*Map
	// Logic is nil unless a game's program sets it, before any node starts.
	Logic *logic.Rules

	// lines says where each key of world.yaml is, by its path, such as maps.arena.buffer.
	lines map[string]int
}

// Map is a map, or the pattern of all its instances.
type Map struct {
	Name         string
	ChunkSize    float64
	GroupChunks  int
	Buffer       int
	RemovalDelay time.Duration
	BorderMargin float64
	// WholeBackground is set by background: map.
	WholeBackground bool
	Instanced       bool
	// Open admits anyone to an instance.
	Open     bool
	AlwaysOn bool
	Levels   [schema.Levels]LevelRule
	Placed   []Placed
	// PlacedDigest changes with the set of names in Placed. It is zero if there are none.
	PlacedDigest uint64
}

// LevelRule says how many entities a viewer holds at a level, and how often they are sent.
type LevelRule struct {
	// Count means nothing for the background, which takes the rest.
	Count int
	// Rate is in Hz, and at most the tick rate.
	Rate float64
}

// Placed is a row of a file of placed entities.
type Placed struct {
	Name string
	Type *schema.Type
	At   schema.Steps
	// Values has one value for each of the type's fields. Rows share it, so copy it before a change.
	Values []schema.Value
}
