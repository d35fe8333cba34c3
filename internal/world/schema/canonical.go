package schema

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// MaxDepth bounds how deeply structs nest in a value, whatever a world allows. Every SDK reads that much.
const MaxDepth = 64

var errWrongKind = errors.New("the protobuf value is of another type than the field")

// valueRules is what a world says of the structs in its values.
type valueRules struct {
	known Catalogue
	depth int
}

func (r valueRules) tooDeep() error {
	return fmt.Errorf("structs nest more than %d deep; flatten the value, or see the limit nesting_depth", r.depth)
}

// LimitNesting refuses new values that nest deeper than depth. Those that exist stay readable.
func (s *Schema) LimitNesting(depth int) {
	for _, t := range s.Types {
		for _, field := range t.Fields {
			field.depth = depth
		}
		for _, method := range t.Methods {
			method.depth = depth
		}
	}
}

var deterministic = proto.MarshalOptions{Deterministic: true}

// path holds the messages that enclose the value at hand.
type path []protoreflect.FullName

// unsetIsEmpty reports whether a struct is the same unset as empty. It is not where being set says
// something, nor inside itself, where its defaults would never end.
func (p path) unsetIsEmpty(d protoreflect.FieldDescriptor) bool {
	oneof := d.ContainingOneof()
	return (oneof == nil || oneof.IsSynthetic()) && !hasOwnJSON(d.Message()) && !slices.Contains(p, d.Message().FullName())
}

// copier checks a protobuf value while it copies it into the one form that equal values share. The
// source may be of generated types, so fields are matched by number.
type copier struct {
	valueRules
	path path
}

func (c *copier) field(to protoreflect.Message, d protoreflect.FieldDescriptor, from protoreflect.Value) error {
	if d.IsMap() {
		return c.entries(to.Mutable(d).Map(), d, from)
	}
	if d.IsList() {
		return c.elements(to.Mutable(d).List(), d, from)
	}
	value, err := c.single(d, from)
	if err != nil {
		return err
	}
	if d.Message() != nil {
		if !from.Message().IsValid() || c.path.unsetIsEmpty(d) && isEmpty(value.Message()) || printsAsUnset(d, value.Message()) {
			return nil
		}
		if len(c.path) >= c.depth {
			return c.tooDeep()
		}
	}
	to.Set(d, value)
	return nil
}

func (c *copier) elements(to protoreflect.List, d protoreflect.FieldDescriptor, from protoreflect.Value) error {
	list, ok := from.Interface().(protoreflect.List)
	if !ok {
		return errWrongKind
	}
	for i := range list.Len() {
		element, err := c.element(d, list.Get(i))
		if err != nil {
			return err
		}
		to.Append(element)
	}
	return nil
}

func (c *copier) entries(to protoreflect.Map, d protoreflect.FieldDescriptor, from protoreflect.Value) error {
	entries, ok := from.Interface().(protoreflect.Map)
	if !ok {
		return errWrongKind
	}
	for key, value := range entries.Range {
		if _, err := c.single(d.MapKey(), key.Value()); err != nil {
			return err
		}
		element, err := c.element(d.MapValue(), value)
		if err != nil {
			return err
		}
		to.Set(key, element)
	}
	return nil
}

func (c *copier) element(d protoreflect.FieldDescriptor, from protoreflect.Value) (protoreflect.Value, error) {
	if d.Message() != nil && len(c.path) >= c.depth {
		return from, c.tooDeep()
	}
	return c.single(d, from)
}

func (c *copier) single(d protoreflect.FieldDescriptor, from protoreflect.Value) (protoreflect.Value, error) {
	if !holdsKind(from, d) {
		return from, errWrongKind
	}
	switch d.Kind() {
	case protoreflect.MessageKind:
		to := dynamicpb.NewMessage(d.Message())
		return protoreflect.ValueOfMessage(to), c.message(to, from.Message())
	case protoreflect.StringKind:
		if !utf8.ValidString(from.String()) {
			return from, errNotUTF8
		}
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
	}
	return from, nil
}

