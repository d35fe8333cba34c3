// Package archive writes a stored world as JSON lines, and reads such lines into an empty store.
// It works on journals alone, and knows nothing of flags. An export needs none of the world's files.
//
//	export: journals -> Scan (scan.go) -> Contents -> Write (export.go) -> lines (lines.go)
//	import: lines -> Read (read*.go) -> Archive -> Store (import.go) -> journals
package archive

import (
	"encoding/json"
	"time"
)

// format is the version of the lines that this release writes, and the newest that it reads.
const format = 1

// Each line has one of these kinds. The header comes first and the end last; the rest may be in any order.
const (
	kindHeader = "header"
	kindEntity = "entity"
	// kindDestroyed has the shape of an entity's line.
	kindDestroyed = "destroyed"
	kindPlaced    = "placed"
	kindPromise   = "promise"
	kindKey       = "key"
	kindSession   = "session"
	kindTeam      = "team"
	kindEnd       = "end"
)

var kinds = []string{kindHeader, kindEntity, kindDestroyed, kindPlaced, kindPromise, kindKey, kindSession, kindTeam, kindEnd}

type headerLine struct {
	Kind   string    `json:"kind"`
	Format int       `json:"format"`
	World  string    `json:"world"`
	Time   time.Time `json:"time"`
	// Partial means that the store was damaged, and that this is what remained of it.
	Partial bool  `json:"partial,omitempty"`
	Largest sizes `json:"largest"`
	// History is what the store knew of the versions of its world, by which an import tells a dropped field from a misspelt one.
	History []byte `json:"history,omitempty"`
}

type entityLine struct {
	Kind string  `json:"kind"`
	ID   string  `json:"id"`
	Type string  `json:"type"`
	Map  string  `json:"map"`
	At   numbers `json:"at"`
	Name string  `json:"name,omitempty"`
	// Shadowed means that another entity on the map answers to the name.
	Shadowed bool   `json:"shadowed,omitempty"`
	Owner    string `json:"owner,omitempty"`
	// Spawned means that it counts against its owner's player_spawns.
	Spawned         bool     `json:"spawned,omitempty"`
	Parent          string   `json:"parent,omitempty"`
	Offset          numbers  `json:"offset,omitempty"`
	RelativeHeading float64  `json:"turn,omitempty"`
	Hidden          bool     `json:"hidden,omitempty"`
	Asleep          bool     `json:"asleep,omitempty"`
	Parked          bool     `json:"parked,omitempty"`
	Teams           []string `json:"teams,omitempty"`
	// New means that OnSpawn has yet to run for it.
	New bool `json:"new,omitempty"`
	// Born is when its lifetime began.
	Born time.Time `json:"born,omitzero"`
	// Reservation is in exports of the first release, and is ignored.
	Reservation string                     `json:"reservation,omitempty"`
	Timers      []timer                    `json:"timers,omitempty"`
	Fields      map[string]json.RawMessage `json:"fields"`
	Kept        []keptValue                `json:"kept,omitempty"`
	Remainders  *remainders                `json:"remainders,omitempty"`
}

// numbers can hold a null, which JavaScript writes for NaN and which must not be taken for zero.
type numbers []*float64

func numbersOf(point [3]float64) numbers { return numbers{&point[0], &point[1], &point[2]} }

type timer struct {
	Name string    `json:"name"`
	Due  time.Time `json:"due"`
	// Data is whatever bytes the game gave.
	Data []byte `json:"data,omitempty"`
}

// placedLine holds hashes of the names of placed entities that a map has created.
type placedLine struct {
	Kind   string   `json:"kind"`
	Map    string   `json:"map"`
	Hashes []string `json:"hashes"`
}

// keyLine is the reply to a command that must not run twice.
type keyLine struct {
	Kind    string    `json:"kind"`
	Map     string    `json:"map"`
	Hash    []byte    `json:"hash"`
	Expires time.Time `json:"expires"`
	// Long is set if the command had a key_for.
	Long bool `json:"long,omitempty"`
	// Pending is set for a call whose continuation has yet to reply.
	Pending bool `json:"pending,omitempty"`
	// Digest tells the command from another with the same key. Without it, any matches.
	Digest string `json:"digest,omitempty"`
	// A repeat looks for the reply at the entity, or else in the area, or else at the map.
	Entity  string          `json:"entity,omitempty"`
	Area    *area           `json:"area,omitempty"`
	Spawned string          `json:"spawned,omitempty"`
	Result  string          `json:"result,omitempty"`
	Failure json.RawMessage `json:"failure,omitempty"`
	// Spawns is what a transaction spawned. Coordinator means that a coordinator keeps the reply, on no map.
	// Coordinated means that the line is no reply, and sends a repeat on to the coordinator.
	Spawns      []string `json:"spawns,omitempty"`
	Coordinator bool     `json:"coordinator,omitempty"`
	Coordinated bool     `json:"coordinated,omitempty"`
	// TeamKind is set, with Coordinator, for the key of an op team.
	TeamKind string `json:"team_kind,omitempty"`
}

// area is the cube in which a spawn was asked for.
type area struct {
	Centre [3]float64 `json:"centre"`
	Side   float64    `json:"side"`
	Tier   uint8      `json:"tier,omitempty"`
}

// sessionLine is a player who was online, and whose on_disconnect is therefore still to come.
type sessionLine struct {
	Kind    string `json:"kind"`
	User    string `json:"user"`
	Phase   string `json:"phase"`
	Login   string `json:"login,omitempty"`
	Attempt uint32 `json:"attempt,omitempty"`
	Visit   string `json:"visit,omitempty"`
}

type endLine struct {
	Kind string `json:"kind"`
}
