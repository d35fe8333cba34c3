package openapi

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// This file describes a world's values, in protobuf's JSON mapping and under the .proto names.

// fields describes the fields of a type, by their flat names. None is required, since a command gives only some.
func (d *describer) fields(t *schema.Type) object {
	name := "Fields." + t.Name
	if d.schemas[name] != nil {
		return reference(name)
	}
	members := object{}
	for _, field := range t.Fields {
		value := d.field(field.Descriptor)
		if field.Transactional {
			value = value.with("description", "A transaction may write it.")
		}
		members[field.Name] = value
	}
	return d.define(name, closedRecord(members))
}

// field never returns a bare reference, beside which OpenAPI 3.0 would ignore a description.
func (d *describer) field(field protoreflect.FieldDescriptor) object {
	switch {
	case field.IsMap():
		return object{"type": "object", "additionalProperties": d.single(field.MapValue())}
	case field.IsList():
		return listOf(d.single(field))
	case field.Message() != nil:
		return object{"allOf": []object{d.single(field)}, "nullable": true}
	case field.Enum() != nil:
		return object{"allOf": []object{d.single(field)}}
	default:
		return d.single(field)
	}
}

func (d *describer) single(field protoreflect.FieldDescriptor) object {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return d.message(field.Message())
	case protoreflect.EnumKind:
		return d.define("Enum."+string(field.Enum().FullName()), text.with("enum", schema.ShortNames(field.Enum().Values())))
	case protoreflect.BoolKind:
		return object{"type": "boolean"}
	case protoreflect.StringKind:
		return text
	case protoreflect.BytesKind:
		return text.with("format", "byte")
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return object{"type": "number", "format": "double"}
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return object{"type": "integer", "format": "int32"}
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return object{"type": "integer", "format": "int64", "minimum": 0}
	default:
		return text.with("pattern", "^-?[0-9]+$")
	}
}

func (d *describer) message(message protoreflect.MessageDescriptor) object {
	if special := d.wellKnown(message); special != nil {
		return special
	}
	name := "Struct." + string(message.FullName())
	if d.schemas[name] != nil {
		return reference(name)
	}
	// The struct is named before its members are described, since they may lead back to it.
	members := object{}
	named := d.define(name, closedRecord(members))
	for _, field := range schema.Each(message.Fields()) {
		members[string(field.Name())] = d.field(field)
	}
	return named
}

// wellKnown returns nil unless a message has a JSON form of its own.
func (d *describer) wellKnown(message protoreflect.MessageDescriptor) object {
	if message.FullName().Parent() != "google.protobuf" {
		return nil
	}
	switch message.Name() {
	case "Timestamp":
		return text.with("format", "date-time")
	case "Duration", "FieldMask":
		return text
	case "Any", "Struct":
		return anyObject
	case "ListValue":
		return listOf(anything)
	case "Value":
		return anything
	case "BoolValue", "Int32Value", "Int64Value", "UInt32Value", "UInt64Value", "FloatValue", "DoubleValue", "StringValue", "BytesValue":
		return d.single(message.Fields().Get(0))
	default:
		return nil
	}
}
