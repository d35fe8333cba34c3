package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// ToProto returns a value as protobuf reflection has it. Messages in it are dynamic, and read-only.
func (f *Field) ToProto(v Value) protoreflect.Value {
	if f.Form == clientpb.Form_FORM_PROTOBUF {
		parent, err := f.decode(v)
		if err != nil {
			parent = parent.New()
		}
		return parent.Get(f.Descriptor)
	}
	switch f.Descriptor.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(v.N != 0)
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(v.N))
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return protoreflect.ValueOfInt32(int32(v.N))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return protoreflect.ValueOfUint32(uint32(v.N))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return protoreflect.ValueOfUint64(uint64(v.N))
	case protoreflect.FloatKind:
		return protoreflect.ValueOfFloat32(float32(f.Float(v)))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(f.Float(v))
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(v.Data)
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes([]byte(v.Data))
	default:
		return protoreflect.ValueOfInt64(v.N)
	}
}

// FromProto is the inverse of ToProto. It takes generated messages as well as dynamic ones.
func (f *Field) FromProto(value protoreflect.Value) (Value, error) {
	checker := copier{valueRules: f.valueRules}
	if f.Form == clientpb.Form_FORM_PROTOBUF {
		parent := dynamicpb.NewMessage(f.Descriptor.ContainingMessage())
		if err := checker.field(parent, f.Descriptor, value); err != nil {
			return Value{}, f.fault(err)
		}
		return f.encode(parent)
	}
	if _, err := checker.single(f.Descriptor, value); err != nil {
		return Value{}, f.fault(err)
	}
	switch held := value.Interface().(type) {
	case bool:
		return boolValue(held), nil
	case protoreflect.EnumNumber:
		return Value{N: int64(held)}, nil
	case int32, int64:
		return Value{N: value.Int()}, nil
	case uint32, uint64:
		return Value{N: int64(value.Uint())}, nil
	case string:
		return Value{Data: held}, nil
	case []byte:
		return Value{Data: string(held)}, nil
	default:
		return f.FromNumber(value.Float())
	}
}

// decode returns the parent message of a struct, list or map, with just that field set.
func (f *Field) decode(v Value) (protoreflect.Message, error) {
	parent := dynamicpb.NewMessage(f.Descriptor.ContainingMessage())
	if err := (proto.UnmarshalOptions{RecursionLimit: 3 * MaxDepth}).Unmarshal([]byte(v.Data), parent); err != nil {
		return parent, f.fault(fmt.Errorf("%w: %w", errDamaged, err))
	}
	return parent, nil
}

func (f *Field) encode(parent protoreflect.Message) (Value, error) {
	data, err := deterministic.Marshal(parent.Interface())
	if err != nil {
		return Value{}, f.fault(err)
	}
	return Value{Data: string(data)}, nil
}

// FromGo converts whatever GoToWrite takes.
func (f *Field) FromGo(v any) (Value, error) {
	if x, exact := exactNumber(v); exact {
		return f.FromNumber(x)
	}
	write, err := GoToWrite(f.Name, v)
	if err != nil {
		return Value{}, err
	}
	return f.FromWrite(write)
}

// GoToWrite wraps a Go value for the named field, whose type it need not know. Protobuf messages go
// by protobuf's JSON mapping, a json.RawMessage as it is, and the rest by encoding/json.
func GoToWrite(name string, v any) (*clientpb.Write, error) {
	if x, exact := exactNumber(v); exact {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return nil, fmt.Errorf("field %s: %w", name, errNotFinite)
		}
		return &clientpb.Write{Field: name, Value: &clientpb.Write_Number{Number: x}}, nil
	}
	text, err := GoToJSON(v)
	if err != nil {
		return nil, fmt.Errorf("field %s: %w", name, err)
	}
	return &clientpb.Write{Field: name, Value: &clientpb.Write_Json{Json: text}}, nil
}

func exactNumber(v any) (x float64, exact bool) {
	const widest = 1 << 53
	if _, custom := v.(json.Marshaler); custom {
		return 0, false
	}
	switch value := reflect.ValueOf(v); {
	case value.CanFloat():
		return value.Float(), true
	case value.CanInt():
		return float64(value.Int()), -widest <= value.Int() && value.Int() <= widest
	case value.CanUint():
		return float64(value.Uint()), value.Uint() <= widest
	default:
		return 0, false
	}
}

// GoToJSON writes a Go value as GoToWrite does, for an edit's operand or a call's arguments.
func GoToJSON(v any) (string, error) {
	if raw, isRaw := v.(json.RawMessage); isRaw && raw != nil {
		return string(raw), checkJSON(string(raw))
	}
	text, err := json.Marshal(withProtoJSON(reflect.ValueOf(v), 0))
	if err != nil {
		return "", err
	}
	// encoding/json hides a bad byte behind this escape, and writes a real U+FFFD as it is.
	if escape := []byte(`\ufffd`); bytes.Contains(text, escape) && bytes.Contains(bytes.ReplaceAll(text, []byte(`\\`), nil), escape) {
		return "", errNotUTF8
	}
	return string(text), nil
}

// withProtoJSON finds the protobuf messages in slices and maps, which encoding/json would get wrong.
func withProtoJSON(value reflect.Value, depth int) any {
	if !value.IsValid() {
		return nil
	}
	switch v := value.Interface().(type) {
	case proto.Message:
		return protoJSON{v}
	case json.Marshaler:
		return v
	}
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	kind := value.Kind()
	if kind != reflect.Slice && kind != reflect.Map {
		return valueOrNil(value)
	}
	if element := value.Type().Elem().Kind(); depth > 2*MaxDepth || element != reflect.Pointer && element != reflect.Interface {
		return emptyIfNil(value)
	}
	if kind == reflect.Slice {
		elements := make([]any, value.Len())
		for i := range elements {
			elements[i] = withProtoJSON(value.Index(i), depth+1)
		}
		return elements
	}
	entries := make(map[string]any, value.Len())
	for key, element := range value.Seq2() {
		entries[keyText(key)] = withProtoJSON(element, depth+1)
	}
	return entries
}

func valueOrNil(value reflect.Value) any {
	if !value.IsValid() {
		return nil
	}
	return value.Interface()
}

// emptyIfNil keeps a nil slice or map from becoming null, which would mean the field's default.
func emptyIfNil(value reflect.Value) any {
	switch {
	case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.Bool:
		entries := make(map[string]any, value.Len())
		for key, element := range value.Seq2() {
			entries[keyText(key)] = element.Interface()
		}
		return entries
	case !value.IsNil():
		return value.Interface()
	case value.Kind() == reflect.Slice:
		return reflect.MakeSlice(value.Type(), 0, 0).Interface()
	default:
		return struct{}{}
	}
}

func keyText(key reflect.Value) string {
	return fmt.Sprint(key.Interface())
}

type protoJSON struct{ proto.Message }

func (p protoJSON) MarshalJSON() ([]byte, error) {
	if !p.ProtoReflect().IsValid() {
		return []byte("null"), nil
	}
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(p.Message)
}
