package schema

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

// PlayerProto is Proto for players and spectators. It leaves out the defaults of server_only fields, which are as
// private as any other value of those fields.
func (s *Schema) PlayerProto() *clientpb.Schema {
	out := s.Proto()
	for _, t := range out.Types {
		for _, field := range t.Fields {
			if Audience(field.Audience) == Servers {
				field.DefaultValue = nil
			}
		}
	}
	return out
}

// Proto returns what a server-role client is told of the schema. It is built afresh, so keep the result.
func (s *Schema) Proto() *clientpb.Schema {
	// Descriptors are proto2 with no required field in use, so encoding them cannot fail.
	descriptors, _ := deterministic.Marshal(s.descriptors())
	out := &clientpb.Schema{Descriptors: descriptors}
	for _, t := range s.Types {
		sent := &clientpb.Type{Name: t.Name, Precision: t.Precision, ClientMoves: t.ClientMoves, Message: string(t.Message.FullName())}
		sent.HasTeams, sent.Coarse, sent.Was = t.HasTeams, t.Coarse, t.Was
		if t.HasExtent() {
			sent.Extent = []float64{t.Extent[0], t.Extent[1], t.Extent[2]}
		}
		if t.Heading != nil {
			sent.Heading = t.Heading.Name
		}
		for _, f := range t.Fields {
			sent.Fields = append(sent.Fields, f.proto())
		}
		out.Types = append(out.Types, sent)
	}
	return out
}

// FromProto is the inverse of Schema.Proto, but for what clients are not told. It trusts nothing.
func FromProto(sent *clientpb.Schema) (*Schema, error) {
	known, err := readDescriptors(sent.GetDescriptors())
	if err != nil {
		return nil, fmt.Errorf("the schema's descriptors are malformed: %w", err)
	}
	types := make([]*Type, len(sent.GetTypes()))
	for i, t := range sent.GetTypes() {
		types[i], err = readType(t, known)
		if err != nil {
			return nil, fmt.Errorf("the schema's type %s is malformed: %w", clip(t.GetName(), 80), err)
		}
	}
	s := New(types, known, MaxDepth)
	if len(s.byName) != len(types) {
		return nil, errors.New("the schema names a type twice")
	}
	s.Loops, err = readLoops(sent.GetMaps())
	if err != nil {
		return nil, err
	}
	return s, nil
}

func readDescriptors(data []byte) (Catalogue, error) {
	var set descriptorpb.FileDescriptorSet
	if err := decoding.Unmarshal(data, &set); err != nil {
		return nil, err
	}
	for _, file := range set.File {
		if file.GetSyntax() != "proto3" {
			return nil, errors.New("a file is not proto3")
		}
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return nil, err
	}
	known := Catalogue{}
	for file := range files.RangeFiles {
		known.Add(file.Messages())
	}
	for _, message := range known {
		if err := errors.Join(CheckMessage(message), checkBuiltIn(message)); err != nil {
			return nil, err
		}
	}
	return known, nil
}

// builtIn holds the files whose messages this package and protojson know by name, and take on trust.
var builtIn = []protoreflect.FileDescriptor{
	ambitv1.File_ambit_v1_options_proto, anypb.File_google_protobuf_any_proto, durationpb.File_google_protobuf_duration_proto,
	fieldmaskpb.File_google_protobuf_field_mask_proto, structpb.File_google_protobuf_struct_proto,
	timestamppb.File_google_protobuf_timestamp_proto, wrapperspb.File_google_protobuf_wrappers_proto,
}

func checkBuiltIn(message protoreflect.MessageDescriptor) error {
	if !IsRef(message) && !hasOwnJSON(message) {
		return nil
	}
	for _, file := range builtIn {
		genuine := file.Messages().ByName(message.Name())
		if genuine != nil && genuine.FullName() == message.FullName() && sameFields(genuine, message) {
			return nil
		}
	}
	return fmt.Errorf("%s is not the standard message of that name", message.FullName())
}

func sameFields(a, b protoreflect.MessageDescriptor) bool {
	same := a.Fields().Len() == b.Fields().Len() && a.IsMapEntry() == b.IsMapEntry()
	for i := 0; same && i < a.Fields().Len(); i++ {
		ours, theirs := a.Fields().Get(i), b.Fields().Get(i)
		same = proto.Equal(bareField(ours), bareField(theirs)) && (!ours.IsMap() || sameFields(ours.Message(), theirs.Message()))
	}
	return same
}

