package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// mapKey sorts as protobuf's deterministic encoding does. A signed number has its sign bit flipped.
type mapKey struct {
	number uint64
	text   []byte
}

const signBit = 1 << 63

func (k mapKey) compare(other mapKey) int {
	return cmp.Or(cmp.Compare(k.number, other.number), bytes.Compare(k.text, other.text))
}

// mapEntry is one entry of a map, encoded. It has no record if it stands for the entry's deletion.
type mapEntry struct {
	key    mapKey
	record []byte
}

// editMap merges the edits' entries, sorted by key, into the held ones, which already are.
func (f *Field) editMap(v Value, edits []*clientpb.Edit) (Value, error) {
	held, out := []byte(v.Data), make([]byte, 0, len(v.Data))
	changes, err := f.mapChanges(held, edits)
	if err != nil {
		return Value{}, err
	}
	keyKind := f.Descriptor.MapKey().Kind()
	for _, change := range changes {
		start, end, ok := findEntry(held, change.key, keyKind)
		if !ok {
			return Value{}, f.errorIn(errDamaged)
		}
		out = append(append(out, held[:start]...), change.record...)
		held = held[end:]
	}
	return Value{Data: string(append(out, held...))}, nil
}

// findEntry returns the bytes that a key's entry takes, or the empty range at which it belongs.
func findEntry(records []byte, key mapKey, keyKind protoreflect.Kind) (start, end int, ok bool) {
	for start < len(records) {
		entry, ok := firstEntry(records[start:], keyKind)
		switch order := entry.key.compare(key); {
		case !ok || order > 0:
			return start, start, ok
		case order == 0:
			return start, start + len(entry.record), true
		}
		start += len(entry.record)
	}
	return start, start, true
}

// mapChanges returns the last change to each key, in the order of the keys.
func (f *Field) mapChanges(held []byte, edits []*clientpb.Edit) ([]mapEntry, error) {
	records, err := f.recordsToAddTo(held, edits)
	if err != nil {
		return nil, err
	}
	var changes []mapEntry
	for _, edit := range edits {
		before := len(changes)
		switch change := edit.GetChange().(type) {
		case *clientpb.Edit_Put:
			changes, err = f.appendPuts(changes, change.Put)
		case *clientpb.Edit_Adjust:
			changes, err = f.appendSum(changes, records, change.Adjust)
		default:
			changes, err = f.appendDeletions(changes, edit.GetDelete())
		}
		if err != nil {
			return nil, err
		}
		records.note(changes[before:]...)
	}
	slices.Reverse(changes)
	slices.SortStableFunc(changes, func(a, b mapEntry) int { return a.key.compare(b.key) })
	return slices.CompactFunc(changes, func(a, b mapEntry) bool { return a.key.compare(b.key) == 0 }), nil
}

func (f *Field) appendPuts(changes []mapEntry, operand string) ([]mapEntry, error) {
	records, err := f.encodeOperand(operand)
	if err != nil {
		return nil, err
	}
	for len(records) > 0 {
		entry, ok := firstEntry(records, f.Descriptor.MapKey().Kind())
		if !ok {
			return nil, f.errorIn(errDamaged)
		}
		changes, records = append(changes, entry), records[len(entry.record):]
	}
	return changes, nil
}

func (f *Field) appendDeletions(changes []mapEntry, operand string) ([]mapEntry, error) {
	var keys []json.RawMessage
	if json.Unmarshal([]byte(operand), &keys) != nil || keys == nil {
		return nil, f.errorIn(errors.New("delete takes a JSON array of keys"))
	}
	keyField := NewField(f.Descriptor.MapKey(), nil, 0, nil)
	keyField.Name = f.Name + "'s key"
	for _, raw := range keys {
		text := string(raw)
		if text == "null" {
			return nil, keyField.mismatch(text)
		}
		if keyField.Form == clientpb.Form_FORM_BOOL && (text == `"true"` || text == `"false"`) {
			text = text[1 : len(text)-1]
		}
		value, err := keyField.FromJSON(text)
		if err != nil {
			return nil, err
		}
		key := mapKey{number: uint64(value.N), text: []byte(value.Data)}
		if keyField.Form == clientpb.Form_FORM_SIGNED {
			key.number ^= signBit
		}
		changes = append(changes, mapEntry{key: key})
	}
	return changes, nil
}

// firstEntry reads no more of an entry than its key, which the deterministic encoding puts first.
func firstEntry(records []byte, keyKind protoreflect.Kind) (entry mapEntry, ok bool) {
	_, _, tagSize := protowire.ConsumeTag(records)
	if tagSize < 0 {
		return entry, false
	}
	members, size := protowire.ConsumeBytes(records[tagSize:])
	if len(members) == 0 {
		return entry, false
	}
	const keyTagSize = 1
	key, keySize := consumeKey(members[keyTagSize:], keyKind)
	return mapEntry{key, records[:tagSize+size]}, keySize >= 0
}

// consumeKey returns a negative size if the key is malformed.
func consumeKey(encoded []byte, kind protoreflect.Kind) (key mapKey, size int) {
	switch wireTypeOf(kind) {
	case protowire.BytesType:
		key.text, size = protowire.ConsumeBytes(encoded)
	case protowire.Fixed32Type:
		var number uint32
		number, size = protowire.ConsumeFixed32(encoded)
		key.number = uint64(number)
	case protowire.Fixed64Type:
		key.number, size = protowire.ConsumeFixed64(encoded)
	default:
		key.number, size = protowire.ConsumeVarint(encoded)
	}
	switch kind {
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		key.number = uint64(protowire.DecodeZigZag(key.number)) ^ signBit
	case protoreflect.Sfixed32Kind:
		key.number = uint64(int32(key.number)) ^ signBit
	case protoreflect.Int32Kind, protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		key.number ^= signBit
	default:
	}
	return key, size
}
