package simcluster_test

import (
	"math"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

var (
	oddNumbers = []int64{0, 1, 2, 3, -1, 1000, 1 << 20, math.MaxInt32, 1 << 32, 1 << 52, math.MaxInt64, math.MinInt64}
	oddFloats  = []float64{0, -1, 1e9, 1e300, -1e300, math.NaN(), math.Inf(1)}
	oddStrings = []string{
		"", "?", "ada", "Sailor", "Ferry", "Barrel", "Ripple", "Errand", "Trade", "Whisper", "regatta", "wreck/1", ":0", "nowhere:map",
		"regatta:map", "regatta:0,0,0", "regatta:1,0,0", "regatta:2147483647,0,0", "wreck/1:0,0,0", "\x7f\x7f\x7f",
	}
)

type place struct {
	message protoreflect.Message
	field   protoreflect.FieldDescriptor
}

// edit changes one field at any depth. Mutating encoded bytes seldom sets a field that was absent,
// or hits on the id of an entity.
func edit(message proto.Message, which, choice int, ids []uint64) {
	all := placesIn(message.ProtoReflect())
	at := all[which%len(all)]
	switch m, field := at.message, at.field; {
	case m.Has(field) && choice%4 == 0:
		m.Clear(field)
	case field.IsList() && field.Message() != nil && m.Has(field):
		list := m.Mutable(field).List()
		list.Append(protoreflect.ValueOf(proto.Clone(list.Get(choice % list.Len()).Message().Interface()).ProtoReflect()))
	case field.IsList() && field.Message() != nil:
		m.Mutable(field).List().AppendMutable()
	case field.IsList():
		m.Mutable(field).List().Append(oddValue(field, choice/4, ids))
	case field.Message() != nil:
		m.Mutable(field)
	default:
		m.Set(field, oddValue(field, choice/4, ids))
	}
}

func placesIn(m protoreflect.Message) (places []place) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		places = append(places, place{m, field})
		switch {
		case field.Message() == nil || !m.Has(field):
		case field.IsList():
			for list, j := m.Get(field).List(), 0; j < list.Len(); j++ {
				places = append(places, placesIn(list.Get(j).Message())...)
			}
		default:
			places = append(places, placesIn(m.Get(field).Message())...)
		}
	}
	return places
}

func oddValue(field protoreflect.FieldDescriptor, choice int, ids []uint64) protoreflect.Value {
	number, text := oddNumbers[choice%len(oddNumbers)], oddStrings[choice%len(oddStrings)]
	if field.Kind() == protoreflect.Fixed64Kind && len(ids) > 0 {
		return protoreflect.ValueOf(ids[choice%len(ids)])
	}
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(choice%2 == 0)
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(protoreflect.EnumNumber(choice%8 - 1))
	case protoreflect.StringKind:
		return protoreflect.ValueOf(text)
	case protoreflect.BytesKind:
		return protoreflect.ValueOf(append([]byte(text), 0xff, 0xff, 0xff, 0xff, byte(choice)))
	case protoreflect.DoubleKind, protoreflect.FloatKind:
		return protoreflect.ValueOf(oddFloats[choice%len(oddFloats)])
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return protoreflect.ValueOf(uint64(number))
	default:
		return protoreflect.ValueOf(number)
	}
}
