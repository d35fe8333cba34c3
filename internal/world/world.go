// Package world loads and checks a world, and resolves its options into flat tables.
// It knows nothing of nodes.
package world

import (
	"time"

	"github.com/ambit-net/ambit/internal/logic"
	"github.com/ambit-net/ambit/internal/schema"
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
	AlwaysOn        bool
	Levels          [schema.Levels]LevelRule
	Placed          []Placed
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

// Limits is the limits section of world.yaml, whose keys are these names in snake case.
type Limits struct {
	// MessageBytes bounds one message from a client.
	MessageBytes int
	// FieldBytes bounds a field's value and a call's arguments.
	FieldBytes  int
	EntityBytes int
	// NameBytes bounds the names of entities, users and views, and a command's key.
	NameBytes int
	// AttachDepth bounds a chain of attached entities.
	AttachDepth      int
	EntitiesPerGroup int
	// CommandsPerSecond and CallsPerSecond bind players and spectators. Twice as many may come at once.
	CommandsPerSecond int
	CallsPerSecond    int
	// CommandsInFlight bounds the commands of one connection that await replies.
	CommandsInFlight int
	// NewGroupsPerMinute bounds the empty groups and instances that one player or spectator opens.
	NewGroupsPerMinute int
	ViewsPerServer     int
	// ClientBytesPerSecond is the byte budget of a player or spectator, ServerBytesPerSecond of a server.
	ClientBytesPerSecond int
	ServerBytesPerSecond int
	// QueuedEventBytes bounds the calls and notifications that wait for a slow client.
	QueuedEventBytes      int
	ConnectionsPerUser    int
	ConnectionsPerGateway int
	AuthenticateTimeout   time.Duration
	// CommandTimeout bounds the wait for a reply, and CallTimeout that for a serving client's answer.
	CommandTimeout time.Duration
	CallTimeout    time.Duration
	// IdleTimeout is how long a group that nobody uses stays in memory.
	IdleTimeout time.Duration
}

// DefaultLimits returns the limits of a world that sets none.
func DefaultLimits() Limits {
	return Limits{
		MessageBytes:          1 << 20,
		FieldBytes:            256 << 10,
		EntityBytes:           512 << 10,
		NameBytes:             128,
		AttachDepth:           16,
		EntitiesPerGroup:      250_000,
		CommandsPerSecond:     1000,
		CallsPerSecond:        500,
		CommandsInFlight:      4096,
		NewGroupsPerMinute:    1200,
		ViewsPerServer:        256,
		ClientBytesPerSecond:  1 << 20,
		ServerBytesPerSecond:  32 << 20,
		QueuedEventBytes:      1 << 20,
		ConnectionsPerUser:    64,
		ConnectionsPerGateway: 20_000,
		AuthenticateTimeout:   5 * time.Second,
		CommandTimeout:        8 * time.Second,
		CallTimeout:           5 * time.Second,
		IdleTimeout:           time.Minute,
	}
}
