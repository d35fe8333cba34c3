package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Codec converts between a Go struct and the protobuf encoding of a model's input or state. The struct is
// matched with the message once, so that a step pays for no look-up.
type Codec[T any] struct{ plan *structPlan }

// structPlan has the members of a Go struct, in the order of their protobuf numbers.
type structPlan struct{ members []memberPlan }

type memberPlan struct {
	protoreflect.FieldDescriptor
	// index is the member's place in the Go struct.
	index    int
	wireType protowire.Type
	// inner is set for a message.
	inner *structPlan
}

var errNotProtobuf = errors.New("it is not valid protobuf")

// NewCodec matches the members of T with those of a message that has passed CheckModelMessage. Names match
// whatever their case and underscores. The message may have more members than T, as a newer world's does.
func NewCodec[T any](message protoreflect.MessageDescriptor) (Codec[T], error) {
	plan, err := planStruct(reflect.TypeFor[T](), message)
	return Codec[T]{plan}, err
}

func planStruct(typ reflect.Type, message protoreflect.MessageDescriptor) (*structPlan, error) {
	if typ.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s stands for the message %s, so it must be a struct; use the type from ambit gen", typ, message.Name())
	}
	plan := &structPlan{}
	for index := range typ.NumField() {
		member := typ.Field(index)
		tag, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		d := memberNamed(message, cmp.Or(tag, member.Name))
		if d == nil || !member.IsExported() {
			return nil, fmt.Errorf("%s.%s is no exported member of the message %s, so it would not travel; add it there, or use the type from ambit gen",
				typ, member.Name, message.Name())
		}
		planned, err := planMember(member.Type, d)
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %w", typ, member.Name, err)
		}
		planned.index = index
		plan.members = append(plan.members, planned)
	}
	slices.SortFunc(plan.members, func(a, b memberPlan) int { return cmp.Compare(a.Number(), b.Number()) })
	return plan, nil
}

func memberNamed(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if d := message.Fields().ByName(protoreflect.Name(name)); d != nil {
		return d
	}
	for _, d := range Each(message.Fields()) {
		if strings.EqualFold(strings.ReplaceAll(string(d.Name()), "_", ""), strings.ReplaceAll(name, "_", "")) {
			return d
		}
	}
	return nil
}

// scalars has, for each kind of protobuf value, the kind of Go value that holds it exactly, and its wire type.
var scalars = map[protoreflect.Kind]struct {
	goKind   reflect.Kind
	wireType protowire.Type
}{
	protoreflect.BoolKind:     {reflect.Bool, protowire.VarintType},
	protoreflect.EnumKind:     {reflect.Int32, protowire.VarintType},
	protoreflect.Int32Kind:    {reflect.Int32, protowire.VarintType},
	protoreflect.Sint32Kind:   {reflect.Int32, protowire.VarintType},
	protoreflect.Sfixed32Kind: {reflect.Int32, protowire.Fixed32Type},
	protoreflect.Int64Kind:    {reflect.Int64, protowire.VarintType},
	protoreflect.Sint64Kind:   {reflect.Int64, protowire.VarintType},
	protoreflect.Sfixed64Kind: {reflect.Int64, protowire.Fixed64Type},
	protoreflect.Uint32Kind:   {reflect.Uint32, protowire.VarintType},
	protoreflect.Fixed32Kind:  {reflect.Uint32, protowire.Fixed32Type},
	protoreflect.Uint64Kind:   {reflect.Uint64, protowire.VarintType},
	protoreflect.Fixed64Kind:  {reflect.Uint64, protowire.Fixed64Type},
	protoreflect.FloatKind:    {reflect.Float32, protowire.Fixed32Type},
	protoreflect.DoubleKind:   {reflect.Float64, protowire.Fixed64Type},
	protoreflect.StringKind:   {reflect.String, protowire.BytesType},
	protoreflect.BytesKind:    {reflect.Slice, protowire.BytesType},
}

