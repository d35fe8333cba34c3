package world

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	fingerprintVersion = 1
	anyName            = "google.protobuf.Any"
)

// fingerprint is what stored data, running nodes and built clients rely on. Stores hold it as JSON,
// so its ids and traits can never change within a version.
type fingerprint struct {
	Version int `json:"version"`
	// Parts is keyed by an id that outlasts every compatible change, such as "field Sailor 3".
	Parts map[string]*part `json:"parts"`
}

// part is one thing that a world declares.
type part struct {
	Kind string `json:"kind"`
	// Name is for people.
	Name string `json:"name"`
	// Within holds the ids of the enclosing parts. If one of those is gone, this part's loss is not reported as well.
	Within []string `json:"within,omitempty"`
	// Traits are the properties that may never change, but by a rename or a widening.
	Traits map[string]string `json:"traits,omitempty"`
	// Was holds the other names that a type or a field has had.
	Was []string `json:"was,omitempty"`
	// Reserved holds the first and last of each range of tags or numbers that a type, a struct or an enum has given up.
	Reserved [][2]int64 `json:"reserved,omitempty"`

	// Only a store's fingerprint has these: see history.go. Stored is the first name of a type that has been renamed.
	Stored     string `json:"stored,omitempty"`
	Lacked     bool   `json:"lacked,omitempty"`
	Dropped    bool   `json:"dropped,omitempty"`
	Widened    bool   `json:"widened,omitempty"`
	KeyWidened bool   `json:"key_widened,omitempty"`

	// location is where a loaded world declares the part.
	location Mistake
	renames  []rename
	// printed is set for the first name that an enum has for a number.
	printed bool
}

// rename is the option was on a declaration, whose name is one segment of a part's name.
type rename struct {
	declaration protoreflect.Descriptor
	segment     int
	was         []string
}

// traitsThatMayBeAbsent are left out of a part when they have no value, and still may not be added.
var traitsThatMayBeAbsent = []string{"loop"}

func (p *part) noteRename(declaration protoreflect.Descriptor, segment int, was []string) {
	if len(was) > 0 {
		p.renames = append(p.renames, rename{declaration, segment, was})
	}
}

// reserve notes a message's reserved numbers, as tags of the component that a field of the given number holds.
func (p *part) reserve(message protoreflect.MessageDescriptor, holder protoreflect.FieldNumber) {
	for i := range message.ReservedRanges().Len() {
		first, end := int64(message.ReservedRanges().Get(i)[0]), int64(message.ReservedRanges().Get(i)[1])
		p.Reserved = append(p.Reserved, [2]int64{int64(holder)<<32 + first, int64(holder)<<32 + end - 1})
		if p.Kind == "type" && holder == 0 {
			// The field may have held a component.
			p.Reserved = append(p.Reserved, [2]int64{first << 32, end<<32 - 1})
		}
	}
}

// Fingerprint describes all that a replacement for the world must keep. Equal worlds give equal bytes.
func (w *World) Fingerprint() []byte {
	return w.fingerprint().encode()
}

func (f *fingerprint) encode() []byte {
	// Strings and maps of strings always encode, and in order of key.
	data, _ := json.Marshal(f)
	return data
}

func decodeFingerprint(data []byte) (*fingerprint, error) {
	var f fingerprint
	err := json.Unmarshal(data, &f)
	if f.Version > fingerprintVersion {
		return nil, fmt.Errorf("the stored world is described in format %d, and this Ambit reads up to %d; upgrade Ambit", f.Version, fingerprintVersion)
	}
	whole := err == nil && f.Version > 0 && f.Parts["world"] != nil
	for _, p := range f.Parts {
		whole = whole && p != nil && (p.Kind != "field" || len(p.Within) > 0)
	}
	if !whole {
		return nil, errors.New("the stored description of the world is damaged; restore a backup with ambit import into a fresh store")
	}
	return &f, nil
}

func (w *World) fingerprint() *fingerprint {
	f := &fingerprint{Version: fingerprintVersion, Parts: map[string]*part{}}
	f.Parts["world"] = &part{Kind: "world", Name: "the world", Traits: map[string]string{"name": w.Name}, location: w.locationOf("name")}
	for _, t := range w.Schema.Types {
		f.addType(t)
	}
	if f.Parts["struct "+anyName] != nil {
		for _, message := range w.Schema.Catalogue() {
			if !isEntity(message) && !isComponent(message) && !slices.Contains(standardFiles, message.ParentFile().Path()) {
				f.addStruct(message)
			}
		}
	}
	for _, m := range w.Maps {
		id, key := "map "+m.Name, "maps."+m.Name
		f.Parts[id] = &part{Kind: "map", Name: key, location: w.locationOf(key), Traits: map[string]string{
			"side": decimal(m.Side(0)), "instanced": strconv.FormatBool(m.Instanced),
		}}
		if m.Geometry.Loops() {
			f.Parts[id].Traits["loop"] = m.Geometry.String()
		}
		for _, t := range w.Schema.Types {
			if t.HasExtent() && t.Relevancy == schema.Spatial {
				f.Parts["tier "+m.Name+" "+t.Name] = &part{
					Kind: "tier", Name: t.Name + " on " + key, Within: []string{id, "type " + t.Name}, location: locationOf(t.Message),
					Traits: map[string]string{"tier": strconv.Itoa(int(m.Tier(t)))},
				}
			}
		}
	}
	return f
}

