package schema

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// listChange appends one encoded element, or removes its first occurrence.
type listChange struct {
	element []byte
	removes bool
}

// editList passes over the held elements once, however many edits there are. A removal takes the first occurrence of
// its value, and held elements come before appended ones. So the earliest removals of a value take held elements,
// and only those that are left over can take what an edit has appended.
func (f *Field) editList(v Value, edits []*clientpb.Edit) (Value, error) {
	changes, err := f.listChanges(edits)
	if err != nil {
		return Value{}, err
	}
	removals, removed := map[string]int{}, map[string]int{}
	for _, change := range changes {
		if change.removes {
			removals[string(change.element)]++
		}
	}
	// A packed list has one tag, which is added last. Any other has a tag before each element.
	d, out := f.Descriptor, make([]byte, 0, len(v.Data))
	var tag []byte
	if !d.IsPacked() {
		tag = protowire.AppendTag(nil, d.Number(), wireTypeOf(d.Kind()))
	}
	err = f.eachElement([]byte(v.Data), func(element []byte) {
		if len(removals) > 0 {
			if known := f.knownPart(element); removed[string(known)] < removals[string(known)] {
				removed[string(known)]++
				return
			}
		}
		out = append(append(out, tag...), element...)
	})
	if err != nil {
		return Value{}, err
	}
	for _, element := range survivors(changes, removed) {
		out = append(append(out, tag...), element...)
	}
	if d.IsPacked() && len(out) > 0 {
		out = protowire.AppendBytes(protowire.AppendTag(nil, d.Number(), protowire.BytesType), out)
	}
	return Value{Data: string(out)}, nil
}

// survivors returns the appended elements that no later change removes.
// removed counts, by value, the removals that have already taken a held element.
func survivors(changes []listChange, removed map[string]int) [][]byte {
	var appended [][]byte
	places := map[string][]int{}
	for _, change := range changes {
		value := string(change.element)
		switch {
		case !change.removes:
			places[value] = append(places[value], len(appended))
			appended = append(appended, change.element)
		case removed[value] > 0:
			removed[value]--
		case len(places[value]) > 0:
			appended[places[value][0]] = nil
			places[value] = places[value][1:]
		}
	}
	return slices.DeleteFunc(appended, func(element []byte) bool { return element == nil })
}

func (f *Field) listChanges(edits []*clientpb.Edit) ([]listChange, error) {
	var changes []listChange
	for _, edit := range edits {
		operand := edit.GetAppend()
		_, removes := edit.GetChange().(*clientpb.Edit_Remove)
		if removes {
			operand = edit.GetRemove()
		}
		records, err := f.encodeOperand(operand)
		if err != nil {
			return nil, err
		}
		err = f.eachElement(records, func(element []byte) { changes = append(changes, listChange{element, removes}) })
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// eachElement calls back with the encoding of each element of a list, less its tag.
func (f *Field) eachElement(records []byte, each func([]byte)) error {
	elementType := wireTypeOf(f.Descriptor.Kind())
	for len(records) > 0 {
		number, recordType, tagSize := protowire.ConsumeTag(records)
		if tagSize < 0 {
			return f.errorIn(errDamaged)
		}
		size := protowire.ConsumeFieldValue(number, recordType, records[tagSize:])
		if size < 0 {
			return f.errorIn(errDamaged)
		}
		elements := records[tagSize : tagSize+size]
		records = records[tagSize+size:]
		if packed := recordType != elementType; packed {
			elements, _ = protowire.ConsumeBytes(elements)
		}
		for len(elements) > 0 {
			size = protowire.ConsumeFieldValue(number, elementType, elements)
			if size < 0 {
				return f.errorIn(errDamaged)
			}
			each(elements[:size])
			elements = elements[size:]
		}
	}
	return nil
}

// knownPart leaves out of a struct the members that only another version of the world has.
// Users do not see those, so they must not keep an element from being removed.
func (f *Field) knownPart(element []byte) []byte {
	descriptor := f.Descriptor.Message()
	if descriptor == nil {
		return element
	}
	members, _ := protowire.ConsumeBytes(element)
	if !hasUnknownMembers(descriptor, members, 0) {
		return element
	}
	known, canonical := dynamicpb.NewMessage(descriptor), dynamicpb.NewMessage(descriptor)
	discarding := proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxRecursion}
	copier := canonicaliser{valueRules: valueRules{known: f.known, depth: MaxDepth}}
	if discarding.Unmarshal(members, known) != nil || copier.message(canonical, known) != nil {
		return element
	}
	members, err := deterministic.Marshal(canonical)
	if err != nil {
		return element
	}
	return protowire.AppendBytes(nil, members)
}

func hasUnknownMembers(message protoreflect.MessageDescriptor, members []byte, depth int) bool {
	for len(members) > 0 {
		number, _, size := protowire.ConsumeField(members)
		member := message.Fields().ByNumber(number)
		if size < 0 || member == nil || depth > maxRecursion {
			return true
		}
		if member.Message() != nil {
			inner, _ := protowire.ConsumeBytes(members[protowire.SizeTag(number):size])
			if hasUnknownMembers(member.Message(), inner, depth+1) {
				return true
			}
		}
		members = members[size:]
	}
	return false
}
