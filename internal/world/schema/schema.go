// Package schema holds a world's types as flat tables, and converts the values of their fields.
// Servers and clients share it, so it knows nothing of groups or connections, and of maps only their geometry.
//
// Every conversion of a value is here: from JSON and text (parse.go), from numbers (number.go), from Go (govalue.go),
// by an edit (edit*.go), from another version of the world (convert.go), and to JSON (print.go). Each gives the one
// canonical form, so that equal values are ==.
package schema

import (
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Value is the value of a field: N or Data, as the field's Form says. Equal values are ==.
type Value struct {
	N    int64
	Data string
}

// Level is a level of detail. A lower number is nearer.
type Level uint8

// The levels of detail.
const (
	Foreground Level = iota
	Midground
	Background
	// Levels counts the levels.
	Levels
)

// String returns the level's name as users write it.
func (l Level) String() string {
	return [Levels]string{"foreground", "midground", "background"}[l]
}

// Audience says which viewers get a field. A viewer gets the fields up to its own audience.
type Audience uint8

// The audiences, from the widest.
const (
	Everyone Audience = iota
	Owner
	Servers
)

// Relevancy says from where an entity is seen.
type Relevancy uint8

// The relevancies.
const (
	Spatial Relevancy = iota
	WholeMap
	OwnerOnly
	WholeWorld
)

// OnDisconnect says what becomes of an entity whose owner has left.
type OnDisconnect uint8

// The choices of on_disconnect.
const (
	Keep OnDisconnect = iota
	Destroy
	Park
)

// Target says who gets a call.
type Target uint8

// The targets.
const (
	ToServer Target = iota
	ToOwner
	ToViewers
	ToTeam
)

// Caller says who, apart from servers, may make a call.
type Caller uint8

// The callers.
const (
	ByServer Caller = iota
	ByOwner
	ByViewer
)

// MaxSteps bounds a position or a quantised float, so that JavaScript's numbers hold every
// intermediate result of the frame codec exactly.
const MaxSteps = 1 << 44

// Schema is every entity type of a world.
type Schema struct {
	Types []*Type
	// Loops holds the geometry of each map that loops, by the map's name. Frames cannot be read without it.
	Loops map[string]Geometry

	byName  map[string]*Type
	known   Catalogue
	history atomic.Pointer[History]
}

// WithLoops returns a schema of the same types, for a world whose maps loop otherwise.
func (s *Schema) WithLoops(loops map[string]Geometry) *Schema {
	other := &Schema{Types: s.Types, Loops: loops, byName: s.byName, known: s.known}
	other.history.Store(s.history.Load())
	return other
}

// Type is an entity type.
type Type struct {
	Name string
	// Was holds the former names that the world declares.
	Was     []string
	Index   int
	Message protoreflect.MessageDescriptor
	// Precision is the metres in a step of position.
	Precision   float64
	ClientMoves bool
	// Extent holds half-sizes in metres, or zeros.
	Extent  [3]float64
	Heading *Field
	// Fields holds the entity's own fields, then those of each component.
	Fields []*Field
	// Channels holds, for an entity at each level, the Channel fields that its viewers get.
	Channels [Levels][]*Field
	// HasTeams is set in a world that declares teams.
	HasTeams bool
	// Coarse is set in a world that has a level with a precision.
	Coarse bool

	// Clients are not told the rest.
	Relevancy Relevancy
	// MinLevel is Background if the type sets none.
	MinLevel     Level
	Priority     float64
	MaxRate      float64
	MaxSpeed     float64
	PlayerSpawns int
	OnDisconnect OnDisconnect
	Transient    bool
	// Lifetime is zero if the type sets none.
	Lifetime     time.Duration
	KeepsRunning bool
	Methods      []*Method

	byName  map[string]*Field
	history atomic.Pointer[TypeHistory]
}

// Field is a field of an entity type, or of one of its components, with its options resolved.
type Field struct {
	// Name is flat, such as bag.gold.
	Name string
	// Was holds the former flat names that the world declares.
	Was   []string
	Index int
	// Component is the name of the entity's field that holds this one, or empty.
	Component  string
	Descriptor protoreflect.FieldDescriptor
	// Tag outlasts renaming: the field's number, plus its component's shifted left by 32.
	Tag          uint64
	Form         clientpb.Form
	Level        Level
	Audience     Audience
	ClientWrites bool
	Notify       clientpb.Notify
	// Resets is set if demotion brings the default back.
	Resets bool
	// Precision is the size of a step, or zero if the field is not quantised.
	Precision float64
	WrapSteps int64
	// FarSteps is far_precision in steps, or zero. Clients are not told.
	FarSteps int64
	Default  Value
	// Fast fields go at the rate of the entity's level. Clients are not told.
	Fast bool
	// Transactional fields may be written by a transaction. Clients are not told.
	Transactional bool
	// Channel fields are coded with the position, as differences from a prediction.
	Channel bool
	// OptionalScalar fields tell unset from zero: see optional.go.
	OptionalScalar bool
	// Input is set if the field holds a model's state.
	Input protoreflect.MessageDescriptor
	// Team is a kind of team, or empty. The Audience of a team's field is Owner, and the members get the field as well.
	Team string

	valueRules
	past atomic.Pointer[fieldPast]
}

// Method is a call.
type Method struct {
	Name       string
	Descriptor protoreflect.MethodDescriptor
	Target     Target
	Caller     Caller
	Level      Level
	// MaxRate is calls a second per caller, or zero for no limit.
	MaxRate float64
	// Team is the kind of team that gets a call whose Target is ToTeam.
	Team string

	valueRules
	history atomic.Pointer[History]
}

// HasData reports whether the field's values are in Data and not in N.
func (f *Field) HasData() bool {
	return f.Form >= clientpb.Form_FORM_STRING
}

// Reaches reports whether a viewer gets the field when it holds the entity at the given level.
func (f *Field) Reaches(level Level, audience Audience, teams Teams) bool {
	return f.Level >= level && f.Admits(audience, teams)
}

// Admits reports whether a viewer may know the field. The teams are those of the entity's that the viewer is in.
func (f *Field) Admits(audience Audience, teams Teams) bool {
	return f.Audience <= audience || f.Team != "" && teams.Of(f.Team) != ""
}

// HasExtent reports whether the type is a box and not a point.
func (t *Type) HasExtent() bool {
	return t.Extent != [3]float64{}
}

// FieldByTag returns the field with the given tag, or nil.
func (t *Type) FieldByTag(tag uint64) *Field {
	for _, field := range t.Fields {
		if field.Tag == tag {
			return field
		}
	}
	return nil
}

// SizeTotals is how many totals of an entity the limit entity_bytes bounds. With a single total, an owner could learn
// the size of the server_only fields by filling the others until a write is refused. So those have their own.
const SizeTotals = 2

// SizeTotal returns the index of the total that the field counts towards.
func (f *Field) SizeTotal() int {
	if f.Audience == Servers {
		return 1
	}
	return 0
}

// Size returns the larger of an entity's totals, in bytes.
func (t *Type) Size(values []Value) int {
	var totals [SizeTotals]int
	for i, field := range t.Fields {
		totals[field.SizeTotal()] += len(values[i].Data)
	}
	return max(totals[0], totals[1])
}

// Defaults returns the values of a new entity.
func (t *Type) Defaults() []Value {
	values := make([]Value, len(t.Fields))
	for i, field := range t.Fields {
		values[i] = field.Default
	}
	return values
}
