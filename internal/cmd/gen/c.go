package gen

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// CFile is the name of the header that holds a world's C code.
const CFile = "ambit.gen.h"

//go:embed c.tmpl
var cText string

var cTemplate = template.Must(template.New("c").Funcs(template.FuncMap{"quote": cString}).Parse(cText))

// cSource is what the template writes. Every name outside a struct starts with the world's prefix, and is in taken.
type cSource struct {
	Guard, Tables string
	Constants     []cConstant
	Enums         []*cEnum
	Structs       []*cStruct
	Layouts       []*cLayout
	Members       []string
	Entities      []cEntity

	prefix string
	taken  scope
	// structs and enums are by full name.
	structs map[string]*cStruct
	enums   map[string]*cEnum
}

type cConstant struct{ Name, Value string }

type cEntity struct {
	Name, Constant, Struct, As, Listener, Dispatch string
	Fields                                         []cField
	Methods                                        []cMethod
	Model, InputLayout, StateLayout                string
}

type cField struct {
	Name, Type string
	// Read turns a value into the type. Has, Write and Clear are empty where they do not apply.
	Get, Read, Has, Write, Clear, Callback string
	// Convert is Read's expression, unless the field has a Layout.
	Convert, Layout string
	// Datum initialises the ambit_datum of a write.
	Datum string
}

type cMethod struct {
	Name, Call, ReadResult, Answer, Callback string
	Args, Result                             *cStruct
}

// C returns a header, for C99 and for C++, with a world's structs and typed access to its entities and calls.
func C(w *world.World) ([]byte, error) {
	s := &cSource{prefix: cPrefix(w.Name), taken: scope{}, structs: map[string]*cStruct{}, enums: map[string]*cEnum{}}
	s.Guard, s.Tables = s.constant("ambit gen h"), s.name("layouts")
	// Types take their names first, so that a new field never renames one.
	for _, typ := range w.Schema.Types {
		s.Entities = append(s.Entities, cEntity{Name: typ.Name, Struct: s.name(typ.Name), Constant: s.constant(typ.Name)})
	}
	for _, m := range w.Maps {
		s.Constants = append(s.Constants, cConstant{s.constant("map " + m.Name), cString(m.Name)})
	}
	for _, kind := range w.TeamKinds {
		s.Constants = append(s.Constants, cConstant{s.constant("team " + kind.Name), cString(kind.Name + "/")})
	}
	s.declareMessages(w.Schema)
	for i, typ := range w.Schema.Types {
		s.describe(&s.Entities[i], typ)
	}
	var out bytes.Buffer
	err := cTemplate.Execute(&out, s)
	return out.Bytes(), err
}

func (s *cSource) describe(e *cEntity, typ *schema.Type) {
	e.As, e.Listener, e.Dispatch = s.name("as "+typ.Name), s.name(typ.Name+" listener"), s.name(typ.Name+" dispatch")
	callbacks := scope{"add": true, "move": true, "remove": true, "draw": true, "undraw": true}
	for _, field := range typ.Fields {
		f := s.field(typ, field)
		f.Callback = callbacks.claim(s.member(field.Name + " changed"))
		e.Fields = append(e.Fields, f)
	}
	for _, method := range typ.Methods {
		e.Methods = append(e.Methods, cMethod{
			Name: method.Name, Call: s.name(typ.Name + " call " + method.Name), Answer: s.name(typ.Name + " answer " + method.Name),
			ReadResult: s.name(typ.Name + " " + method.Name + " result"), Callback: callbacks.claim(s.member("on " + method.Name)),
			Args: s.structOf(method.Descriptor.Input()), Result: s.structOf(method.Descriptor.Output()),
		})
	}
	if field := typ.ModelField(); field != nil {
		e.Model, e.InputLayout = s.name(typ.Name+" model"), s.structOf(field.Input).Layout
		e.StateLayout = s.structOf(field.Descriptor.Message()).Layout
	}
}

