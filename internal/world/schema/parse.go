package schema

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

const jsonSpace = " \t\r\n"

// FromWrite converts what a client sent for the field.
func (f *Field) FromWrite(write *clientpb.Write) (Value, error) {
	switch value := write.GetValue().(type) {
	case *clientpb.Write_Number:
		return f.FromNumber(value.Number)
	case *clientpb.Write_Json:
		return f.FromJSON(value.Json)
	default:
		return Value{}, f.errorIn(errors.New("the write has no value; send a number or JSON, or null for the default"))
	}
}

// FromJSON converts a value in protobuf's JSON mapping. Null gives the field's default.
func (f *Field) FromJSON(text string) (Value, error) {
	text = strings.Trim(text, jsonSpace)
	if err := checkJSON(text); err != nil {
		return Value{}, f.errorIn(err)
	}
	switch {
	case text == "null":
		return f.Default, nil
	case f.Form == clientpb.Form_FORM_PROTOBUF:
		return f.fromNested(text)
	case text[0] == '"':
		content, err := unquote(text)
		if err != nil {
			return Value{}, f.errorIn(err)
		}
		return f.fromString(content)
	case f.Form == clientpb.Form_FORM_BOOL && (text == "true" || text == "false"):
		return boolValue(text == "true"), nil
	case f.HasData() || f.Form == clientpb.Form_FORM_BOOL:
		return Value{}, f.mismatch(excerpt(text))
	default:
		return f.fromDecimal(text)
	}
}

// FromText converts a cell of a table, or a default_value. An empty one gives the field's default.
func (f *Field) FromText(cell string) (Value, error) {
	if f.Form != clientpb.Form_FORM_STRING {
		cell = strings.TrimSpace(cell)
	}
	switch {
	case cell == "":
		return f.Default, nil
	case !utf8.ValidString(cell):
		return Value{}, f.errorIn(errNotUTF8)
	case f.Form == clientpb.Form_FORM_PROTOBUF:
		return f.FromJSON(f.cellAsJSON(cell))
	case f.Form == clientpb.Form_FORM_BOOL:
		switch strings.ToLower(cell) {
		case "true", "yes", "1", "1.0":
			return boolValue(true), nil
		case "false", "no", "0", "0.0":
			return boolValue(false), nil
		}
		return Value{}, f.mismatch(spelling.Quote(cell))
	case f.Descriptor.Enum() != nil:
		return f.fromEnumCell(cell)
	default:
		return f.fromString(cell)
	}
}

// cellAsJSON lets a reference be a bare name, and a time or a duration go without quotes.
func (f *Field) cellAsJSON(cell string) string {
	message := f.Descriptor.Message()
	switch {
	case f.Descriptor.IsList() && IsRef(message):
		return listedNamesAsRefs(cell)
	case f.Descriptor.IsMap() && IsRef(f.Descriptor.MapValue().Message()):
		return mappedNamesAsRefs(cell)
	case f.Descriptor.Cardinality() == protoreflect.Repeated || cell[0] == '{' || cell == "null":
		return cell
	case IsRef(message):
		return `{"name":` + string(appendString(nil, cell)) + "}"
	case hasOwnJSON(message) && !json.Valid([]byte(cell)):
		return string(appendString(nil, cell))
	default:
		return cell
	}
}

// listedNamesAsRefs and mappedNamesAsRefs leave a cell of another shape for the parser to refuse.
func listedNamesAsRefs(cell string) string {
	var refs []json.RawMessage
	if json.Unmarshal([]byte(cell), &refs) != nil || refs == nil {
		return cell
	}
	for i, ref := range refs {
		refs[i] = nameAsRef(ref)
	}
	text, _ := json.Marshal(refs)
	return string(text)
}

func mappedNamesAsRefs(cell string) string {
	var refs map[string]json.RawMessage
	if json.Unmarshal([]byte(cell), &refs) != nil || refs == nil {
		return cell
	}
	for key, ref := range refs {
		refs[key] = nameAsRef(ref)
	}
	text, _ := json.Marshal(refs)
	return string(text)
}

func nameAsRef(ref json.RawMessage) json.RawMessage {
	if ref[0] != '"' {
		return ref
	}
	return json.RawMessage(`{"name":` + string(ref) + "}")
}

// fromEnumCell reads what a person wrote, so it forgives the case of a name, and refuses a number that the enum lacks.
func (f *Field) fromEnumCell(cell string) (Value, error) {
	values := f.Descriptor.Enum().Values()
	for _, name := range []string{cell, strings.ToUpper(cell)} {
		if value := values.ByName(protoreflect.Name(name)); value != nil {
			return Value{N: int64(value.Number())}, nil
		}
	}
	if v, err := f.fromDecimal(cell); err == nil && values.ByNumber(protoreflect.EnumNumber(v.N)) != nil {
		return v, nil
	}
	return Value{}, f.unknownEnum(cell)
}

func (f *Field) unknownEnum(name string) error {
	names := ShortNames(f.Descriptor.Enum().Values())
	return fmt.Errorf("%w; %s", f.mismatch(spelling.Quote(name)), spelling.Hint(name, names))
}

