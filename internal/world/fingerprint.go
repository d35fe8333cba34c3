package world

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
)

const fingerprintVersion = 1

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
	// Traits are the properties that may never change.
	Traits map[string]string `json:"traits,omitempty"`

	// location is where a loaded world declares the part.
	location Mistake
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
		whole = whole && p != nil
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
	for _, m := range w.Maps {
		id, key := "map "+m.Name, "maps."+m.Name
		f.Parts[id] = &part{Kind: "map", Name: key, location: w.locationOf(key), Traits: map[string]string{
			"side": decimal(m.Side(0)), "instanced": strconv.FormatBool(m.Instanced),
		}}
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
		"relevancy":          [...]string{"RELEVANCY_SPATIAL", "RELEVANCY_MAP", "RELEVANCY_OWNER"}[t.Relevancy],
		"transient":          strconv.FormatBool(t.Transient),
		"extent":             map[bool]string{false: "none", true: "a box"}[t.HasExtent()],
	}}
	for _, field := range t.Fields {
		d := field.Descriptor
		declared := &part{
			Kind: "field", Name: t.Name + "." + field.Name, Within: []string{id}, location: locationOf(d),
			Traits: map[string]string{
				"name": field.Name, "type": typeName(d),
				"precision": decimal(field.Precision), "wrap": decimal(float64(field.WrapSteps) * field.Precision),
			},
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
				"target": [...]string{"TARGET_SERVER", "TARGET_OWNER", "TARGET_VIEWERS"}[method.Target],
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
		for _, value := range schema.Each(enum.Values()) {
			f.Parts["value "+string(enum.FullName())+" "+string(value.Name())] = &part{
				Kind: "enum value", Name: string(enum.Name()) + "." + string(value.Name()), Within: []string{id}, location: locationOf(value),
				Traits: map[string]string{"number": strconv.Itoa(int(value.Number()))},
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
	for _, d := range schema.Each(message.Fields()) {
		presence := "none"
		if oneof := d.ContainingOneof(); oneof != nil && oneof.IsSynthetic() {
			presence = "optional"
		} else if oneof != nil {
			presence = "oneof " + string(oneof.Name())
		}
		f.Parts[fmt.Sprintf("member %s %d", message.FullName(), d.Number())] = &part{
			Kind: "field", Name: label(d), Within: []string{id}, location: locationOf(d),
			Traits: map[string]string{"name": string(d.Name()), "type": typeName(d), "presence": presence},
		}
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
