package schema

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

// entryRecords holds the present record of each entry of a map that some edits add to, or nil for an absent entry.
// It spares each add a search of the whole map.
type entryRecords map[comparableKey][]byte

type comparableKey struct {
	number uint64
	text   string
}

func (k mapKey) comparable() comparableKey { return comparableKey{k.number, string(k.text)} }

// note takes the changes to the entries that are being added to.
func (r entryRecords) note(changes ...mapEntry) {
	if len(r) == 0 {
		return
	}
	for _, change := range changes {
		if _, wanted := r[change.key.comparable()]; wanted {
			r[change.key.comparable()] = change.record
		}
	}
}

func (f *Field) isMapOfNumbers() bool {
	return f.Descriptor.IsMap() && NewField(f.Descriptor.MapValue(), nil, 0, nil).IsNumber()
}

// recordsToAddTo returns the held records of the entries that the edits add to.
func (f *Field) recordsToAddTo(held []byte, edits []*clientpb.Edit) (entryRecords, error) {
	records := entryRecords{}
	for _, edit := range edits {
		if adjust := edit.GetAdjust(); adjust != nil {
			zero, err := f.encodeEntry(adjust.GetEntry(), "0")
			if err != nil {
				return nil, err
			}
			records[zero.key.comparable()] = nil
		}
	}
	for len(records) > 0 && len(held) > 0 {
		entry, ok := firstEntry(held, f.Descriptor.MapKey().Kind())
		if !ok {
			return nil, f.errorIn(errDamaged)
		}
		records.note(entry)
		held = held[len(entry.record):]
	}
	return records, nil
}

// appendSum appends the entry that an add makes. An entry that comes to zero stays in the map.
func (f *Field) appendSum(changes []mapEntry, records entryRecords, adjust *clientpb.Adjust) ([]mapEntry, error) {
	zero, err := f.encodeEntry(adjust.GetEntry(), "0")
	if err != nil {
		return nil, err
	}
	number := NewField(f.Descriptor.MapValue(), nil, 0, nil)
	number.Name = f.Name + "[" + spelling.Quote(adjust.GetEntry()) + "]"
	held, ok := numberIn(records[zero.key.comparable()], number.Descriptor.Kind())
	if !ok {
		return nil, f.errorIn(errDamaged)
	}
	sum, err := number.add(held, adjust)
	if err != nil {
		return nil, err
	}
	entry, err := f.encodeEntry(adjust.GetEntry(), string(number.AppendJSON(nil, sum)))
	return append(changes, entry), err
}

// encodeEntry takes the value as JSON.
func (f *Field) encodeEntry(key, value string) (mapEntry, error) {
	entries, err := f.appendPuts(nil, "{"+string(appendString(nil, key))+":"+value+"}")
	if err != nil {
		return mapEntry{}, err
	}
	return entries[0], nil
}

// numberIn reads the value of an encoded entry, and gives zero for no entry.
func numberIn(record []byte, kind protoreflect.Kind) (v Value, ok bool) {
	if record == nil {
		return Value{}, true
	}
	_, _, tagSize := protowire.ConsumeTag(record)
	members, _ := protowire.ConsumeBytes(record[tagSize:])
	_, _, keySize := protowire.ConsumeField(members)
	const valueTagSize = 1
	if keySize < 0 || len(members) <= keySize+valueTagSize {
		return Value{}, false
	}
	// A number is encoded as a key of its kind would be, and a float as its bits.
	key, size := consumeKey(members[keySize+valueTagSize:], kind)
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind,
		protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		key.number ^= signBit
	default:
	}
	return Value{N: int64(key.number)}, size >= 0
}