// fromString converts the content of a JSON string for a scalar field.
func (f *Field) fromString(content string) (Value, error) {
	switch {
	case f.Form == clientpb.Form_FORM_STRING:
		// A copy, so that a stored value does not keep a whole command or file alive.
		return Value{Data: strings.Clone(content)}, nil
	case f.Form == clientpb.Form_FORM_BYTES:
		encoding := base64.RawStdEncoding
		if strings.ContainsAny(content, "-_") {
			encoding = base64.RawURLEncoding
		}
		data, err := encoding.DecodeString(strings.TrimRight(content, "="))
		if err != nil {
			return Value{}, f.mismatch(spelling.Quote(content))
		}
		return Value{Data: string(data)}, nil
	case f.Form == clientpb.Form_FORM_BOOL:
		return Value{}, f.mismatch(spelling.Quote(content))
	case f.Descriptor.Enum() != nil:
		if value := f.Descriptor.Enum().Values().ByName(protoreflect.Name(content)); value != nil {
			return Value{N: int64(value.Number())}, nil
		}
		return Value{}, f.unknownEnum(content)
	default:
		return f.fromDecimal(content)
	}
}

// fromNested converts a struct, list or map. Its Value is the encoding of the parent message with just this field set.
// The text is pasted into a JSON object, so it must have passed checkJSON, or it could set other fields too.
func (f *Field) fromNested(text string) (Value, error) {
	d := f.Descriptor
	plainObject := d.IsMap() || !d.IsList() && !hasOwnJSON(d.Message())
	if d.IsList() && text[0] != '[' || plainObject && text[0] != '{' {
		return Value{}, f.mismatch(excerpt(text))
	}
	parsed, err := f.parse(f.pastOrNone().History, d.ContainingMessage(), `{"`+string(d.Name())+`":`+text+"}")
	if err != nil {
		return Value{}, f.errorIn(err)
	}
	parent := parsed.New()
	if parsed.Has(d) {
		if err := (&canonicaliser{valueRules: f.valueRules}).field(parent, d, parsed.Get(d)); err != nil {
			return Value{}, f.errorIn(err)
		}
	}
	data, err := deterministic.Marshal(parent.Interface())
	if err != nil {
		return Value{}, f.errorIn(err)
	}
	return Value{Data: string(data)}, nil
}

// Args checks a call's arguments and returns them as canonical JSON. Empty text stands for {}.
func (m *Method) Args(text string) (string, error) {
	return m.canonicalJSON("arguments", m.Descriptor.Input(), text)
}

// Result checks a call's result and returns it as canonical JSON. Empty text stands for {}.
func (m *Method) Result(text string) (string, error) {
	return m.canonicalJSON("result", m.Descriptor.Output(), text)
}

func (m *Method) canonicalJSON(what string, descriptor protoreflect.MessageDescriptor, text string) (string, error) {
	message := dynamicpb.NewMessage(descriptor)
	text = strings.Trim(text, jsonSpace)
	if text != "" && text != "null" {
		parsed, err := m.parse(m.history.Load(), descriptor, text)
		if err == nil {
			err = (&canonicaliser{valueRules: m.valueRules}).message(message, parsed)
		}
		if err != nil {
			return "", fmt.Errorf("the %s of %s must be the JSON of %s: %w", what, m.Name, descriptor.Name(), err)
		}
	}
	return string((&printer{known: m.known}).message(nil, message)), nil
}

var (
	// protojson's prefix varies on purpose, and its positions are not those of the caller's text.
	protojsonNoise  = regexp.MustCompile(`^proto:[\s\x{a0}]*|[\s\x{a0}]?\(line \d+:\d+\)(?:: )?`)
	protojsonMember = regexp.MustCompile(`^unknown field "(\w+)"$`)
)

func (r valueRules) parse(h *History, descriptor protoreflect.MessageDescriptor, text string) (protoreflect.Message, error) {
	message := dynamicpb.NewMessage(descriptor)
	options := protojson.UnmarshalOptions{Resolver: resolver{known: r.known}, RecursionLimit: maxRecursion}
	err := options.Unmarshal([]byte(text), message)
	if err == nil {
		return message, nil
	}
	if rewritten, changed := r.withPresentNames(h, descriptor, text); changed {
		return r.parse(nil, descriptor, rewritten)
	}
	cause := strings.TrimPrefix(protojsonNoise.ReplaceAllString(clip(err.Error(), 200), ""), "syntax error")
	if strings.Contains(cause, "recursion depth") {
		return nil, r.tooDeep()
	}
	if member := protojsonMember.FindStringSubmatch(cause); member != nil {
		if nearest, found := spelling.Nearest(member[1], memberNames(descriptor)); found && nearest != member[1] {
			cause += "; did you mean " + nearest + "?"
		}
	}
	return nil, errors.New(cause)
}

func memberNames(root protoreflect.MessageDescriptor) (names []string) {
	for _, message := range Reachable(root) {
		names = append(names, ShortNames(message.Fields())...)
	}
	return names
}

func checkJSON(text string) error {
	if !utf8.ValidString(text) {
		return errNotUTF8
	}
	if !json.Valid([]byte(text)) {
		return fmt.Errorf("%s is not valid JSON", spelling.Quote(text))
	}
	return nil
}

// unquote reads a valid JSON string. Unlike encoding/json, it refuses half of a surrogate pair.
func unquote(text string) (string, error) {
	if !strings.Contains(text, `\`) {
		return text[1 : len(text)-1], nil
	}
	var content wrapperspb.StringValue
	if protojson.Unmarshal([]byte(text), &content) != nil {
		return "", errNotUTF8
	}
	return content.Value, nil
}

// excerpt returns the start of some valid JSON, on one line.
func excerpt(text string) string {
	if strings.ContainsAny(text, "\r\n") {
		return strconv.Quote(clip(text, 40))
	}
	return clip(text, 40)
}

func clip(text string, length int) string {
	if len(text) <= length {
		return text
	}
	return strings.ToValidUTF8(text[:length], "") + "..."
}

func boolValue(b bool) Value {
	if b {
		return Value{N: 1}
	}
	return Value{}
}
