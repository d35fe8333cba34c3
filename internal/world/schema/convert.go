package schema

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A float and a double are encoded differently, and the bytes of a packed list do not say which they are. So each value
// that nodes store or exchange names the changes that its writer's version of the field has been through: its widenings,
// and the members that its structs have dropped. A reader whose own list differs converts the value. A field that was
// never changed has an empty list, as all values of the first release have.
//
// A change is a hash of the place that it affects. Stores hold these hashes, so the hashed texts can never change.

func widening(place string) uint64    { return xxhash.Sum64String(place + " widened") }
func keyWidening(place string) uint64 { return xxhash.Sum64String(place + " key widened") }
func dropping(place string) uint64    { return xxhash.Sum64String(place + " dropped") }

// ownPlace is the place of the field itself.
const ownPlace = "field"

func (p *fieldPast) placeOf(message protoreflect.MessageDescriptor, number uint64) string {
	name := string(message.FullName())
	for _, prefix := range slices.Sorted(maps.Keys(p.storedPrefixes)) {
		if rest, inside := strings.CutPrefix(name, prefix); inside {
			name = p.storedPrefixes[prefix] + rest
			break
		}
	}
	return name + " " + strconv.FormatUint(number, 10)
}

// Changes returns the list that goes with the field's values, in order. Nobody may change the list.
func (f *Field) Changes() []uint64 {
	if past := f.past.Load(); past != nil {
		return past.changes
	}
	return nil
}

// structs returns the messages that the field's values may hold.
func (f *Field) structs() []protoreflect.MessageDescriptor {
	messages := Reachable(f.Descriptor.Message())
	if slices.ContainsFunc(messages, func(m protoreflect.MessageDescriptor) bool { return m.FullName() == anyName }) {
		return Reachable(slices.AppendSeq(messages, maps.Values(f.known))...)
	}
	return messages
}

func (f *Field) ownChanges(past *fieldPast, own FieldHistory) (changes []uint64) {
	add := func(place string, d protoreflect.FieldDescriptor, h FieldHistory) {
		if d.IsMap() {
			if h.KeyWidened && isWide(d.MapKey().Kind()) {
				changes = append(changes, keyWidening(place))
			}
			d = d.MapValue()
		}
		if h.Widened && isWide(d.Kind()) {
			changes = append(changes, widening(place))
		}
	}
	// Steps are the same for a float and a double.
	if f.Precision == 0 {
		add(ownPlace, f.Descriptor, own)
	}
	if len(past.Members) == 0 {
		return slices.Sorted(slices.Values(changes))
	}
	for _, message := range f.structs() {
		for number, h := range past.Members[message.FullName()] {
			if d := message.Fields().ByNumber(protoreflect.FieldNumber(number)); d != nil {
				add(past.placeOf(message, number), d, h)
			} else if h.Dropped {
				changes = append(changes, dropping(past.placeOf(message, number)))
			}
		}
	}
	return slices.Sorted(slices.Values(changes))
}

func isWide(kind protoreflect.Kind) bool {
	return kind == protoreflect.DoubleKind || kind == protoreflect.Int64Kind || kind == protoreflect.Uint64Kind || kind == protoreflect.Sint64Kind
}

// ChangesOver returns the list for a value that was made from one with another list. An edit keeps the members that
// this version does not know, and those keep their encoding.
func (f *Field) ChangesOver(earlier []uint64) []uint64 {
	past := f.pastOrNone()
	known := map[uint64]bool{widening(ownPlace): true, keyWidening(ownPlace): true}
	for _, message := range f.structs() {
		for _, d := range Each(message.Fields()) {
			place := past.placeOf(message, uint64(d.Number()))
			known[widening(place)], known[keyWidening(place)], known[dropping(place)] = true, true, true
		}
	}
	changes := slices.DeleteFunc(slices.Clone(earlier), func(change uint64) bool { return known[change] })
	return slices.Compact(slices.Sorted(slices.Values(append(changes, past.changes...))))
}

func (f *Field) pastOrNone() *fieldPast {
	if past := f.past.Load(); past != nil {
		return past
	}
	return noPast
}

// noPast is never written.
var noPast = &fieldPast{History: &History{}}

// Convert returns a value, whose writer listed some changes, as this version of the field has it. Widening is exact.
// Narrowing, which only a node that has yet to be replaced does, gives the nearest number, and reports whether any
// number was out of range.
func (f *Field) Convert(v Value, changes []uint64) (_ Value, overflows bool) {
	if v == f.unsetMark() {
		return f.Unset(), false
	}
	if slices.Equal(changes, f.Changes()) {
		return v, false
	}
	c := converter{past: f.pastOrNone(), known: f.known, theirs: changes}
	if f.HasData() {
		v.Data = string(c.records([]byte(v.Data), func(number protowire.Number) (protoreflect.FieldDescriptor, string) {
			if number != f.Descriptor.Number() {
				return nil, ""
			}
			return f.Descriptor, ownPlace
		}))
		return v, c.overflows
	}
	kind := f.Descriptor.Kind()
	if kind == protoreflect.Sint32Kind {
		// Only protobuf's records are zigzagged.
		kind = protoreflect.Int32Kind
	}
	if c.differs(kind, widening(ownPlace)) {
		v.N = int64(c.number(kind, uint64(v.N)))
	}
	return v, c.overflows
}

// converter works on protobuf's records, so that the members that only another version knows stay as they are.
type converter struct {
	past      *fieldPast
	known     Catalogue
	theirs    []uint64
	path      path
	overflows bool
}

