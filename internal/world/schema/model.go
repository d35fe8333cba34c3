package schema

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// The value of a model's field is that of any struct, and two more records. Their numbers are in the range that
// protobuf keeps for implementations, so no world has them, and whatever reads the struct passes over them.
const (
	appliedRecord   protowire.Number = 19000
	overridesRecord protowire.Number = 19001
)

// ModelField returns the field that holds the state of the type's model, or nil.
func (t *Type) ModelField() *Field {
	for _, field := range t.Fields {
		if field.Input != nil {
			return field
		}
	}
	return nil
}

// Report is the value of a model's field, taken apart.
type Report struct {
	// State is the protobuf encoding of the model's state.
	State []byte
	// Applied is the number of the last input that went into State.
	Applied uint64
	// Overrides rises whenever the state changes in a way that the owner could not foresee. It is zero in a
	// value that the model did not write.
	Overrides uint64
}

// Report takes a value of a model's field apart. It stops at damage.
func (f *Field) Report(value Value) (report Report) {
	for rest := []byte(value.Data); len(rest) > 0; {
		number, _, payload, after := nextRecord(rest)
		switch number {
		case 0:
			return report
		case f.Descriptor.Number():
			report.State = payload.data
		case appliedRecord:
			report.Applied = payload.number
		case overridesRecord:
			report.Overrides = payload.number
		}
		rest = after
	}
	return report
}

// Overrides is Report for that number alone, with no allocation. FromReport puts it first for that.
func Overrides(value Value) uint64 {
	var head [16]byte
	number, _, payload, _ := nextRecord(head[:copy(head[:], value.Data)])
	if number != overridesRecord {
		return 0
	}
	return payload.number
}

// FromReport is the inverse of Report.
func (f *Field) FromReport(report Report) Value {
	data := make([]byte, 0, len(report.State)+32)
	if report.Overrides != 0 {
		data = protowire.AppendVarint(protowire.AppendTag(data, overridesRecord, protowire.VarintType), report.Overrides)
	}
	if report.Applied != 0 {
		data = protowire.AppendVarint(protowire.AppendTag(data, appliedRecord, protowire.VarintType), report.Applied)
	}
	if len(report.State) > 0 {
		data = protowire.AppendBytes(protowire.AppendTag(data, f.Descriptor.Number(), protowire.BytesType), report.State)
	}
	return Value{Data: string(data)}
}

// Overwrite returns what a field holds once a value is written over another. A state that a rule or a server
// writes keeps its place among the inputs.
func (f *Field) Overwrite(old, value Value) Value {
	if f.Input == nil || Overrides(value) != 0 {
		return value
	}
	before := f.Report(old)
	return f.FromReport(Report{State: f.Report(value).State, Applied: before.Applied, Overrides: before.Overrides + 1})
}

// Content returns a value as a write gives it, which for a model's field is the state alone.
func (f *Field) Content(value Value) Value {
	if f.Input == nil {
		return value
	}
	return f.FromReport(Report{State: f.Report(value).State})
}

// CheckModelMessage says why a message cannot be a model's input or state. Every SDK encodes those in each tick,
// so they keep to the part of protobuf that is a plain struct in any language.
func CheckModelMessage(root protoreflect.MessageDescriptor) error {
	for _, message := range Reachable(root) {
		if IsRef(message) || hasOwnJSON(message) {
			return fmt.Errorf("it holds a %s", message.FullName())
		}
		for _, d := range Each(message.Fields()) {
			switch {
			case d.IsMap():
				return fmt.Errorf("%s.%s is a map", message.Name(), d.Name())
			case d.ContainingOneof() != nil:
				return fmt.Errorf("%s.%s is optional or in a oneof", message.Name(), d.Name())
			case slices.Contains(Reachable(d.Message()), message):
				return fmt.Errorf("%s holds itself", message.Name())
			}
		}
	}
	return nil
}

// payload is what a protobuf record holds: data if it is length-delimited, and otherwise a number.
type payload struct {
	number uint64
	data   []byte
}

// nextRecord reads one protobuf record. The number is zero if the record is malformed.
func nextRecord(data []byte) (_ protowire.Number, _ protowire.Type, _ payload, rest []byte) {
	number, wireType, n := protowire.ConsumeTag(data)
	if n < 0 {
		return 0, 0, payload{}, nil
	}
	content, rest, whole := nextPayload(data[n:], wireType)
	if !whole {
		return 0, 0, payload{}, nil
	}
	return number, wireType, content, rest
}

func nextPayload(data []byte, wireType protowire.Type) (content payload, rest []byte, whole bool) {
	n := -1
	switch wireType {
	case protowire.VarintType:
		content.number, n = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		content.number, n = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(data)
		content.number = uint64(bits)
	case protowire.BytesType:
		content.data, n = protowire.ConsumeBytes(data)
	default:
	}
	if n < 0 {
		return content, nil, false
	}
	return content, data[n:], true
}