func planMember(typ reflect.Type, d protoreflect.FieldDescriptor) (memberPlan, error) {
	if d.IsList() {
		if typ.Kind() != reflect.Slice && typ.Kind() != reflect.Array {
			return memberPlan{}, errors.New("it is repeated, so make it a slice or an array")
		}
		typ = typ.Elem()
	}
	if d.Message() != nil {
		inner, err := planStruct(typ, d.Message())
		return memberPlan{FieldDescriptor: d, wireType: protowire.BytesType, inner: inner}, err
	}
	scalar := scalars[d.Kind()]
	if typ.Kind() != scalar.goKind || typ.Kind() == reflect.Slice && typ.Elem().Kind() != reflect.Uint8 {
		return memberPlan{}, fmt.Errorf("protobuf's %s is Go's %s, and this is %s", d.Kind(), strings.Replace(scalar.goKind.String(), "slice", "[]byte", 1), typ)
	}
	return memberPlan{FieldDescriptor: d, wireType: scalar.wireType}, nil
}

// Encode gives the canonical encoding, so equal values give equal bytes.
func (c Codec[T]) Encode(value T) ([]byte, error) {
	return c.plan.encode(make([]byte, 0, 64), reflect.ValueOf(&value).Elem())
}

func (p *structPlan) encode(out []byte, value reflect.Value) (_ []byte, err error) {
	for i := range p.members {
		m := &p.members[i]
		if m.IsList() {
			out, err = m.encodeList(out, value.Field(m.index))
		} else {
			out, err = m.encodeRecord(out, value.Field(m.index))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name(), err)
		}
	}
	return out, nil
}

func (m *memberPlan) encodeList(out []byte, list reflect.Value) (_ []byte, err error) {
	if !m.IsPacked() || list.Len() == 0 {
		for i := 0; i < list.Len() && err == nil; i++ {
			out, err = m.encodeRecord(out, list.Index(i))
		}
		return out, err
	}
	var packed []byte
	for i := range list.Len() {
		content, err := m.payloadOf(list.Index(i))
		if err != nil {
			return nil, err
		}
		packed = appendPayload(packed, m.wireType, content)
	}
	return protowire.AppendBytes(protowire.AppendTag(out, m.Number(), protowire.BytesType), packed), nil
}

// encodeRecord leaves out a single value that is zero.
func (m *memberPlan) encodeRecord(out []byte, value reflect.Value) ([]byte, error) {
	content, err := m.payloadOf(value)
	if err != nil || !m.IsList() && content.number == 0 && len(content.data) == 0 {
		return out, err
	}
	return appendPayload(protowire.AppendTag(out, m.Number(), m.wireType), m.wireType, content), nil
}

func appendPayload(out []byte, wireType protowire.Type, content payload) []byte {
	switch wireType {
	case protowire.VarintType:
		return protowire.AppendVarint(out, content.number)
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(out, uint32(content.number))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(out, content.number)
	default:
		return protowire.AppendBytes(out, content.data)
	}
}

func (m *memberPlan) payloadOf(value reflect.Value) (content payload, err error) {
	switch m.Kind() {
	case protoreflect.MessageKind:
		content.data, err = m.inner.encode(nil, value)
	case protoreflect.BytesKind:
		content.data = value.Bytes()
	case protoreflect.StringKind:
		content.data = []byte(value.String())
		if !utf8.Valid(content.data) {
			err = errNotUTF8
		}
	case protoreflect.BoolKind:
		content.number = protowire.EncodeBool(value.Bool())
	case protoreflect.FloatKind:
		content.number, err = uint64(math.Float32bits(float32(unsignedZero(value.Float())))), checkFinite(value.Float())
	case protoreflect.DoubleKind:
		content.number, err = math.Float64bits(unsignedZero(value.Float())), checkFinite(value.Float())
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		content.number = protowire.EncodeZigZag(value.Int())
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		content.number = value.Uint()
	default:
		content.number = uint64(value.Int())
	}
	return content, err
}

