package world

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A studio's folder often holds .proto files in other dialects than proto3, for its own services. Every SDK reads only
// proto3, so a file in proto2 or in edition 2023 is rewritten as the proto3 file whose messages hold the same values.

// readableEdition is the newest that the compiler reads.
const readableEdition = "2023"

var (
	editionLine = regexp.MustCompile(`\A\s*edition\s*=\s*["'](\d+)["']`)
	importLine  = regexp.MustCompile(`\bimport\s+(?:\w+\s+)?["']([^"']+)["']`)
)

// dropUnreadable removes the files that are in a later edition, or that import one which is. It is a mistake only if the
// world needs such a file, which it does if the file uses Ambit's options.
func dropUnreadable(sources map[string]string, mistakes *Mistakes) {
	// causes has, for each file that cannot be read, the one that is in a later edition.
	causes, imports := map[string]string{}, map[string][]string{}
	for name, text := range sources {
		code := withoutComments(text)
		if edition := editionLine.FindStringSubmatch(code); edition != nil && edition[1] > readableEdition {
			causes[name] = name
		}
		for _, match := range importLine.FindAllStringSubmatch(code, maxPerFile) {
			imports[name] = append(imports[name], path.Clean(match[1]))
		}
	}
	for known := 0; known < len(causes); {
		known = len(causes)
		for name, imported := range imports {
			if i := slices.IndexFunc(imported, func(file string) bool { return causes[file] != "" }); i >= 0 && causes[name] == "" {
				causes[name] = causes[imported[i]]
			}
		}
	}
	for name, cause := range causes {
		if slices.Contains(imports[name], optionsFile) {
			mistakes.add(cause, 1, `the world uses this file, whose edition is later than Ambit reads; start it with edition = %q; or syntax = "proto3";`, readableEdition)
		}
		delete(sources, name)
	}
}

func withoutComments(text string) string {
	return notCode.ReplaceAllStringFunc(text, func(s string) string {
		if strings.HasPrefix(s, "/") {
			return " "
		}
		return s
	})
}

// asProto3 describes a file. It leaves protobuf's own files as they are.
func asProto3(file protoreflect.FileDescriptor) *descriptorpb.FileDescriptorProto {
	out := protodesc.ToFileDescriptorProto(file)
	if file.Syntax() == protoreflect.Proto3 || file.Package().Parent() == "google" {
		return out
	}
	out.Syntax, out.Edition, out.Options, out.Extension = new("proto3"), nil, nil, nil
	lowerMessages(file.Messages(), out.MessageType)
	lowerEnums(out.EnumType)
	return out
}

func lowerMessages(messages protoreflect.MessageDescriptors, described []*descriptorpb.DescriptorProto) {
	for i, out := range described {
		message := messages.Get(i)
		out.Extension, out.ExtensionRange = nil, nil
		if out.Options != nil {
			out.Options.Features, out.Options.MessageSetWireFormat = nil, nil
		}
		for j, field := range out.Field {
			lowerField(message.Fields().Get(j), field, out)
		}
		lowerMessages(message.Messages(), out.NestedType)
		lowerEnums(out.EnumType)
	}
}

// lowerField makes a field optional if it has presence. A message has that anyway, so it must have been declared optional.
func lowerField(d protoreflect.FieldDescriptor, out *descriptorpb.FieldDescriptorProto, parent *descriptorpb.DescriptorProto) {
	out.DefaultValue = nil
	if out.Options != nil {
		out.Options.Features = nil
	}
	if out.GetType() == descriptorpb.FieldDescriptorProto_TYPE_GROUP {
		out.Type = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum()
	}
	if d.Cardinality() == protoreflect.Repeated {
		return
	}
	out.Label = descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum()
	declared := d.ParentFile().Syntax() == protoreflect.Proto2 && d.Cardinality() == protoreflect.Optional
	if d.HasPresence() && d.ContainingOneof() == nil && !d.ContainingMessage().IsMapEntry() && (d.Message() == nil || declared) {
		out.Proto3Optional, out.OneofIndex = new(true), new(int32(len(parent.OneofDecl)))
		parent.OneofDecl = append(parent.OneofDecl, &descriptorpb.OneofDescriptorProto{Name: new("_" + out.GetName())})
	}
}

// lowerEnums gives each enum the zero that proto3 wants first.
func lowerEnums(enums []*descriptorpb.EnumDescriptorProto) {
	for _, enum := range enums {
		if enum.Options != nil {
			enum.Options.Features = nil
		}
		zero := &descriptorpb.EnumValueDescriptorProto{Name: new(strings.ToUpper(enum.GetName()) + "_ZERO_VALUE"), Number: new(int32(0))}
		if i := slices.IndexFunc(enum.Value, func(value *descriptorpb.EnumValueDescriptorProto) bool { return value.GetNumber() == 0 }); i >= 0 {
			zero = enum.Value[i]
			enum.Value = slices.Delete(enum.Value, i, i+1)
		}
		enum.Value, enum.ReservedRange = slices.Insert(enum.Value, 0, zero), slices.DeleteFunc(enum.ReservedRange, reservesZero)
	}
}

func reservesZero(r *descriptorpb.EnumDescriptorProto_EnumReservedRange) bool {
	return r.GetStart() <= 0 && 0 <= r.GetEnd()
}
