package replica

import (
	"fmt"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Entity is an entity as this client holds it. It keeps its address from its Add to its Remove,
// reconnects included, and its last state after that.
type Entity struct {
	Type     *schema.Type
	At       schema.Steps
	Level    schema.Level
	Audience schema.Audience
	// Tick is when the position was taken.
	Tick uint64
	// Values and Held have an element for each of the type's fields.
	Values []schema.Value
	Held   []bool

	ID   uint64
	Name string
	wire.Header
	// Predicted and Carried are the last such events about the entity, or nil.
	Predicted *clientpb.Predicted
	Carried   *clientpb.Carried

	slot uint32
	// arrival orders the entities of one connection.
	arrival uint64
	// place orders the entities of one frame. It is kept only in a world with teams.
	place uint64
	// image is where the user last heard that the entity is, origin aside. It is kept only in a world that has a loop.
	image [3]float64
}

func newEntity(s *wire.State) *Entity {
	e := &Entity{
		ID: s.ID, Name: s.Name, Type: s.Type, Level: s.Level, Audience: s.Audience, slot: s.Slot,
		Values: s.Type.Defaults(), Held: make([]bool, len(s.Type.Fields)),
	}
	for i, field := range s.Type.Fields {
		e.Held[i] = field.Reaches(s.Level, s.Audience, s.Header.Teams)
	}
	return e
}

// Offset returns how an entity stands on its parent. The gateway keeps that current only below the client's own entities.
func (r *Replica) Offset(e *Entity) *clientpb.Point {
	if e.Carried.GetParent() != e.Parent {
		return nil
	}
	// Frames of two ticks may for a moment make a cycle of attachments.
	for above, left := r.entities[e.Parent], len(r.entities); above != nil && left > 0; above, left = r.entities[above.Parent], left-1 {
		if above.Audience == schema.Owner {
			return e.Carried.GetOffset()
		}
	}
	return nil
}

// Detached converts an entity of a reply. It holds every field and is no part of the replica.
func Detached(types *schema.Schema, stored *clientpb.Entity) (*Entity, error) {
	if int(stored.Type) >= len(types.Types) {
		return nil, fmt.Errorf("entity %s has the unknown type %d", schema.FormatID(stored.Id), stored.Type)
	}
	e := newEntity(&wire.State{ID: stored.Id, Name: stored.Name, Type: types.Types[stored.Type], Audience: schema.Servers})
	e.At = schema.Steps{stored.X, stored.Y, stored.Z}
	e.Header = wire.Header{Owner: stored.Owner, Parent: stored.Parent, Map: stored.Map, Teams: schema.TeamsOf(stored.Teams)}
	for i := range min(len(e.Values), len(stored.Values)) {
		e.Values[i] = valueOf(stored.Values[i])
	}
	return e, nil
}

func valueOf(v *clientpb.Value) schema.Value {
	return schema.Value{N: v.GetNumber(), Data: string(v.GetData())}
}

// counterpart returns the field of another version of the type whose values mean the same, or nil.
func counterpart(field *schema.Field, in *schema.Type) *schema.Field {
	other, err := in.Field(field.Name)
	if err != nil || other.Form != field.Form || other.Precision != field.Precision || other.WrapSteps != field.WrapSteps {
		return nil
	}
	return other
}

// retype moves the entity to a later connection's version of its type.
func (e *Entity) retype(t *schema.Type) {
	if e.Type == t {
		return
	}
	values, held := t.Defaults(), make([]bool, len(t.Fields))
	for i, field := range t.Fields {
		if old := counterpart(field, e.Type); old != nil {
			values[i], held[i] = e.Values[old.Index], e.Held[old.Index]
		}
	}
	e.At = e.stepsOf(t)
	e.Type = t
	e.Values, e.Held = values, held
}

// stepsOf returns the position in the steps of another version of the type.
func (e *Entity) stepsOf(t *schema.Type) schema.Steps {
	if t.Precision == e.Type.Precision {
		return e.At
	}
	var at schema.Steps
	for axis, metres := range e.Type.Metres(e.At) {
		at[axis] = schema.ToSteps(metres, t.Precision)
	}
	return at
}

// state returns all that reaches this viewer, as if a frame of the given tick had brought it.
func (e *Entity) state(tick uint64) *wire.State {
	s := &wire.State{
		Type: e.Type, Level: e.Level, Audience: e.Audience,
		HasHeader: true, Header: e.Header, HasPosition: true, At: e.At, Age: tick - e.Tick,
	}
	for i, field := range e.Type.Fields {
		if field.Reaches(e.Level, e.Audience, e.Teams) {
			s.Fields = append(s.Fields, wire.FieldValue{Field: field, Value: e.Values[i]})
		}
	}
	return s
}
