package journal

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// shape is what this build knows of a stored protobuf message.
//
// A grain that loaded a record with parts that it does not know would leave them out of its next
// snapshot, so such a record is refused. A shape finds them in the encoded bytes, because reflection over
// the decoded record would take longer than the rest of loading.
type shape struct {
	message protoreflect.MessageDescriptor
	// fields is indexed by field number.
	fields []fieldShape
}

type fieldShape struct {
	known   bool
	message *shape
	enum    protoreflect.EnumValueDescriptors
}

var (
	recordShape      = shapeOf(&nodepb.Record{})
	entryShape       = shapeOf(&nodepb.Entry{})
	manifestShape    = shapeOf(&nodepb.Manifest{})
	descriptionShape = shapeOf(&nodepb.Description{})
)

func shapeOf(m proto.Message) func() *shape {
	return sync.OnceValue(func() *shape { return newShape(m.ProtoReflect().Descriptor(), map[protoreflect.FullName]*shape{}) })
}

func newShape(message protoreflect.MessageDescriptor, made map[protoreflect.FullName]*shape) *shape {
	if s := made[message.FullName()]; s != nil {
		return s
	}
	s := &shape{message: message}
	made[message.FullName()] = s
	for i := range message.Fields().Len() {
		field, known := message.Fields().Get(i), fieldShape{known: true}
		if field.Message() != nil {
			known.message = newShape(field.Message(), made)
		}
		if field.Enum() != nil {
			known.enum = field.Enum().Values()
		}
		for len(s.fields) <= int(field.Number()) {
			s.fields = append(s.fields, fieldShape{})
		}
		s.fields[field.Number()] = known
	}
	return s
}

// check refuses a field or an enum value that the shape lacks. A reserved field is one that was given up on purpose.
func (s *shape) check(data []byte) error {
	for len(data) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return damaged(protowire.ParseError(tagSize))
		}
		data = data[tagSize:]
		size := protowire.ConsumeFieldValue(number, kind, data)
		if size < 0 {
			return damaged(protowire.ParseError(size))
		}
		if err := s.checkField(number, kind, data[:size]); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

func (s *shape) checkField(number protowire.Number, kind protowire.Type, value []byte) error {
	var field fieldShape
	if int(number) < len(s.fields) {
		field = s.fields[number]
	}
	switch {
	case field.message != nil:
		nested, _ := protowire.ConsumeBytes(value)
		return field.message.check(nested)
	case field.enum != nil && kind == protowire.VarintType:
		n, _ := protowire.ConsumeVarint(value)
		if field.enum.ByNumber(protoreflect.EnumNumber(n)) == nil {
			return unknown(fmt.Sprintf("the value %d of %s", n, s.message.Fields().ByNumber(number).FullName()))
		}
	case !field.known && !s.message.ReservedRanges().Has(number):
		return unknown(fmt.Sprintf("field %d of %s", number, s.message.FullName()))
	}
	return nil
}

func unknown(part string) error {
	return fmt.Errorf("%w: it has %s, which this release does not know; upgrade Ambit", ErrRefused, part)
}