func (f *fingerprint) addType(t *schema.Type) {
	id := "type " + t.Name
	f.Parts[id] = &part{Kind: "type", Name: t.Name, location: locationOf(t.Message), Traits: map[string]string{
		"position_precision": decimal(t.Precision),
		"relevancy":          [...]string{"RELEVANCY_SPATIAL", "RELEVANCY_MAP", "RELEVANCY_OWNER", "RELEVANCY_WORLD"}[t.Relevancy],
		"transient":          strconv.FormatBool(t.Transient),
		"extent":             map[bool]string{false: "none", true: "a box"}[t.HasExtent()],
	}}
	f.Parts[id].Was = otherNames(t.Name, t.Was)
	f.Parts[id].noteRename(t.Message, 0, t.Was)
	f.Parts[id].reserve(t.Message, 0)
	for _, d := range schema.Each(t.Message.Fields()) {
		if isComponent(d.Message()) {
			f.Parts[id].reserve(d.Message(), d.Number())
		}
	}
	for _, field := range t.Fields {
		d := field.Descriptor
		declared := &part{
			Kind: "field", Name: t.Name + "." + field.Name, Within: []string{id}, location: locationOf(d),
			Traits: map[string]string{
				"name": field.Name, "type": typeName(d),
				"precision": decimal(field.Precision), "wrap": decimal(float64(field.WrapSteps) * field.Precision),
			},
		}
		declared.Was = otherNames(field.Name, field.Was)
		declared.noteRename(d, 1, wasOf(d))
		if holder := t.Message.Fields().ByName(protoreflect.Name(field.Component)); holder != nil {
			declared.noteRename(holder, 0, wasOf(holder))
		}
		f.Parts[fmt.Sprintf("field %s %d", t.Name, field.Tag)] = declared
		f.addShape(d)
		if field.Input != nil {
			declared.Traits["input"] = string(field.Input.FullName())
			f.addStruct(field.Input)
		}
	}
	for _, method := range t.Methods {
		d := method.Descriptor
		f.Parts["call "+t.Name+" "+method.Name] = &part{
			Kind: "call", Name: t.Name + "." + method.Name, Within: []string{id}, location: locationOf(d),
			Traits: map[string]string{
				"request": string(d.Input().FullName()), "result": string(d.Output().FullName()),
				"target": [...]string{"TARGET_SERVER", "TARGET_OWNER", "TARGET_VIEWERS", "TARGET_TEAM"}[method.Target],
			},
		}
		f.addStruct(d.Input())
		f.addStruct(d.Output())
	}
}

func (f *fingerprint) addShape(d protoreflect.FieldDescriptor) {
	switch {
	case d.IsMap():
		f.addShape(d.MapValue())
	case d.Message() != nil:
		f.addStruct(d.Message())
	case d.Enum() != nil:
		enum := d.Enum()
		id := "enum " + string(enum.FullName())
		f.Parts[id] = &part{Kind: "enum", Name: string(enum.Name()), location: locationOf(enum)}
		for i := range enum.ReservedRanges().Len() {
			f.Parts[id].Reserved = append(f.Parts[id].Reserved, [2]int64{int64(enum.ReservedRanges().Get(i)[0]), int64(enum.ReservedRanges().Get(i)[1])})
		}
		for _, value := range schema.Each(enum.Values()) {
			f.Parts["value "+string(enum.FullName())+" "+string(value.Name())] = &part{
				Kind: "enum value", Name: string(enum.Name()) + "." + string(value.Name()), Within: []string{id}, location: locationOf(value),
				Traits:  map[string]string{"number": strconv.Itoa(int(value.Number()))},
				printed: enum.Values().ByNumber(value.Number()) == value,
			}
		}
	}
}

func (f *fingerprint) addStruct(message protoreflect.MessageDescriptor) {
	id := "struct " + string(message.FullName())
	if f.Parts[id] != nil {
		return
	}
	f.Parts[id] = &part{Kind: "struct", Name: string(message.Name()), location: locationOf(message)}
	f.Parts[id].reserve(message, 0)
	for _, d := range schema.Each(message.Fields()) {
		presence := "none"
		if oneof := d.ContainingOneof(); oneof != nil && oneof.IsSynthetic() {
			presence = "optional"
		} else if oneof != nil {
			presence = "oneof " + string(oneof.Name())
		}
		member := &part{
			Kind: "field", Name: label(d), Within: []string{id}, location: locationOf(d),
			Traits: map[string]string{"name": string(d.Name()), "type": typeName(d), "presence": presence},
			Was:    otherNames(string(d.Name()), wasOf(d)),
		}
		member.noteRename(d, 0, wasOf(d))
		f.Parts[fmt.Sprintf("member %s %d", message.FullName(), d.Number())] = member
		f.addShape(d)
	}
}

func typeName(d protoreflect.FieldDescriptor) string {
	name := d.Kind().String()
	switch {
	case d.IsMap():
		return "map<" + typeName(d.MapKey()) + ", " + typeName(d.MapValue()) + ">"
	case d.Message() != nil:
		name = string(d.Message().FullName())
	case d.Enum() != nil:
		name = "enum " + string(d.Enum().FullName())
	}
	switch {
	case !d.IsList():
		return name
	case d.IsPacked() || d.Message() != nil || d.Kind() == protoreflect.StringKind || d.Kind() == protoreflect.BytesKind:
		return "repeated " + name
	default:
		return "unpacked repeated " + name
	}
}

func decimal(x float64) string {
	if x == 0 {
		return "none"
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

func (w *World) locationOf(key string) Mistake {
	return Mistake{File: settingsFile, Line: max(w.lines[key], 1)}
}
