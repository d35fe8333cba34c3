package schema

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// MaxDepth bounds how deeply structs nest in a value, whatever a world allows. Every SDK reads that much.
const MaxDepth = 64

// maxRecursion bounds the recursion of decoders. It exceeds MaxDepth because empty structs do not count as nesting.
const maxRecursion = 3 * MaxDepth

// valueRules is what a world says of the structs in its values.
type valueRules struct {
	known Catalogue
	depth int
}

func (r valueRules) tooDeep() error {
	return fmt.Errorf("structs nest more than %d deep; flatten the value, or see the limit nesting_depth", r.depth)
}

var (
	deterministic = proto.MarshalOptions{Deterministic: true}
	decoding      = proto.UnmarshalOptions{RecursionLimit: maxRecursion}
)

// path holds the messages that enclose the value at hand.
type path []protoreflect.FullName

// unsetIsEmpty reports whether an unset struct equals an empty one. The two differ if it is optional, in a oneof or a
// well-known type, where being set has a meaning, and in a struct that is inside itself, whose defaults would never end.
func (p path) unsetIsEmpty(d protoreflect.FieldDescriptor) bool {
	return d.ContainingOneof() == nil && !hasOwnJSON(d.Message()) && !slices.Contains(p, d.Message().FullName())
}

// canonicaliser checks a protobuf value while it copies it into canonical form: the one encoding that equal values share.
// The value comes from one of protobuf's decoders, which have refused any text that is not UTF-8.
type canonicaliser struct {
	valueRules
	path path
}

func (c *canonicaliser) field(to protoreflect.Message, d protoreflect.FieldDescriptor, from protoreflect.Value) error {
	if d.IsMap() {
		return c.entries(to.Mutable(d).Map(), d, from.Map())
	}
	if d.IsList() {
		return c.elements(to.Mutable(d).List(), d, from.List())
	}
	value, err := c.single(d, from)
	if err != nil {
		return err
	}
	if d.Message() != nil {
		if c.path.unsetIsEmpty(d) && isEmpty(value.Message()) || printsAsUnset(d, value.Message()) {
			return nil
		}
		if len(c.path) >= c.depth {
			return c.tooDeep()
		}
	}
	to.Set(d, value)
	return nil
}

func (c *canonicaliser) elements(to protoreflect.List, d protoreflect.FieldDescriptor, from protoreflect.List) error {
	for i := range from.Len() {
		element, err := c.element(d, from.Get(i))
		if err != nil {
			return err
		}
		to.Append(element)
	}
	return nil
}

func (c *canonicaliser) entries(to protoreflect.Map, d protoreflect.FieldDescriptor, from protoreflect.Map) error {
	for key, value := range from.Range {
		element, err := c.element(d.MapValue(), value)
		if err != nil {
			return err
		}
		to.Set(key, element)
	}
	return nil
}

func (c *canonicaliser) element(d protoreflect.FieldDescriptor, from protoreflect.Value) (protoreflect.Value, error) {
	if d.Message() != nil && len(c.path) >= c.depth {
		return from, c.tooDeep()
	}
	return c.single(d, from)
}

func (c *canonicaliser) single(d protoreflect.FieldDescriptor, from protoreflect.Value) (protoreflect.Value, error) {
	switch d.Kind() {
	case protoreflect.MessageKind:
		to := dynamicpb.NewMessage(d.Message())
		return protoreflect.ValueOfMessage(to), c.message(to, from.Message())
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		x := unsignedZero(from.Float())
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return from, errNotFinite
		}
		if d.Kind() == protoreflect.FloatKind {
			return protoreflect.ValueOfFloat32(float32(x)), nil
		}
		return protoreflect.ValueOfFloat64(x), nil
	default:
		return from, nil
	}
}

func (c *canonicaliser) message(to, from protoreflect.Message) error {
	// Empty structs may follow past the world's limit, but not without end.
	if len(c.path) > maxRecursion {
		return c.tooDeep()
	}
	descriptor := to.Descriptor()
	c.path = append(c.path, descriptor.FullName())
	defer func() { c.path = c.path[:len(c.path)-1] }()
	for d, value := range from.Range {
		if err := c.field(to, d, value); err != nil {
			return err
		}
	}
	switch descriptor.FullName() {
	case refName:
		return canonicalRef(to)
	case anyName:
		return c.repack(to)
	case "google.protobuf.Timestamp", "google.protobuf.Duration", "google.protobuf.FieldMask":
		if _, err := protojson.Marshal(to.Interface()); err != nil {
			return errors.New(protojsonNoise.ReplaceAllString(err.Error(), ""))
		}
	}
	return nil
}

func canonicalRef(ref protoreflect.Message) error {
	members := ref.Descriptor().Fields()
	id, name := members.ByName("id"), members.ByName("name")
	switch {
	case ref.Has(id) && ref.Has(name):
		return errors.New("a reference has both an id and a name; give one")
	case ref.Has(id):
		text := ref.Get(id).String()
		ref.Set(id, protoreflect.ValueOfString(strings.ToLower(text)))
		_, err := ParseID(clip(text, 40))
		return err
	case ref.Has(members.ByName("component")) && !ref.Has(name):
		return errors.New("a reference names a component but no entity; add its id")
	default:
		return nil
	}
}

// repack makes the message inside a google.protobuf.Any canonical too.
func (c *canonicaliser) repack(packed protoreflect.Message) error {
	if isEmpty(packed) {
		return nil
	}
	url, data := packed.Descriptor().Fields().ByName("type_url"), packed.Descriptor().Fields().ByName("value")
	content, err := resolver{known: c.known}.FindMessageByURL(packed.Get(url).String())
	if err != nil {
		return fmt.Errorf("this world has no message %s", clip(packed.Get(url).String(), 80))
	}
	from, to := content.New(), content.New()
	if err := decoding.Unmarshal(packed.Get(data).Bytes(), from.Interface()); err != nil {
		return fmt.Errorf("an Any does not hold a valid %s", content.Descriptor().Name())
	}
	if len(c.path) >= c.depth {
		return c.tooDeep()
	}
	if err := c.message(to, from); err != nil {
		return err
	}
	encoded, err := deterministic.Marshal(to.Interface())
	packed.Set(data, protoreflect.ValueOfBytes(encoded))
	return err
}

// printsAsUnset reports whether a field holds the google.protobuf.Value null, which JSON cannot tell from none.
func printsAsUnset(d protoreflect.FieldDescriptor, value protoreflect.Message) bool {
	if oneof := d.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() || d.Message().FullName() != "google.protobuf.Value" {
		return false
	}
	return isEmpty(value) || value.Has(d.Message().Fields().ByName("null_value"))
}

func isEmpty(message protoreflect.Message) bool {
	for range message.Range {
		return false
	}
	return true
}
