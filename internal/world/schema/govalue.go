package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// FromGo converts whatever GoToWrite takes. The plainest values are spared the way through JSON.
func (f *Field) FromGo(v any) (Value, error) {
	if data, ok := v.([]byte); ok && f.Form == clientpb.Form_FORM_BYTES {
		return Value{Data: string(data)}, nil
	}
	if text, ok := v.(string); ok && f.Form == clientpb.Form_FORM_STRING && utf8.ValidString(text) {
		return Value{Data: text}, nil
	}
	if b, ok := v.(bool); ok && f.Form == clientpb.Form_FORM_BOOL {
		return boolValue(b), nil
	}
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

// JSONToGo reads JSON into a protobuf message, or by encoding/json into anything else.
func JSONToGo(text []byte, into any) error {
	message, isProto := into.(proto.Message)
	switch {
	case !isProto:
		return json.Unmarshal(text, into)
	case string(text) == "null":
		proto.Reset(message)
		return nil
	default:
		return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, message)
	}
}

// withProtoJSON finds the protobuf messages in slices and maps, which encoding/json would get wrong.
func withProtoJSON(value reflect.Value, depth int) any {
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if !value.IsValid() {
		return nil
	}
	switch v := value.Interface().(type) {
	case proto.Message:
		return protoJSON{v}
	case json.Marshaler:
		return v
	}
	kind := value.Kind()
	if kind != reflect.Slice && kind != reflect.Map {
		return value.Interface()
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
		entries[fmt.Sprint(key.Interface())] = withProtoJSON(element, depth+1)
	}
	return entries
}

// emptyIfNil keeps a nil slice or map from becoming null, which would mean the field's default. It also gives text
// keys to a map of bools, which encoding/json would refuse.
func emptyIfNil(value reflect.Value) any {
	switch {
	case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.Bool:
		entries := make(map[string]any, value.Len())
		for key, element := range value.Seq2() {
			entries[fmt.Sprint(key.Interface())] = element.Interface()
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

type protoJSON struct{ proto.Message }

func (p protoJSON) MarshalJSON() ([]byte, error) {
	if !p.ProtoReflect().IsValid() {
		return []byte("null"), nil
	}
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(p.Message)
}
