package schema

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// pruner builds the smallest descriptors with which a client can read and write every field.
type pruner struct {
	// needed holds the messages and enums that values have. An enclosing message is sent empty, to give those their names.
	needed, enclosing map[protoreflect.FullName]bool
	imports           map[string][]protoreflect.FileDescriptor
	written           map[string]bool
	set               descriptorpb.FileDescriptorSet
}

func (s *Schema) descriptors() *descriptorpb.FileDescriptorSet {
	var roots []protoreflect.MessageDescriptor
	for _, t := range s.Types {
		roots = append(roots, t.Message)
		if model := t.ModelField(); model != nil {
			roots = append(roots, model.Input)
		}
	}
	messages := Reachable(roots...)
	if slices.ContainsFunc(messages, func(m protoreflect.MessageDescriptor) bool { return m.FullName() == anyName }) {
		for _, name := range slices.Sorted(maps.Keys(s.known)) {
			roots = append(roots, s.known[name])
		}
		messages = Reachable(roots...)
	}
	p := pruner{
		needed: map[protoreflect.FullName]bool{}, enclosing: map[protoreflect.FullName]bool{},
		imports: map[string][]protoreflect.FileDescriptor{}, written: map[string]bool{},
	}
	for _, message := range messages {
		p.need(message, message.ParentFile())
		for _, d := range Each(message.Fields()) {
			if used := cmp.Or[protoreflect.Descriptor](d.Message(), d.Enum()); used != nil {
				p.need(used, message.ParentFile())
			}
		}
	}
	for _, message := range messages {
		p.file(message.ParentFile())
	}
	return &p.set
}

func (p *pruner) need(used protoreflect.Descriptor, by protoreflect.FileDescriptor) {
	p.needed[used.FullName()] = true
	for parent := used.Parent(); parent != nil; parent = parent.Parent() {
		p.enclosing[parent.FullName()] = true
	}
	if file := used.ParentFile(); file.Path() != by.Path() && !slices.Contains(p.imports[by.Path()], file) {
		p.imports[by.Path()] = append(p.imports[by.Path()], file)
	}
}

// file writes a file after those that it imports.
func (p *pruner) file(file protoreflect.FileDescriptor) {
	if p.written[file.Path()] {
		return
	}
	p.written[file.Path()] = true
	out := &descriptorpb.FileDescriptorProto{
		Name: new(file.Path()), Syntax: new("proto3"),
		MessageType: p.messages(file.Messages()), EnumType: p.enums(file.Enums()),
	}
	if file.Package() != "" {
		out.Package = new(string(file.Package()))
	}
	for _, imported := range p.imports[file.Path()] {
		p.file(imported)
		out.Dependency = append(out.Dependency, imported.Path())
	}
	p.set.File = append(p.set.File, out)
}

func (p *pruner) messages(messages protoreflect.MessageDescriptors) (kept []*descriptorpb.DescriptorProto) {
	for _, message := range Each(messages) {
		if !p.needed[message.FullName()] && !p.enclosing[message.FullName()] {
			continue
		}
		out := &descriptorpb.DescriptorProto{
			Name: new(string(message.Name())), NestedType: p.messages(message.Messages()), EnumType: p.enums(message.Enums()),
		}
		kept = append(kept, out)
		if !p.needed[message.FullName()] {
			continue
		}
		if message.IsMapEntry() {
			out.Options = &descriptorpb.MessageOptions{MapEntry: new(true)}
		}
		for _, name := range ShortNames(message.Oneofs()) {
			out.OneofDecl = append(out.OneofDecl, &descriptorpb.OneofDescriptorProto{Name: &name})
		}
		for _, d := range Each(message.Fields()) {
			out.Field = append(out.Field, bareField(d))
		}
	}
	return kept
}

// bareField keeps the one option that changes a field's bytes.
func bareField(d protoreflect.FieldDescriptor) *descriptorpb.FieldDescriptorProto {
	out := protodesc.ToFieldDescriptorProto(d)
	options := out.Options
	out.JsonName, out.Options = nil, nil
	if options != nil && options.Packed != nil && !options.GetPacked() {
		out.Options = &descriptorpb.FieldOptions{Packed: options.Packed}
	}
	return out
}

func (p *pruner) enums(enums protoreflect.EnumDescriptors) (kept []*descriptorpb.EnumDescriptorProto) {
	for _, enum := range Each(enums) {
		if !p.needed[enum.FullName()] {
			continue
		}
		out := &descriptorpb.EnumDescriptorProto{Name: new(string(enum.Name()))}
		for _, value := range Each(enum.Values()) {
			out.Value = append(out.Value, &descriptorpb.EnumValueDescriptorProto{Name: new(string(value.Name())), Number: new(int32(value.Number()))})
			if enum.Values().ByNumber(value.Number()) != value {
				out.Options = &descriptorpb.EnumOptions{AllowAlias: new(true)}
			}
		}
		kept = append(kept, out)
	}
	return kept
}
