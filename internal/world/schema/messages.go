package schema

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ambit-net/ambit/internal/world/spelling"
)

const (
	refName protoreflect.FullName = "ambit.v1.Ref"
	anyName protoreflect.FullName = "google.protobuf.Any"
	// maxMembers bounds the members that an empty struct prints, those of its own structs included.
	maxMembers = 10_000
)

// IsRef reports whether a message, which may be nil, is a reference to an entity.
func IsRef(message protoreflect.MessageDescriptor) bool {
	return message != nil && message.FullName() == refName
}

// hasOwnJSON reports whether a message is a well-known type with a JSON form of its own.
func hasOwnJSON(message protoreflect.MessageDescriptor) bool {
	if message.FullName().Parent() != "google.protobuf" {
		return false
	}
	switch message.Name() {
	case "Any", "Timestamp", "Duration", "FieldMask", "Struct", "ListValue", "Value", "BoolValue", "Int32Value",
		"Int64Value", "UInt32Value", "UInt64Value", "FloatValue", "DoubleValue", "StringValue", "BytesValue":
		return true
	default:
		return false
	}
}

// descriptorList is any of protoreflect's lists.
type descriptorList[D protoreflect.Descriptor] interface {
	Len() int
	Get(int) D
}

// Each copies one of protoreflect's lists, for a range statement.
func Each[D protoreflect.Descriptor](list descriptorList[D]) []D {
	all := make([]D, list.Len())
	for i := range all {
		all[i] = list.Get(i)
	}
	return all
}

// ShortNames returns the names in one of protoreflect's lists.
func ShortNames[D protoreflect.Descriptor](list descriptorList[D]) []string {
	return spelling.Names(Each(list), func(d D) string { return string(d.Name()) })
}

// Reachable returns the given messages and every message that their fields lead to, each once.
func Reachable(roots ...protoreflect.MessageDescriptor) []protoreflect.MessageDescriptor {
	var found []protoreflect.MessageDescriptor
	seen := map[protoreflect.FullName]bool{}
	add := func(message protoreflect.MessageDescriptor) {
		if message != nil && !seen[message.FullName()] {
			seen[message.FullName()] = true
			found = append(found, message)
		}
	}
	for _, root := range roots {
		add(root)
	}
	for next := 0; next < len(found); next++ { //nolint:intrange // The list grows as it is walked.
		fields := found[next].Fields()
		for i := range fields.Len() {
			add(fields.Get(i).Message())
		}
	}
	return found
}

// CheckMessage refuses a message whose values could not be made canonical or printed.
func CheckMessage(message protoreflect.MessageDescriptor) error {
	if file := message.ParentFile(); file.Syntax() != protoreflect.Proto3 {
		return fmt.Errorf(`%s is not a proto3 message; start %s with syntax = "proto3";`, message.FullName(), file.Path())
	}
	budget := maxMembers
	if !defaultsFit(message, nil, &budget) {
		return fmt.Errorf("%s nests structs more than %d deep or to more than %d members; flatten it", message.FullName(), MaxDepth, maxMembers)
	}
	return nil
}

func defaultsFit(message protoreflect.MessageDescriptor, enclosing path, budget *int) bool {
	fields := message.Fields()
	*budget -= fields.Len()
	if *budget < 0 || len(enclosing) > MaxDepth {
		return false
	}
	enclosing = append(enclosing, message.FullName())
	for _, d := range Each(fields) {
		expands := d.Message() != nil && d.Cardinality() != protoreflect.Repeated && enclosing.unsetIsEmpty(d)
		if expands && !defaultsFit(d.Message(), enclosing, budget) {
			return false
		}
	}
	return true
}

// Catalogue holds the messages that a google.protobuf.Any may contain.
type Catalogue map[protoreflect.FullName]protoreflect.MessageDescriptor

// Add enters messages, and those declared inside them.
func (c Catalogue) Add(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			c[message.FullName()] = message
			c.Add(message.Messages())
		}
	}
}

// resolver shows a Catalogue to protojson. The nil registry in it finds no extension.
type resolver struct {
	*protoregistry.Types
	known Catalogue
}

func (r resolver) FindMessageByName(name protoreflect.FullName) (protoreflect.MessageType, error) {
	if message := r.known[name]; message != nil {
		return dynamicpb.NewMessageType(message), nil
	}
	return nil, protoregistry.NotFound
}

func (r resolver) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	return r.FindMessageByName(protoreflect.FullName(url[strings.LastIndexByte(url, '/')+1:]))
}