// differs reports whether the writer encodes a number of this version's kind in another way, or in a wider range.
func (c *converter) differs(kind protoreflect.Kind, change uint64) bool {
	switch kind {
	case protoreflect.DoubleKind:
		return slices.Contains(c.past.changes, change) && !slices.Contains(c.theirs, change)
	case protoreflect.FloatKind, protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Sint32Kind:
		return slices.Contains(c.theirs, change)
	default:
		return false
	}
}

// number converts the bits of a number for which differs is true.
func (c *converter) number(kind protoreflect.Kind, bits uint64) (converted uint64) {
	switch kind {
	case protoreflect.DoubleKind:
		return math.Float64bits(widen(math.Float32frombits(uint32(bits))))
	case protoreflect.FloatKind:
		x := math.Float64frombits(bits)
		c.overflows = c.overflows || math.Abs(x) >= 0x1p128-0x1p103
		return uint64(math.Float32bits(unsignedZero(float32(min(max(x, -math.MaxFloat32), math.MaxFloat32)))))
	case protoreflect.Uint32Kind:
		converted = min(bits, math.MaxUint32)
	case protoreflect.Sint32Kind:
		converted = protowire.EncodeZigZag(min(max(protowire.DecodeZigZag(bits), math.MinInt32), math.MaxInt32))
	default:
		converted = uint64(min(max(int64(bits), math.MinInt32), math.MaxInt32))
	}
	c.overflows = c.overflows || converted != bits
	return converted
}

// widen returns the double that prints as a float does. So 0.1 stays 0.1, as it does through an export.
func widen(x float32) float64 {
	wide, err := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'g', -1, 32), 64)
	if err != nil || float32(wide) != x {
		return float64(x)
	}
	return wide
}

// records converts a message. For each number, memberOf returns the member, or nil, and its place.
func (c *converter) records(data []byte, memberOf func(protowire.Number) (protoreflect.FieldDescriptor, string)) (out []byte) {
	for len(data) > 0 {
		number, wireType, content, rest := nextRecord(data)
		if number == 0 {
			return append(out, data...)
		}
		switch d, place := memberOf(number); {
		case d != nil:
			out = c.record(out, d, place, wireType, content)
		case !slices.Contains(c.past.changes, dropping(place)):
			out = append(out, data[:len(data)-len(rest)]...)
		}
		data = rest
	}
	return out
}

func (c *converter) record(out []byte, d protoreflect.FieldDescriptor, place string, wireType protowire.Type, content payload) []byte {
	change, inEntry := widening(place), d.ContainingMessage().IsMapEntry()
	if inEntry && d.Number() == 1 {
		change = keyWidening(place)
	}
	single := !inEntry && d.Cardinality() != protoreflect.Repeated
	switch {
	case d.IsMap():
		content.data = c.records(content.data, func(number protowire.Number) (protoreflect.FieldDescriptor, string) {
			return d.Message().Fields().ByNumber(number), place
		})
	case d.Message() != nil:
		content.data = c.message(d.Message(), content.data)
		if single && len(content.data) == 0 && c.path.unsetIsEmpty(d) {
			return out
		}
	case !c.differs(d.Kind(), change):
	case wireType == protowire.BytesType:
		content.data = c.packed(d.Kind(), content.data)
	default:
		content.number, wireType = c.number(d.Kind(), content.number), wireTypeOf(d.Kind())
		if single && content.number == 0 && !d.HasPresence() {
			return out
		}
	}
	return appendPayload(protowire.AppendTag(out, d.Number(), wireType), wireType, content)
}

func (c *converter) packed(kind protoreflect.Kind, data []byte) (out []byte) {
	from := protowire.VarintType
	switch kind {
	case protoreflect.DoubleKind:
		from = protowire.Fixed32Type
	case protoreflect.FloatKind:
		from = protowire.Fixed64Type
	default:
	}
	for len(data) > 0 {
		element, rest, whole := nextPayload(data, from)
		if !whole {
			break
		}
		out, data = appendPayload(out, wireTypeOf(kind), payload{number: c.number(kind, element.number)}), rest
	}
	return out
}

func (c *converter) message(message protoreflect.MessageDescriptor, data []byte) []byte {
	if len(c.path) > maxRecursion {
		return data
	}
	c.path = append(c.path, message.FullName())
	defer func() { c.path = c.path[:len(c.path)-1] }()
	if message.FullName() == anyName {
		return c.any(data)
	}
	return c.records(data, func(number protowire.Number) (protoreflect.FieldDescriptor, string) {
		return message.Fields().ByNumber(number), c.past.placeOf(message, uint64(number))
	})
}

// any converts the message inside a google.protobuf.Any, whose canonical form has the URL and then the content.
func (c *converter) any(data []byte) []byte {
	_, _, url, rest := nextRecord(data)
	number, _, content, _ := nextRecord(rest)
	inner, err := resolver{known: c.known}.FindMessageByURL(string(url.data))
	if number == 0 || err != nil {
		return data
	}
	out := slices.Clone(data[:len(data)-len(rest)])
	if converted := c.message(inner.Descriptor(), content.data); len(converted) > 0 {
		out = protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), converted)
	}
	return out
}

// HasUnknownMembers reports whether a value holds a member of a struct that only another version of the world has.
func (f *Field) HasUnknownMembers(v Value) bool {
	past := f.pastOrNone()
	if !past.LacksMembers || f.Descriptor.Message() == nil {
		return false
	}
	content := f.Content(v)
	shown, err := f.FromJSON(string(f.AppendJSON(nil, content)))
	return err == nil && shown != content
}