func (s *cSource) field(typ *schema.Type, field *schema.Field) cField {
	named := func(verb string) string { return s.name(typ.Name + " " + verb + " " + field.Name) }
	f := cField{Name: field.Name, Type: s.typeOf(field.Descriptor), Get: named(""), Read: named("read")}
	if field.Descriptor.HasPresence() {
		f.Has = named("has")
	}
	if field.Input == nil {
		f.Write, f.Clear = named("write"), named("clear")
	}
	datum := func(as, number, integer, data string) {
		f.Datum = fmt.Sprintf("{AMBIT_AS_%s, %s, %s, %s, NULL, NULL}", as, number, integer, data)
	}
	const noData = "{NULL, 0}"
	switch {
	case field.Form == clientpb.Form_FORM_PROTOBUF:
		f.Type, f.Layout = s.fieldLayout(typ, field)
		f.Datum = fmt.Sprintf("{AMBIT_AS_PROTOBUF, 0, 0, %s, value, %s}", noData, f.Layout)
	case field.IsFloat():
		if field.Precision > 0 {
			// A float could not hold every step.
			f.Type = "double"
		}
		f.Convert = fmt.Sprintf("(%s)ambit_number(field, value)", f.Type)
		datum("NUMBER", "(double)value", "0", noData)
	case field.HasData():
		f.Convert = "value.data"
		datum(map[bool]string{true: "TEXT", false: "BYTES"}[field.Form == clientpb.Form_FORM_STRING], "0", "0", "value")
	case field.Form == clientpb.Form_FORM_BOOL:
		f.Convert = "value.number != 0"
		datum("BOOL", "0", "(int64_t)value", noData)
	default:
		f.Convert = fmt.Sprintf("(%s)value.number", f.Type)
		datum(map[bool]string{true: "UINT", false: "INT"}[field.Form == clientpb.Form_FORM_UNSIGNED], "0", "(int64_t)value", noData)
	}
	return f
}

// snake gives a name as C spells it: Bag.ItemID gives bag_item_id.
func snake(name string) string {
	var words []string
	isUpper := func(c byte) bool { return 'A' <= c && c <= 'Z' }
	for _, word := range strings.FieldsFunc(name, isSeparator) {
		start := 0
		for i := 1; i < len(word); i++ {
			beforeLower := i+1 < len(word) && 'a' <= word[i+1] && word[i+1] <= 'z'
			if isUpper(word[i]) && (!isUpper(word[i-1]) || beforeLower) {
				words, start = append(words, word[start:i]), i
			}
		}
		words = append(words, word[start:])
	}
	return strings.ToLower(strings.Join(words, "_"))
}

// cPrefix keeps a world's names apart from the SDK's own.
func cPrefix(worldName string) string {
	prefix := snake(worldName) + "_"
	if prefix[0] < 'a' || strings.HasPrefix(prefix, "ambit_") || strings.HasPrefix(prefix, "amb_") {
		return "world_" + strings.TrimPrefix(prefix, "_")
	}
	return prefix
}

// cReserved has the keywords of C and C++, and the macros in lower case that common headers and Unreal define.
const cReserved = ` alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char check class co_await co_return
 co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default delete do double
 dynamic_cast else enum errno explicit export extern false far float for friend goto i386 if imaginary inline int interface linux
 long mutable namespace near new noexcept noreturn not not_eq nullptr operator or or_eq pascal private protected public register
 reinterpret_cast requires restrict return short signed sizeof small static static_assert static_cast stderr stdin stdout struct
 switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual
 void volatile while xor xor_eq `

// unreserved also keeps clear of names such as size_t.
func unreserved(name string) string {
	if strings.HasSuffix(name, "_t") || strings.Contains(strings.ReplaceAll(cReserved, "\n", " "), " "+name+" ") {
		return name + "_"
	}
	return name
}

func (s *cSource) name(words string) string {
	return s.taken.claim(unreserved(s.prefix + snake(words)))
}

func (s *cSource) constant(words string) string {
	return s.taken.claim(strings.ToUpper(s.prefix + snake(words)))
}

// member names a member of a struct. In C++ a member must not have the name of a type that its struct uses.
func (s *cSource) member(words string) string {
	name := snake(words)
	if name == "" || name[0] < 'a' {
		name = "x" + name
	}
	if strings.HasPrefix(name, s.prefix) || strings.HasPrefix(name, "ambit_") {
		return name + "_"
	}
	return unreserved(name)
}

// cString quotes text. It escapes ? too, which could start a trigraph.
func cString(text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' || c == '?' {
			fmt.Fprintf(&out, `\%03o`, c)
		} else {
			out.WriteByte(c)
		}
	}
	return `"` + out.String() + `"`
}
