package game

import (
	"sync/atomic"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Field names a field, and remembers where it found it. Keep one in a variable for each type that has
// it, as the code from ambit gen does.
type Field struct {
	name  string
	found atomic.Pointer[foundField]
}

type foundField struct {
	typ   *schema.Type
	field *schema.Field
}

// NewField takes a flat name, such as bag.gold.
func NewField(name string) *Field { return &Field{name: name} }

func (f *Field) of(typ *schema.Type) *schema.Field {
	if found := f.found.Load(); found != nil && found.typ == typ {
		return found.field
	}
	field, err := typ.Field(f.name)
	must(err)
	f.found.Store(&foundField{typ, field})
	return field
}

func (e Entity) value(f *Field) (*schema.Field, schema.Value) {
	field := f.of(e.held.Type())
	return field, e.held.Value(field)
}

// IsSet is false if the field is declared optional, and an entity has not set it. It then reads as zero.
// Writing nil gives a field its default, which for an optional one with no default_value is to be unset.
func (f *Field) IsSet(e Entity) bool {
	if e.held == nil {
		return e.seen.Field(f.name).IsSet()
	}
	field, value := e.value(f)
	return !field.IsUnset(value)
}

// Int reads an integer or an enum. A uint64 keeps its bits.
func (e Entity) Int(f *Field) int64 {
	if e.held == nil {
		return e.seen.Field(f.name).Int()
	}
	field, value := e.value(f)
	if field.IsFloat() {
		return int64(field.Float(value))
	}
	return value.N
}

// Float reads any number. Where the entity is written, the number is not rounded to the field's precision.
func (e Entity) Float(f *Field) float64 {
	if e.held == nil {
		return e.runner.exactField(e.seen, f.name)
	}
	return e.held.Number(f.of(e.held.Type()))
}

// Bool reads a bool.
func (e Entity) Bool(f *Field) bool {
	if e.held == nil {
		return e.seen.Field(f.name).Bool()
	}
	_, value := e.value(f)
	return value.N != 0
}

// Text reads a string, or a bytes field without copying it.
func (e Entity) Text(f *Field) string {
	if e.held == nil {
		value := e.seen.Field(f.name)
		if data := value.Bytes(); data != nil {
			return string(data)
		}
		if !value.Held() {
			return ""
		}
		return value.String()
	}
	_, value := e.value(f)
	return value.Data
}

// Decode reads any field into a protobuf message, or anything that takes the field's JSON.
func (e Entity) Decode(f *Field, into any) {
	if e.held == nil {
		must(e.seen.Field(f.name).Decode(into))
		return
	}
	field, value := e.value(f)
	must(schema.JSONToGo(field.AppendJSON(nil, value), into))
}

// Set writes a field. The value is anything that [client.Fields] takes.
func (e Entity) Set(f *Field, value any) {
	if !e.Local() {
		must(e.context().Send(client.Set{ID: e.ID(), Fields: client.Fields{f.name: value}}))
		if x, isFloat := asFloat(value); isFloat && e.held == nil {
			e.runner.keepField(e.seen, f.name, x)
		}
		return
	}
	if x, isFloat := asFloat(value); isFloat {
		e.SetFloat(f, x)
		return
	}
	field := f.of(e.held.Type())
	converted, err := field.FromGo(value)
	must(err)
	must(e.scope.Write(e.held, field, converted))
}

// SetFloat is Set for a number, with no allocation.
func (e Entity) SetFloat(f *Field, value float64) {
	if !e.Local() {
		e.Set(f, value)
		return
	}
	must(e.scope.WriteNumber(e.held, f.of(e.held.Type()), value))
}

func asFloat(value any) (x float64, isFloat bool) {
	if narrow, is32 := value.(float32); is32 {
		return float64(narrow), true
	}
	x, isFloat = value.(float64)
	return x, isFloat
}

// SetInt is Set for an integer or an enum, with no allocation.
func (e Entity) SetInt(f *Field, value int64) {
	const exact = 1 << 53
	if value > -exact && value < exact {
		e.SetFloat(f, float64(value))
	} else {
		e.Set(f, value)
	}
}
