package game

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// JSON leaves out a struct's unexported fields and says nothing, so a refund's amount would come back as zero.
// A type that a continuation or a service stores is therefore checked when the world starts.

// selfEncoding holds the interfaces of the types that see to their own fields.
var selfEncoding = []reflect.Type{reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[proto.Message]()}

func requireStorable[T any](l *Logic, what string) {
	l.declarations().Add(what, func(*schema.Schema, *logic.Rules) error {
		return checkStorable(reflect.TypeFor[T](), map[reflect.Type]bool{})
	})
}

func checkStorable(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || slices.ContainsFunc(selfEncoding, reflect.PointerTo(t).Implements) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkStorable(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if err := checkField(t, field, seen); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}

func checkField(of reflect.Type, field reflect.StructField, seen map[reflect.Type]bool) error {
	switch {
	case field.Tag.Get("json") == "-":
		return nil
	case field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct:
		return checkStorable(field.Type, seen)
	default:
		return fmt.Errorf("%v is stored as JSON, which would lose its unexported field %s", of, field.Name)
	}
}
