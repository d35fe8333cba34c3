// Package logic is the contract between a game's rules and the groups that run them. Package game is its public face.
// It knows types and commands, and nothing of how a group stores or sends them.
package logic

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

const (
	// LagWindow is how far back a query can look.
	LagWindow = time.Second
	// PanicLogEvery keeps a system that panics in every tick from flooding the log.
	PanicLogEvery = 5 * time.Second
)

// Entity is an entity of the group, or a neighbour's as of its last tick.
type Entity interface {
	ID() uint64
	Type() *schema.Type
	Name() string
	Owner() string
	Parent() uint64
	Hidden() bool
	Teams() schema.Teams
	// Metres and Number include what rounding has left over, if the entity is local.
	Metres() [3]float64
	Number(field *schema.Field) float64
	Value(field *schema.Field) schema.Value
	// Local reports whether the group has the entity, and so can change it at once.
	Local() bool
}

// Scope is a group as its logic sees it.
type Scope interface {
	Now() time.Time
	TickLength() time.Duration
	Map() string
	// Geometry is that of Map.
	Geometry() *schema.Geometry
	// Own returns the entity that the rule runs for, or nil if the group has none such.
	Own() Entity
	Schema() *schema.Schema
	// Log names the running rule and its entity in each line.
	Log() *slog.Logger

	// Find and Near give a whole answer, or else panic. The rule is then undone, and may be run again.
	//
	// Find returns nil for an entity that is neither in this group nor in view of it.
	Find(id uint64) Entity
	// Near yields the entities that a query finds, and where they are, nearest to the start of its region first.
	// On a looping map it yields each image that the region holds, which for a sphere is only the nearest.
	Near(query Query, yield func(Entity, spatial.Point) bool)

	// Write, WriteNumber and Move take a local entity. The last two keep what rounding leaves over.
	WriteNumber(e Entity, field *schema.Field, x float64) error
	Write(e Entity, field *schema.Field, value schema.Value) error
	Move(e Entity, metres [3]float64) error
	// SetTimer replaces the local entity's timer of that name. A negative delay only cancels it.
	SetTimer(e Entity, name string, delay time.Duration, data string) error

	// Send runs a command at once if its entity is local, and otherwise sends it on its way.
	// A spawn always runs at once, and returns its entity.
	Send(command *clientpb.Command) (Entity, error)
	// Promise stores a command with the group's other changes, and sees that it runs exactly once.
	Promise(command, otherwise *clientpb.Command) error
	// Await is Promise for a request whose outcome a continuation gets.
	Await(request Request, then Then) error
}

// Query asks for the entities of a type whose positions are in a region.
type Query struct {
	Type   *schema.Type
	Region spatial.Region
	// AsSeen, if set, has the query go by where that call's caller saw the entities.
	AsSeen *Call
	// Outward is for a sphere of which only the first few entities are wanted. The loop over them may move none.
	Outward bool
}

// Rule is something that runs for one entity.
type Rule struct {
	// Name is for the log.
	Name string
	// Rate is in Hz. Zero is every tick.
	Rate float64
	Run  func(Scope, Entity)
}

// Validator sees where an owned entity was when it last ran, as the image nearest to where the entity is.
type Validator func(s Scope, e Entity, from [3]float64, elapsed time.Duration)

// Call is a call to the server.
type Call struct {
	From, Args, Key string
	// SeenAt is when the caller saw the world, or zero.
	SeenAt time.Time
	// Sightings is where the caller says that it drew some entities.
	Sightings []*clientpb.Sighting
	// Origin is where the called entity stood on the caller's screen.
	Origin [3]float64
	// Prediction is not zero if the caller already shows what the handler will spawn.
	Prediction uint64
}

// Handler returns a result in JSON.
type Handler func(Scope, Entity, Call) (string, *clientpb.Failure)

// TypeRules is all that runs for one type. It is worked out once, so no tick asks what applies.
type TypeRules struct {
	Systems, Spawned, Destroyed []Rule
	Validators                  []Validator
	// Model is nil unless the type is predicted.
	Model      *Model
	InputHooks []InputHook
	Handlers   map[string]Handler
}

// Ticks reports whether awake entities of the type need ticks.
func (t *TypeRules) Ticks() bool { return len(t.Systems)+len(t.Validators) > 0 }

// Owned is an entity that a user owns.
type Owned struct {
	ID   uint64
	Type string
}

// PresenceHook hears of a player who joins or leaves.
type PresenceHook struct {
	Map    string
	Leaves bool
	Run    func(s Scope, user string, owned []Owned)
}

// Rules is a game's logic for one world. A nil Rules has none.
type Rules struct {
	// Types is indexed as the schema's types are.
	Types    []TypeRules
	Timers   map[string]func(s Scope, e Entity, data string)
	Presence []PresenceHook
	// Continuations and Services are by name.
	Continuations map[string]*Continuation
	Services      map[string]*Service
}

var none TypeRules

// Of returns a type's rules.
func (r *Rules) Of(typ *schema.Type) *TypeRules {
	if r == nil {
		return &none
	}
	return &r.Types[typ.Index]
}

// HearsPlayers reports whether any rule is set off by a call or an input, and so may ask what a player saw.
func (r *Rules) HearsPlayers() bool {
	return r != nil && slices.ContainsFunc(r.Types, func(t TypeRules) bool { return len(t.Handlers)+len(t.InputHooks) > 0 })
}

// PresenceMaps returns the maps that hear who joins and leaves.
func (r *Rules) PresenceMaps() []string {
	if r == nil {
		return nil
	}
	var names []string
	for _, hook := range r.Presence {
		if !slices.Contains(names, hook.Map) {
			names = append(names, hook.Map)
		}
	}
	return names
}

// RefusalError is a group's failure as an error.
type RefusalError struct{ *clientpb.Failure }

func (r RefusalError) Error() string { return r.GetMessage() }

// Declarations is what a game has declared, before it meets a world.
type Declarations struct {
	entries []entry
	// client is what package game keeps for the systems that run in clients.
	client []any
}

type entry struct {
	what string
	bind func(*schema.Schema, *Rules) error
}

// Add declares a rule, which bind will enter in a world's Rules. The text what names the rule in an error.
func (d *Declarations) Add(what string, bind func(*schema.Schema, *Rules) error) {
	d.entries = append(d.entries, entry{what, bind})
}

// AddClient keeps a system that runs in clients.
func (d *Declarations) AddClient(system any) { d.client = append(d.client, system) }

// Client returns what AddClient has kept.
func (d *Declarations) Client() []any { return d.client }

// Bind resolves the declarations against a world's types, and reports everything that does not fit.
func (d *Declarations) Bind(s *schema.Schema) (*Rules, error) {
	rules := &Rules{Types: make([]TypeRules, len(s.Types)), Timers: map[string]func(Scope, Entity, string){}}
	rules.Continuations, rules.Services = map[string]*Continuation{}, map[string]*Service{}
	var errs []error
	for _, e := range d.entries {
		if err := e.bind(s, rules); err != nil {
			errs = append(errs, fmt.Errorf("game logic: %s: %w", e.what, err))
		}
	}
	return rules, errors.Join(errs...)
}
