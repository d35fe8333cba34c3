package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// A cluster carries and stores the values in commands as JSON. An SDK with generated types would need a JSON library
// only for that, so it may use protobuf's encoding, and the gateway converts. The conversion checks only that the bytes
// are of the right message. All other checks are those of the JSON, and run where the command does.

// DataToJSON converts a field's protobuf records. No records stand for zero or empty, or for null if the field can be unset.
func (f *Field) DataToJSON(data []byte) (string, error) {
	parent, err := f.decodeRecords(data)
	if err != nil {
		return "", err
	}
	switch d := f.Descriptor; {
	case parent.Has(d):
	case d.HasOptionalKeyword():
		return "null", nil
	case d.Message() != nil && d.Cardinality() != protoreflect.Repeated && !hasOwnJSON(d.Message()):
		return "{}", nil
	default:
		return string(new(printer).field(nil, parent, d)), nil
	}
	text, err := f.sparseJSON(parent)
	var members map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(text, &members)
	}
	if err != nil {
		return "", f.errorIn(err)
	}
	return string(members[string(f.Descriptor.Name())]), nil
}

// KeysToJSON converts the records of a map to a list of their keys.
func (f *Field) KeysToJSON(data []byte) (string, error) {
	if !f.Descriptor.IsMap() {
		return "", fmt.Errorf("delete edits a map, and field %s takes %s", f.Name, f.takes())
	}
	parent, err := f.decodeRecords(data)
	if err != nil {
		return "", err
	}
	out := []byte{'['}
	for i, key := range sortedKeys(parent.Get(f.Descriptor).Map()) {
		out = new(printer).single(separate(out, i), f.Descriptor.MapKey(), key.Value())
	}
	return string(append(out, ']')), nil
}

func (f *Field) decodeRecords(data []byte) (protoreflect.Message, error) {
	parent, err := decodeKnown(f.Descriptor.ContainingMessage(), data)
	if err != nil {
		return nil, f.errorIn(err)
	}
	for d := range parent.Range {
		if d != f.Descriptor {
			return nil, f.errorIn(fmt.Errorf("the data has a record numbered %d, and the field's number is %d", d.Number(), f.Descriptor.Number()))
		}
	}
	return parent, nil
}

// ArgsToJSON converts a call's arguments from protobuf's encoding.
func (m *Method) ArgsToJSON(data []byte) (string, error) {
	return m.toJSON("arguments", m.Descriptor.Input(), data)
}

// ResultToJSON converts a call's result from protobuf's encoding.
func (m *Method) ResultToJSON(data []byte) (string, error) {
	return m.toJSON("result", m.Descriptor.Output(), data)
}

// ArgsToData converts what Args has returned, on this node or another, to protobuf's encoding.
func (m *Method) ArgsToData(text string) ([]byte, error) { return m.toData(m.Descriptor.Input(), text) }

// ResultToData converts what Result has returned, on this node or another, to protobuf's encoding.
func (m *Method) ResultToData(text string) ([]byte, error) {
	return m.toData(m.Descriptor.Output(), text)
}

func (m *Method) toJSON(what string, descriptor protoreflect.MessageDescriptor, data []byte) (string, error) {
	message, err := decodeKnown(descriptor, data)
	var text []byte
	if err == nil {
		text, err = m.sparseJSON(message)
	}
	if err != nil {
		return "", fmt.Errorf("the %s of %s must be an encoded %s: %w", what, m.Name, descriptor.Name(), err)
	}
	return string(text), nil
}

// toData leaves out the members that only a newer version of the world has.
func (m *Method) toData(descriptor protoreflect.MessageDescriptor, text string) ([]byte, error) {
	if text == "" || text == "null" {
		return nil, nil
	}
	if rewritten, changed := m.withPresentNames(m.history.Load(), descriptor, text); changed {
		text = rewritten
	}
	message := dynamicpb.NewMessage(descriptor)
	options := protojson.UnmarshalOptions{Resolver: resolver{known: m.known}, RecursionLimit: maxRecursion, DiscardUnknown: true}
	if err := options.Unmarshal([]byte(text), message); err != nil {
		return nil, err
	}
	return deterministic.Marshal(message)
}

// sparseJSON leaves out defaults. With them, the two bytes of an empty struct could become a hundred kilobytes.
func (r valueRules) sparseJSON(message protoreflect.Message) ([]byte, error) {
	text, err := protojson.MarshalOptions{UseProtoNames: true, Resolver: resolver{known: r.known}}.Marshal(message.Interface())
	if err != nil {
		return nil, errors.New(protojsonNoise.ReplaceAllString(clip(err.Error(), 200), ""))
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, text)
	return compact.Bytes(), err
}

func decodeKnown(descriptor protoreflect.MessageDescriptor, data []byte) (protoreflect.Message, error) {
	message := dynamicpb.NewMessage(descriptor)
	if err := decoding.Unmarshal(data, message); err != nil {
		return nil, errors.New(protojsonNoise.ReplaceAllString(clip(err.Error(), 200), ""))
	}
	return message, checkKnown(message)
}

// checkKnown refuses the records that decoding has passed over, which would otherwise be lost in silence. As in JSON,
// a member that the world has dropped is no mistake.
func checkKnown(message protoreflect.Message) error {
	descriptor := message.Descriptor()
	for unknown := message.GetUnknown(); len(unknown) > 0; {
		number, _, size := protowire.ConsumeField(unknown)
		if size < 0 || !descriptor.ReservedRanges().Has(number) {
			return fmt.Errorf("%s has no member numbered %d of that wire type", descriptor.Name(), number)
		}
		unknown = unknown[size:]
	}
	for d, value := range message.Range {
		for _, inner := range structsIn(d, value) {
			if err := checkKnown(inner); err != nil {
				return err
			}
		}
	}
	return nil
}

func structsIn(d protoreflect.FieldDescriptor, value protoreflect.Value) (structs []protoreflect.Message) {
	switch {
	case d.Message() == nil, d.IsMap() && d.MapValue().Message() == nil:
	case d.IsMap():
		for _, entry := range value.Map().Range {
			structs = append(structs, entry.Message())
		}
	case d.IsList():
		for i := range value.List().Len() {
			structs = append(structs, value.List().Get(i).Message())
		}
	default:
		structs = append(structs, value.Message())
	}
	return structs
}