func checkFinite(x float64) error {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return errNotFinite
	}
	return nil
}

// Decode trusts nothing. It passes over members that T lacks.
func (c Codec[T]) Decode(data []byte) (value T, err error) {
	err = c.plan.decode(data, reflect.ValueOf(&value).Elem())
	return value, err
}

func (p *structPlan) decode(data []byte, value reflect.Value) error {
	// filled counts the elements that each list has been given.
	filled := make([]int, len(p.members))
	for len(data) > 0 {
		number, wireType, content, rest := nextRecord(data)
		if number == 0 {
			return errNotProtobuf
		}
		data = rest
		i := slices.IndexFunc(p.members, func(m memberPlan) bool { return m.Number() == number })
		if i < 0 {
			continue
		}
		m := &p.members[i]
		if err := m.decodeRecord(wireType, content, value.Field(m.index), &filled[i]); err != nil {
			return fmt.Errorf("%s: %w", m.Name(), err)
		}
	}
	return nil
}

func (m *memberPlan) decodeRecord(wireType protowire.Type, content payload, member reflect.Value, filled *int) error {
	switch {
	case wireType == m.wireType && m.IsList():
		return m.addElement(content, member, filled)
	case wireType == m.wireType:
		return m.set(content, member)
	case wireType != protowire.BytesType || !m.IsList():
		return fmt.Errorf("it is not encoded as a %s", m.Kind())
	}
	for packed := content.data; len(packed) > 0; {
		element, rest, whole := nextPayload(packed, m.wireType)
		if !whole {
			return errNotProtobuf
		}
		if err := m.addElement(element, member, filled); err != nil {
			return err
		}
		packed = rest
	}
	return nil
}

func (m *memberPlan) addElement(content payload, list reflect.Value, filled *int) error {
	if list.Kind() == reflect.Slice {
		list.Grow(1)
		list.SetLen(*filled + 1)
	} else if *filled == list.Len() {
		return fmt.Errorf("it has more than %d elements", list.Len())
	}
	*filled++
	return m.set(content, list.Index(*filled-1))
}

func (m *memberPlan) set(content payload, value reflect.Value) error {
	switch m.Kind() {
	case protoreflect.MessageKind:
		return m.inner.decode(content.data, value)
	case protoreflect.BytesKind:
		value.SetBytes(bytes.Clone(content.data))
	case protoreflect.StringKind:
		if !utf8.Valid(content.data) {
			return errNotUTF8
		}
		value.SetString(string(content.data))
	case protoreflect.BoolKind:
		value.SetBool(content.number != 0)
	case protoreflect.FloatKind:
		value.SetFloat(float64(math.Float32frombits(uint32(content.number))))
		return checkFinite(value.Float())
	case protoreflect.DoubleKind:
		value.SetFloat(math.Float64frombits(content.number))
		return checkFinite(value.Float())
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		value.SetInt(protowire.DecodeZigZag(content.number))
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		value.SetUint(content.number)
	default:
		// A 32-bit member keeps the low bits, which is protobuf's rule too.
		value.SetInt(int64(content.number))
	}
	return nil
}

// Codecs is the codecs of one model.
type Codecs[I, S any] struct {
	Field *Field
	Input Codec[I]
	State Codec[S]
}

// NewCodecs matches a model's Go types with the messages of its field.
func NewCodecs[I, S any](field *Field) (*Codecs[I, S], error) {
	if field.Input == nil {
		return nil, fmt.Errorf(`the field %s is not a model's; declare it as: STATE %s = N [(ambit.v1.field).input = "INPUT"];`, field.Name, field.Descriptor.Name())
	}
	input, inputErr := NewCodec[I](field.Input)
	state, stateErr := NewCodec[S](field.Descriptor.Message())
	return &Codecs[I, S]{field, input, state}, cmp.Or(inputErr, stateErr)
}