func holdsKind(value protoreflect.Value, d protoreflect.FieldDescriptor) bool {
	kind := d.Kind()
	switch held := value.Interface().(type) {
	case bool:
		return kind == protoreflect.BoolKind
	case int32:
		return kind == protoreflect.Int32Kind || kind == protoreflect.Sint32Kind || kind == protoreflect.Sfixed32Kind
	case int64:
		return kind == protoreflect.Int64Kind || kind == protoreflect.Sint64Kind || kind == protoreflect.Sfixed64Kind
	case uint32:
		return kind == protoreflect.Uint32Kind || kind == protoreflect.Fixed32Kind
	case uint64:
		return kind == protoreflect.Uint64Kind || kind == protoreflect.Fixed64Kind
	case float32:
		return kind == protoreflect.FloatKind
	case float64:
		return kind == protoreflect.DoubleKind
	case string:
		return kind == protoreflect.StringKind
	case []byte:
		return kind == protoreflect.BytesKind
	case protoreflect.EnumNumber:
		return kind == protoreflect.EnumKind
	case protoreflect.Message:
		return kind == protoreflect.MessageKind && held.Descriptor().FullName() == d.Message().FullName()
	default:
		return false
	}
}

func (c *copier) message(to, from protoreflect.Message) error {
	// Past the limit only empty structs may follow, but a Go value can even contain itself.
	if len(c.path) > 3*MaxDepth {
		return c.tooDeep()
	}
	descriptor := to.Descriptor()
	c.path = append(c.path, descriptor.FullName())
	defer func() { c.path = c.path[:len(c.path)-1] }()
	for theirs, value := range from.Range {
		ours := descriptor.Fields().ByNumber(theirs.Number())
		if ours == nil {
			return fmt.Errorf("this world's %s has no field %s", descriptor.Name(), theirs.Name())
		}
		if err := c.field(to, ours, value); err != nil {
			return err
		}
	}
	switch descriptor.FullName() {
	case refName:
		return tidyRef(to)
	case anyName:
		return c.repack(to)
	case "google.protobuf.Timestamp", "google.protobuf.Duration", "google.protobuf.FieldMask":
		if _, err := protojson.Marshal(to.Interface()); err != nil {
			return errors.New(protojsonNoise.ReplaceAllString(err.Error(), ""))
		}
	}
	return nil
}

func tidyRef(ref protoreflect.Message) error {
	members := ref.Descriptor().Fields()
	id, component, name := members.ByName("id"), members.ByName("component"), members.ByName("name")
	switch {
	case ref.Has(id) && ref.Has(name):
		return errors.New("a reference has both an id and a name; give one")
	case ref.Has(id):
		text := ref.Get(id).String()
		ref.Set(id, protoreflect.ValueOfString(strings.ToLower(text)))
		_, err := ParseID(clip(text, 40))
		return err
	case ref.Has(component) && !ref.Has(name):
		return errors.New("a reference names a component but no entity; add its id")
	default:
		return nil
	}
}

// repack makes the message inside a google.protobuf.Any canonical too.
func (c *copier) repack(packed protoreflect.Message) error {
	if isEmpty(packed) {
		return nil
	}
	url, data := packed.Descriptor().Fields().ByName("type_url"), packed.Descriptor().Fields().ByName("value")
	content, err := resolver{known: c.known}.FindMessageByURL(packed.Get(url).String())
	if err != nil {
		return fmt.Errorf("this world has no message %s", clip(packed.Get(url).String(), 80))
	}
	from, to := content.New(), content.New()
	if err := (proto.UnmarshalOptions{RecursionLimit: 3 * MaxDepth}).Unmarshal(packed.Get(data).Bytes(), from.Interface()); err != nil {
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
