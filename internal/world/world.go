// Package world loads and checks a world, and resolves its options into flat tables. It knows nothing of nodes.
//
// Load reads world.yaml, compiles the .proto files, resolves their options, and reads the placed entities:
//
//	what                 declared in             resolved and checked in   kept in
//	a setting or a map   world.go                settings.go               World, Map
//	a limit              limits.go               limits.go                 Limits
//	a kind of team       teams.go                teams.go                  TeamKind
//	a type option        ambit/v1/options.proto  types.go                  schema.Type
//	a field option       ambit/v1/options.proto  fields.go                 schema.Field
//	a call option        ambit/v1/options.proto  calls.go                  schema.Method
//
// An option that clients need also goes in schema/welcome.go. One that stored data depends on also goes in
// fingerprint.go, so that compatibility.go refuses to change it under a store.
package world

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/internal/world/spelling"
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
	// TeamKinds is sorted by name.
	TeamKinds []TeamKind
	// Logic is nil unless a game's program calls SetLogic, before any node starts.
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
	// Geometry is set by loop. Grid is the same in cells of the smallest size.
	Geometry schema.Geometry
	Grid     space.Grid
	// WholeBackground is set by background: map.
	WholeBackground bool
	Instanced       bool
	// Open admits anyone to an instance.
	Open     bool
	AlwaysOn bool
	Levels   [schema.Levels]LevelRule
	// DropWhenEmpty is zero if instances do not drop themselves. EvictTo is nil if a drop destroys owned entities too.
	DropWhenEmpty time.Duration
	EvictTo       *Place
	Placed        []Placed
	// PlacedDigest changes with the set of names in Placed. It is zero if there are none.
	PlacedDigest uint64

	placedFile string
}

// LevelRule says how many entities a viewer holds at a level, and how often they are sent.
type LevelRule struct {
	// Count means nothing for the background, which takes the rest.
	Count int
	// Rate is in Hz, and at most the tick rate.
	Rate float64
	// Precision is how coarse a moving entity's position may be, in metres. It is zero if the level is exact.
	Precision float64
}

// Placed is a row of a file of placed entities.
type Placed struct {
	Name string
	Type *schema.Type
	At   schema.Steps
	// Values has one value for each of the type's fields. Rows share it, so copy it before a change.
	Values []schema.Value
}

// SetLogic binds a game's declarations to the world's types. Nil declarations change nothing.
func (w *World) SetLogic(declared *logic.Declarations) error {
	if declared == nil {
		return nil
	}
	rules, err := declared.Bind(w.Schema)
	if err != nil {
		return err
	}
	for _, name := range rules.PresenceMaps() {
		if _, err := w.Map(name); err != nil {
			return fmt.Errorf("game logic: a hook for joining or leaving: %w", err)
		}
	}
	w.Logic = rules
	return nil
}

// Map returns the map with the given name, or for an instance such as dungeon/42, its pattern.
func (w *World) Map(name string) (*Map, error) {
	base, instance, isInstance := strings.Cut(name, "/")
	i, found := slices.BinarySearchFunc(w.Maps, base, func(m *Map, name string) int { return strings.Compare(m.Name, name) })
	if !found {
		names := spelling.Names(w.Maps, func(m *Map) string { return m.Name })
		return nil, fmt.Errorf("unknown map %s; %s", spelling.Quote(base), spelling.Hint(base, names))
	}
	m := w.Maps[i]
	switch {
	case m.Instanced && !isInstance:
		return nil, fmt.Errorf("map %s is instanced; name a copy of it, such as %s/1", base, base)
	case isInstance && !m.Instanced:
		return nil, fmt.Errorf("map %s is not instanced; leave out the / and what follows it", base)
	case isInstance && !isName(instance):
		return nil, fmt.Errorf("%s cannot name a copy of map %s; %s", spelling.Quote(instance), base, nameRule)
	}
	return m, nil
}

// isName reports whether a name is safe as a token of a NATS subject.
func isName(name string) bool {
	return name != "" && len(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}
