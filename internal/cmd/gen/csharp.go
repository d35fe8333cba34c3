package gen

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"
	"text/template"
	"unicode/utf16"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// CSharpFile is the name of the file that holds a world's C# code.
const CSharpFile = "Ambit.gen.cs"

//go:embed csharp.tmpl
var csTemplate string

// A generated member must not hide one of these: those of every C# object, and those of the SDK's Entity.
const (
	csObjectMembers = "Equals Finalize GetHashCode GetType MemberwiseClone ReferenceEquals ToString"
	csEntityMembers = "CallAsync Client Heading Id IsElsewhere IsInView IsMine Item Level Map MapPosition Move Moved Name OnCalled OnChanged " +
		"Owner Parent Position Removed SetAsync SetQuietly Teams Time Type TypeName Fields Calls"
)

// csSource is what the template is filled from.
type csSource struct {
	World           string
	Maps, TeamKinds []csConstant
	Entities        []*csEntity
	csTypes
}

type csConstant struct{ Name, Value string }

type csEntity struct {
	csConstant
	Fields  []csField
	Methods []csMethod
	// Model is nil unless the type has a field with an input.
	Model *csModel
}

type csField struct {
	csConstant
	Type, Declaration, Event string
	Writable                 bool
}

type csMethod struct {
	csConstant
	Args, Result, Async, Event string
}

type csModel struct {
	Name, Input, State, Field string
	Number                    protoreflect.FieldNumber
}

// CSharp returns the classes and structs that make the C# SDK typed for a world. They are C# 9, as Unity needs.
func CSharp(w *world.World) ([]byte, error) {
	// A namespace of one of these names would be merged with the SDK's, the runtime's or Unity's.
	namespace := scope{"Ambit": true, "System": true, "Unity": true, "UnityEngine": true, "World": true}.claim(csName(w.Name))
	source := csSource{World: w.Name, csTypes: newCSTypes(namespace)}
	// What the world's author named comes first, so that only derived names give way.
	for _, typ := range w.Schema.Types {
		source.Entities = append(source.Entities, &csEntity{csConstant: csConstant{source.claimType(csName(typ.Name), csEntityMembers), typ.Name}})
	}
	for i, typ := range w.Schema.Types {
		source.addMembers(source.Entities[i], typ)
		// An enum that no field has may still give meaning to a number or a byte.
		for enums, j := typ.Message.ParentFile().Enums(), 0; j < enums.Len(); j++ {
			source.ofEnum(enums.Get(j))
		}
	}
	for _, e := range source.Entities {
		if e.Model != nil {
			e.Model.Name = source.claimType(e.Name+"Model", "")
		}
	}
	maps, kinds := csScope("Maps"), csScope("Teams")
	for _, m := range w.Maps {
		source.Maps = append(source.Maps, csConstant{maps.claim(csName(m.Name)), m.Name})
	}
	for _, kind := range w.TeamKinds {
		source.TeamKinds = append(source.TeamKinds, csConstant{kinds.claim(csName(kind.Name)), kind.Name + "/"})
	}

	var text bytes.Buffer
	functions := template.FuncMap{"quote": csQuote, "isEmpty": func(typ string) bool { return typ == csEmpty }}
	err := template.Must(template.New("").Funcs(functions).Parse(csTemplate)).Execute(&text, source)
	return text.Bytes(), err
}

func (s *csSource) addMembers(e *csEntity, typ *schema.Type) {
	members := csScope(e.Name + " " + csEntityMembers)
	for _, field := range typ.Fields {
		f := csField{csConstant: csConstant{members.claimMember(csName(field.Name), "Field"), field.Name}, Writable: field.ClientWrites}
		f.Type, f.Declaration = s.ofEntityField(typ, field)
		e.Fields = append(e.Fields, f)
		if field.Input != nil {
			input, _ := s.ofMessage(field.Input)
			state, _ := s.ofMessage(field.Descriptor.Message())
			e.Model = &csModel{Input: input, State: state, Field: field.Name, Number: field.Descriptor.Number()}
		}
	}
	// These come last, so that they take no name from a field.
	for i := range e.Fields {
		e.Fields[i].Event = members.claim(e.Fields[i].Name + "Changed")
	}
	calls := csScope("Calls TypeName")
	for _, method := range typ.Methods {
		m := csMethod{csConstant: csConstant{calls.claim(csName(method.Name)), method.Name}}
		m.Args, _ = s.ofMessage(method.Descriptor.Input())
		m.Result, _ = s.ofMessage(method.Descriptor.Output())
		m.Async, m.Event = members.claim(m.Name+"Async"), members.claim(m.Name+"Called")
		e.Methods = append(e.Methods, m)
	}
}

// ofEntityField returns a field's type, and the expression that declares the field to the SDK.
func (s *csSource) ofEntityField(typ *schema.Type, field *schema.Field) (name, declaration string) {
	d, quoted := field.Descriptor, csQuote(field.Name)
	if d.Cardinality() == protoreflect.Repeated || d.Message() != nil {
		name, codec := s.ofField(d)
		return name, fmt.Sprintf("global::Ambit.Field.OfRecords(%s, %s, %d, %s)", csQuote(typ.Name), quoted, d.Number(), codec)
	}
	name, _ = s.ofSingle(d)
	if field.Precision > 0 {
		// A float might not lead back to the same step.
		name = "double"
	}
	declaration = fmt.Sprintf("global::Ambit.Field.Of%s(%s)", csFieldKinds[name], quoted)
	if d.Enum() != nil {
		declaration = fmt.Sprintf("global::Ambit.Field.OfEnum(%s, %s)", quoted, csEnumCasts(name))
	}
	if d.HasOptionalKeyword() {
		return name + "?", "global::Ambit.Field.Optional(" + declaration + ")"
	}
	return name, declaration
}

// csScope returns the scope of a type's members, in which the given names are taken.
func csScope(taken string) scope {
	members := scope{}
	for name := range strings.FieldsSeq(csObjectMembers + " " + taken) {
		members[name] = true
	}
	return members
}

// claimMember takes a name, with a suffix if it must: a field called name becomes NameField.
func (s scope) claimMember(wanted, suffix string) string {
	if s[wanted] {
		wanted += suffix
	}
	return s.claim(wanted)
}

// csName makes an identifier that starts with a capital, which no keyword does: bag.item_id gives BagItemId.
func csName(name string) string {
	var out strings.Builder
	for _, word := range strings.FieldsFunc(name, isSeparator) {
		out.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	if text := out.String(); text != "" && text[0] >= 'A' {
		return text
	}
	return "X" + out.String()
}

// csQuote makes a string literal of printable ASCII, which is safe in a comment too: C# ends a line at U+0085 and U+2028.
func csQuote(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < ' ' || unit > '~' || strings.ContainsRune(`"\<&`, rune(unit)) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		} else {
			out.WriteRune(rune(unit))
		}
	}
	return `"` + out.String() + `"`
}
