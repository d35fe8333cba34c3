package schema

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// maxSpliced bounds what a splice may allocate. The caller holds the result to the world's limits.
const maxSpliced = 64 << 20

var errDamaged = errors.New("the held value is damaged")

// Edit returns what some edits, in order, make of a value. EditFailure gives the failure for its error.
//
// Lists and maps are edited as they are encoded, in one pass for all the edits. That is far quicker than
// decoding them, and keeps the members that only a newer version of the world knows.
func (f *Field) Edit(v Value, edits ...*clientpb.Edit) (Value, error) {
	for _, edit := range edits {
		if err := f.checkEditFits(edit); err != nil {
			return Value{}, err
		}
	}
	switch {
	case f.Descriptor.IsMap():
		return f.editMap(v, edits)
	case f.Descriptor.IsList():
		return f.editList(v, edits)
	case f.Form == clientpb.Form_FORM_BYTES:
		return f.splice(v, edits)
	}
	for _, edit := range edits {
		var err error
		v, err = f.add(v, adjustOf(edit))
		if err != nil {
			return Value{}, err
		}
	}
	return v, nil
}

func (f *Field) checkEditFits(edit *clientpb.Edit) error {
	check := func(fits bool, name, needs string) error {
		if fits {
			return nil
		}
		return fmt.Errorf("%s edits %s, and field %s takes %s", name, needs, f.Name, f.takes())
	}
	switch edit.GetChange().(type) {
	case *clientpb.Edit_Add, *clientpb.Edit_Adjust:
		if adjust := edit.GetAdjust(); adjust != nil && adjust.Entry != nil {
			return check(f.isMapOfNumbers(), "add with entry", "a map of numbers")
		}
		if f.isMapOfNumbers() {
			return fmt.Errorf("add edits a number, and field %s is a map; name one of its numbers with entry", f.Name)
		}
		return check(f.IsNumber(), "add", "a number")
	case *clientpb.Edit_Append:
		return check(f.Descriptor.IsList(), "append", "a list")
	case *clientpb.Edit_Remove:
		return check(f.Descriptor.IsList(), "remove", "a list")
	case *clientpb.Edit_Put:
		return check(f.Descriptor.IsMap(), "put", "a map")
	case *clientpb.Edit_Delete:
		return check(f.Descriptor.IsMap(), "delete", "a map")
	case *clientpb.Edit_Splice:
		return check(f.Form == clientpb.Form_FORM_BYTES, "offset", "bytes")
	default:
		return f.errorIn(errors.New("the edit has no change; give add, append, remove, put, delete, or offset and bytes"))
	}
}

// encodeOperand returns the canonical encoding of a list or map that an edit gives.
func (f *Field) encodeOperand(operand string) ([]byte, error) {
	operand = strings.Trim(operand, jsonSpace)
	if err := checkJSON(operand); err != nil {
		return nil, f.errorIn(err)
	}
	value, err := f.fromNested(operand)
	return []byte(value.Data), err
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}

// splice fills with zeros up to an offset that lies past the end.
func (f *Field) splice(v Value, edits []*clientpb.Edit) (Value, error) {
	size := uint64(len(v.Data))
	for _, edit := range edits {
		size = max(size, uint64(edit.GetSplice().GetOffset())+uint64(len(edit.GetSplice().GetData())))
	}
	if size > maxSpliced {
		return Value{}, f.errorIn(fmt.Errorf("the edit ends at byte %d, and no value may pass %d", size, maxSpliced))
	}
	data := make([]byte, size)
	copy(data, v.Data)
	for _, edit := range edits {
		copy(data[edit.GetSplice().GetOffset():], edit.GetSplice().GetData())
	}
	return Value{Data: string(data)}, nil
}
