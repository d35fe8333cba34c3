package client

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Value is the value that a field had at one moment. A getter that does not suit the field's type
// gives zero.
type Value struct {
	field *schema.Field
	value schema.Value
}

// Ref points to an entity by ID, perhaps to one of its components, or to a placed entity by Name.
// It is kept while its target is out of view; see [Entity.Resolve].
type Ref struct {
	ID        ID     `json:"id,omitempty"`
	Component string `json:"component,omitempty"`
	Name      string `json:"name,omitempty"`
}

// Held reports whether the client holds the field at all.
func (v Value) Held() bool { return v.field != nil }

// IsSet is false if the field is declared optional and is not set, or if it is not held. The getters then give zero.
func (v Value) IsSet() bool { return v.field != nil && !v.field.IsUnset(v.value) }

func (v Value) form() clientpb.Form {
	if v.field == nil {
		return clientpb.Form_FORM_UNSPECIFIED
	}
	return v.field.Form
}

// Bool returns a bool field.
func (v Value) Bool() bool { return v.form() == clientpb.Form_FORM_BOOL && v.value.N != 0 }

// Int returns an integer or an enum's number. Convert it to uint64 for a field of that type.
func (v Value) Int() int64 {
	if !v.IsSet() || v.field.IsFloat() || v.form() == clientpb.Form_FORM_BOOL {
		return 0
	}
	return v.value.N
}

// Float returns any number.
func (v Value) Float() float64 {
	if !v.IsSet() || v.form() == clientpb.Form_FORM_BOOL {
		return 0
	}
	return v.field.Float(v.value)
}

// Precision returns the step to which a float is rounded, or zero if it is not.
func (v Value) Precision() float64 {
	if v.field == nil {
		return 0
	}
	return v.field.Precision
}

// String returns a string field as it is, and any other value as JSON.
func (v Value) String() string {
	if v.form() == clientpb.Form_FORM_STRING {
		return v.value.Data
	}
	return string(v.json())
}

// Bytes returns a copy of a bytes field.
func (v Value) Bytes() []byte {
	if v.form() != clientpb.Form_FORM_BYTES {
		return nil
	}
	return []byte(v.value.Data)
}

// Ref returns a reference, which is zero if it is not set.
func (v Value) Ref() Ref {
	var ref Ref
	if v.field == nil || !schema.IsRef(v.field.Descriptor.Message()) || v.Decode(&ref) != nil {
		return Ref{}
	}
	return ref
}

// Decode reads a struct, list or map into a protobuf message, or by encoding/json into anything
// else. As in protobuf's JSON mapping, 64-bit integers are strings to encoding/json.
func (v Value) Decode(into any) error { return schema.JSONToGo(v.json(), into) }

// MarshalJSON follows protobuf's JSON mapping. A value that is not held is null.
func (v Value) MarshalJSON() ([]byte, error) { return v.json(), nil }

func (v Value) json() []byte {
	if v.field == nil {
		return []byte("null")
	}
	return v.field.AppendJSON(nil, v.value)
}