func readType(sent *clientpb.Type, known Catalogue) (*Type, error) {
	t := &Type{
		Name: sent.GetName(), Message: known[protoreflect.FullName(sent.GetMessage())], Precision: sent.GetPrecision(),
		ClientMoves: sent.GetClientMoves(), MinLevel: Background, Priority: 1, Was: sent.GetWas(), HasTeams: sent.GetHasTeams(),
		Coarse: sent.GetCoarse(),
	}
	switch extent := sent.GetExtent(); {
	case t.Message == nil:
		return nil, errors.New("its message is not among the descriptors")
	case !isSize(t.Precision) || Reach/t.Precision > MaxSteps:
		return nil, fmt.Errorf("its precision is %v", t.Precision)
	case len(sent.GetFields()) > MaxFields:
		return nil, fmt.Errorf("it has more than %d fields", MaxFields)
	case len(extent) != 0 && (len(extent) != len(t.Extent) || !isSize(extent[0]) || !isSize(extent[1]) || !isSize(extent[2])):
		return nil, errors.New("its extent is not three sizes")
	}
	copy(t.Extent[:], sent.GetExtent())
	seen := map[string]bool{}
	for _, f := range sent.GetFields() {
		field, err := readField(f, t.Message, known)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", clip(f.GetName(), 80), err)
		}
		if seen[field.Name] {
			return nil, fmt.Errorf("it names the field %s twice", field.Name)
		}
		seen[field.Name] = true
		t.Fields = append(t.Fields, field)
		if field.Name == sent.GetHeading() && field.IsNumber() {
			t.Heading = field
		}
	}
	if sent.GetHeading() != "" && t.Heading == nil {
		return nil, errors.New("its heading is not a numeric field")
	}
	return t, nil
}

// proto returns the options of a field that clients are told.
func (f *Field) proto() *clientpb.Field {
	out := &clientpb.Field{
		Name: f.Name, Form: f.Form, Level: f.Level.Proto(), ClientWrites: f.ClientWrites,
		Audience: clientpb.Audience(f.Audience), Notify: f.Notify, Resets: f.Resets,
		Precision: f.Precision, WrapSteps: uint64(f.WrapSteps), Channel: f.Channel, Team: f.Team,
	}
	out.Was, out.Optional = f.Was, f.OptionalScalar
	if f.Input != nil {
		out.Input = string(f.Input.FullName())
	}
	if f.Default != (Value{}) {
		out.DefaultValue = &clientpb.Value{Number: f.Default.N, Data: []byte(f.Default.Data)}
	}
	return out
}

// readField is the inverse of Field.proto. The TypeScript SDK has its counterpart in values/schema.ts.
func readField(sent *clientpb.Field, message protoreflect.MessageDescriptor, known Catalogue) (*Field, error) {
	name, inner, nested := strings.Cut(sent.GetName(), ".")
	var component protoreflect.FieldDescriptor
	descriptor := message.Fields().ByName(protoreflect.Name(name))
	if nested && descriptor != nil && descriptor.Message() != nil && descriptor.Cardinality() != protoreflect.Repeated {
		component, descriptor = descriptor, descriptor.Message().Fields().ByName(protoreflect.Name(inner))
	}
	if descriptor == nil || nested && component == nil || hasOwnJSON(descriptor.ContainingMessage()) {
		return nil, errors.New("the type's message has no such field")
	}
	f := NewField(descriptor, component, sent.GetPrecision(), known)
	level, hasLevel := LevelOf(sent.GetLevel())
	f.Level = level
	f.Audience = Audience(sent.GetAudience())
	f.Notify = sent.GetNotify()
	f.ClientWrites = sent.GetClientWrites()
	f.Resets = sent.GetResets()
	f.Channel = sent.GetChannel()
	f.Was, f.OptionalScalar = sent.GetWas(), sent.GetOptional()
	f.Team = sent.GetTeam()
	f.WrapSteps = int64(sent.GetWrapSteps())
	f.Input = known[protoreflect.FullName(sent.GetInput())]
	switch {
	case f.Form != sent.GetForm() || f.Precision != sent.GetPrecision() || !isSize(f.Precision):
		return nil, errors.New("its form or precision does not fit its protobuf type")
	case !hasLevel || uint32(sent.GetAudience()) > uint32(Servers) || uint32(f.Notify) > uint32(clientpb.Notify_NOTIFY_ALWAYS):
		return nil, errors.New("its level, audience or notify is unknown")
	case sent.GetWrapSteps() > MaxSteps || f.WrapSteps != 0 && f.Precision == 0:
		return nil, errors.New("it cannot wrap so")
	case f.OptionalScalar && (f.Form == clientpb.Form_FORM_PROTOBUF || !descriptor.HasOptionalKeyword()):
		return nil, errors.New("it is no optional scalar")
	case f.Channel && (f.OptionalScalar || f.Precision == 0 && !f.Is32Bit()):
		return nil, errors.New("it cannot be a channel")
	case sent.GetInput() != "" && (f.Input == nil || descriptor.Message() == nil || descriptor.Cardinality() == protoreflect.Repeated ||
		CheckModelMessage(f.Input) != nil || CheckModelMessage(descriptor.Message()) != nil):
		return nil, errors.New("it cannot be a model's")
	}
	// A damaged value prints as null, which reads back as zero while the field has no default yet.
	f.Default = f.Unset()
	given := Value{N: sent.GetDefaultValue().GetNumber(), Data: string(sent.GetDefaultValue().GetData())}
	if canonical, err := f.FromJSON(string(f.AppendJSON(nil, given))); err != nil || canonical != given {
		return nil, errors.New("its default is not one of its values")
	}
	f.Default = given
	return f, nil
}

func isSize(x float64) bool {
	return x >= 0 && !math.IsInf(x, 1)
}
