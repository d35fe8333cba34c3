package schema

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// AppendJSON appends a value in protobuf's JSON mapping, under the .proto names and with defaults.
// Equal values print alike.
func (f *Field) AppendJSON(out []byte, v Value) []byte {
	p := printer{known: f.known}
	switch {
	case f.IsUnset(v):
		return append(out, "null"...)
	case f.Precision > 0:
		// Even for a float32, whose own digits might not lead back to the same step.
		return appendFloat(out, f.Float(v), 64)
	case f.Form == clientpb.Form_FORM_PROTOBUF:
		parent := dynamicpb.NewMessage(f.Descriptor.ContainingMessage())
		if decoding.Unmarshal([]byte(v.Data), parent) != nil {
			return append(out, "null"...)
		}
		return p.field(out, parent, f.Descriptor)
	default:
		return p.single(out, f.Descriptor, f.scalar(v))
	}
}

// printer exists because protojson's output is unstable on purpose, and has null for an unset struct.
type printer struct {
	known Catalogue
	path  path
}

func (p *printer) field(out []byte, parent protoreflect.Message, d protoreflect.FieldDescriptor) []byte {
	value := parent.Get(d)
	switch {
	case d.IsMap():
		return p.entries(out, d, value.Map())
	case d.IsList():
		out = append(out, '[')
		for i := range value.List().Len() {
			out = p.single(separate(out, i), d, value.List().Get(i))
		}
		return append(out, ']')
	case d.Message() != nil && !parent.Has(d) && (IsRef(d.Message()) || !p.path.unsetIsEmpty(d)):
		return append(out, "null"...)
	default:
		return p.single(out, d, value)
	}
}

func (p *printer) entries(out []byte, d protoreflect.FieldDescriptor, entries protoreflect.Map) []byte {
	out = append(out, '{')
	for i, key := range sortedKeys(entries) {
		out = append(appendString(separate(out, i), key.String()), ':')
		out = p.single(out, d.MapValue(), entries.Get(key))
	}
	return append(out, '}')
}

func sortedKeys(entries protoreflect.Map) []protoreflect.MapKey {
	keys := make([]protoreflect.MapKey, 0, entries.Len())
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, compareKeys)
	return keys
}

func compareKeys(a, b protoreflect.MapKey) int {
	switch a.Interface().(type) {
	case int32, int64:
		return cmp.Compare(a.Int(), b.Int())
	case uint32, uint64:
		return cmp.Compare(a.Uint(), b.Uint())
	default:
		return cmp.Compare(a.String(), b.String())
	}
}

func (p *printer) message(out []byte, message protoreflect.Message) []byte {
	descriptor := message.Descriptor()
	if hasOwnJSON(descriptor) {
		options := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true, Resolver: resolver{known: p.known}}
		text, err := options.Marshal(message.Interface())
		compact := bytes.NewBuffer(out)
		if err != nil || json.Compact(compact, text) != nil {
			return append(out, "null"...)
		}
		return compact.Bytes()
	}
	p.path = append(p.path, descriptor.FullName())
	out = append(out, '{')
	printed := 0
	for i := range descriptor.Fields().Len() {
		d := descriptor.Fields().Get(i)
		optional := IsRef(descriptor) || d.ContainingOneof() != nil
		if optional && !message.Has(d) {
			continue
		}
		out = append(appendString(separate(out, printed), string(d.Name())), ':')
		out = p.field(out, message, d)
		printed++
	}
	p.path = p.path[:len(p.path)-1]
	return append(out, '}')
}

func (p *printer) single(out []byte, d protoreflect.FieldDescriptor, value protoreflect.Value) []byte {
	switch d.Kind() {
	case protoreflect.MessageKind:
		return p.message(out, value.Message())
	case protoreflect.BoolKind:
		return strconv.AppendBool(out, value.Bool())
	case protoreflect.EnumKind:
		if named := d.Enum().Values().ByNumber(value.Enum()); named != nil {
			return appendString(out, string(named.Name()))
		}
		return strconv.AppendInt(out, int64(value.Enum()), 10)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return strconv.AppendInt(out, value.Int(), 10)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return strconv.AppendUint(out, value.Uint(), 10)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return append(strconv.AppendUint(append(out, '"'), value.Uint(), 10), '"')
	case protoreflect.FloatKind:
		return appendFloat(out, value.Float(), 32)
	case protoreflect.DoubleKind:
		return appendFloat(out, value.Float(), 64)
	case protoreflect.StringKind:
		return appendString(out, value.String())
	case protoreflect.BytesKind:
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), value.Bytes()), '"')
	default:
		return append(strconv.AppendInt(append(out, '"'), value.Int(), 10), '"')
	}
}

func separate(out []byte, printed int) []byte {
	if printed > 0 {
		return append(out, ',')
	}
	return out
}

// appendFloat switches to an exponent where JavaScript does.
func appendFloat(out []byte, x float64, width int) []byte {
	switch size := math.Abs(x); {
	case !(size <= math.MaxFloat64):
		return append(out, "null"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(out, x, 'e', -1, width)
	default:
		return strconv.AppendFloat(out, x, 'f', -1, width)
	}
}

// appendString quotes text. encoding/json would print other bytes for \r, \b, \f, U+2028 and U+2029, and would allocate.
func appendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

// scalar returns a value that is no struct, list or map as protobuf reflection has it.
func (f *Field) scalar(v Value) protoreflect.Value {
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
