package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/clientpb"
)

// maxSpliced bounds what a splice may allocate. The caller holds the result to the world's limits.
const maxSpliced = 64 << 20

// Edit returns what an edit makes of a value.
func (f *Field) Edit(v Value, edit *clientpb.Edit) (Value, error) {
	d := f.Descriptor
	var name, needs string
	switch change := edit.GetChange().(type) {
	case *clientpb.Edit_Add:
		if name, needs = "add", "a number"; f.IsNumber() {
			return f.add(v, change.Add)
		}
	case *clientpb.Edit_Append:
		if name, needs = "append", "a list"; d.IsList() {
			return f.combine(v, change.Append, appendElements)
		}
	case *clientpb.Edit_Remove:
		if name, needs = "remove", "a list"; d.IsList() {
			return f.combine(v, change.Remove, f.removeElements)
		}
	case *clientpb.Edit_Put:
		if name, needs = "put", "a map"; d.IsMap() {
			return f.combine(v, change.Put, putEntries)
		}
	case *clientpb.Edit_Delete:
		if name, needs = "delete", "a map"; d.IsMap() {
			return f.deleteKeys(v, change.Delete)
		}
	case *clientpb.Edit_Splice:
		if name, needs = "offset", "bytes"; f.Form == clientpb.Form_FORM_BYTES {
			return f.splice(v, change.Splice)
		}
	default:
		return Value{}, f.fault(errors.New("the edit has no change; give add, append, remove, put, delete, or offset and bytes"))
	}
	return Value{}, fmt.Errorf("%s edits %s, and field %s takes %s", name, needs, f.Name, f.takes())
}

func (f *Field) add(v Value, operand string) (Value, error) {
	operand = strings.Trim(operand, jsonSpace)
	if err := checkJSON(operand); err != nil {
		return Value{}, f.fault(err)
	}
	if operand[0] == '"' {
		operand = operand[1 : len(operand)-1]
	}
	if f.IsFloat() {
		x, err := f.parseFloat(operand)
		if err != nil {
			return Value{}, err
		}
		return f.FromNumber(f.Float(v) + x)
	}
	n, err := f.parseWhole(operand)
	if err != nil {
		return Value{}, err
	}
	held := big.NewInt(v.N)
	if f.Form == clientpb.Form_FORM_UNSIGNED {
		held.SetUint64(uint64(v.N))
	}
	return f.fromBig(held.Add(held, n))
}

// combine changes a list or map by an operand of the same type. What is held is not made canonical
// again, so members that only a newer world knows survive.
func (f *Field) combine(v Value, operand string, change func(held, operand protoreflect.Value)) (Value, error) {
	operand = strings.Trim(operand, jsonSpace)
	if err := checkJSON(operand); err != nil {
		return Value{}, f.fault(err)
	}
	parsed, err := f.parseNested(operand)
	if err != nil {
		return Value{}, err
	}
	parent, err := f.decode(v)
	if err != nil {
		return Value{}, err
	}
	change(parent.Mutable(f.Descriptor), parsed.Get(f.Descriptor))
	return f.encode(parent)
}

func appendElements(held, operand protoreflect.Value) {
	for i := range operand.List().Len() {
		held.List().Append(operand.List().Get(i))
	}
}

func (f *Field) removeElements(held, operand protoreflect.Value) {
	// Equal elements print alike, so counting by text takes one pass however many go.
	p, text := printer{known: f.known}, []byte(nil)
	unwanted := map[string]int{}
	for i := range operand.List().Len() {
		text = p.single(text[:0], f.Descriptor, operand.List().Get(i))
		unwanted[string(text)]++
	}
	list, kept := held.List(), 0
	for i := range list.Len() {
		if text = p.single(text[:0], f.Descriptor, list.Get(i)); unwanted[string(text)] > 0 {
			unwanted[string(text)]--
			continue
		}
		list.Set(kept, list.Get(i))
		kept++
	}
	list.Truncate(kept)
}

func putEntries(held, operand protoreflect.Value) {
	for key, value := range operand.Map().Range {
		held.Map().Set(key, value)
	}
}

func (f *Field) deleteKeys(v Value, operand string) (Value, error) {
	var keys []json.RawMessage
	if json.Unmarshal([]byte(operand), &keys) != nil || keys == nil {
		return Value{}, f.fault(errors.New("delete takes a JSON array of keys"))
	}
	parent, err := f.decode(v)
	if err != nil {
		return Value{}, err
	}
	entries := parent.Mutable(f.Descriptor).Map()
	keyField := NewField(f.Descriptor.MapKey(), nil, 0, nil)
	keyField.Name = f.Name + "'s key"
	for _, raw := range keys {
		text := string(raw)
		if text == "null" {
			return Value{}, keyField.mismatch(text)
		}
		if keyField.Form == clientpb.Form_FORM_BOOL && (text == `"true"` || text == `"false"`) {
			text = text[1 : len(text)-1]
		}
		key, err := keyField.FromJSON(text)
		if err != nil {
			return Value{}, err
		}
		entries.Clear(keyField.ToProto(key).MapKey())
	}
	return f.encode(parent)
}

// splice fills with zeros up to an offset that lies past the end.
func (f *Field) splice(v Value, splice *clientpb.Splice) (Value, error) {
	end := uint64(splice.GetOffset()) + uint64(len(splice.GetData()))
	if end > maxSpliced {
		return Value{}, f.fault(fmt.Errorf("the edit ends at byte %d, and no value may pass %d", end, maxSpliced))
	}
	data := make([]byte, max(len(v.Data), int(end)))
	copy(data, v.Data)
	copy(data[splice.GetOffset():], splice.GetData())
	return Value{Data: string(data)}, nil
}
