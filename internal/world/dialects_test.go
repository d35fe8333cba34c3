package world_test

import (
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const holderOf = `syntax = "proto3"; import "ambit/v1/options.proto"; import "b.proto"; message A { option (ambit.v1.entity) = {}; B b = 1; }`

// shownToAClient writes JSON to the first field, and prints the value by the schema of a welcome.
func shownToAClient(t *testing.T, w *world.World, err error, text string) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	value, err := w.Schema.Types[0].Fields[0].FromJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	return string(must(schema.FromProto(w.Schema.Proto())).Types[0].Fields[0].AppendJSON(nil, value))
}

func TestAStructMayBeInAnotherDialect(t *testing.T) {
	const value = `{"id":0,"kind":"BIG","marks":[1,2]}`
	for _, source := range []string{
		`syntax = "proto2"; message B { enum Kind { BIG = 3; } required int32 id = 1; optional int32 n = 2 [default = 5]; optional Kind kind = 3;
			repeated int32 marks = 4; optional group G = 5 { optional int32 x = 1; } extensions 100 to 200; } extend B { optional int32 more = 100; }`,
		`edition = "2023"; message B { enum Kind { option features.enum_type = CLOSED; BIG = 3; } int32 id = 1; int32 n = 2; Kind kind = 3; repeated int32 marks = 4; }`,
	} {
		w, err := load("a.proto", holderOf, "b.proto", source)
		if got := shownToAClient(t, w, err, value); got != value {
			t.Errorf("%s: got %s", source, got)
		}
	}
}

func TestAFileInALaterEditionMattersOnlyIfTheWorldUsesIt(t *testing.T) {
	const later = "// Billing.\nedition = \"2024\"; export message B {}"
	if _, err := load("b.proto", later, "c.proto", `syntax = "proto3"; import "b.proto"; message C { B b = 1; }`); err != nil {
		t.Errorf("unused: %v", err)
	}
	if _, err := load("a.proto", holderOf, "b.proto", later); err == nil || !strings.Contains(err.Error(), "b.proto:1: the world uses this file") {
		t.Errorf("used: %v", err)
	}
}

func TestAnAnyHoldsTheStandardMessages(t *testing.T) {
	w, err := load("a.proto", `syntax = "proto3"; import "ambit/v1/options.proto"; import "google/protobuf/any.proto";
		message A { option (ambit.v1.entity) = {}; google.protobuf.Any x = 1; }`)
	for _, content := range []string{
		`google.protobuf.Duration","value":"1.500s"`, `google.protobuf.Timestamp","value":"2030-01-01T00:00:00Z"`,
		`google.protobuf.Struct","value":{"a":1}`, `google.protobuf.Int64Value","value":"5"`, `ambit.v1.Ref","id":"","component":"","name":"door"`,
	} {
		value := `{"@type":"type.googleapis.com/` + content + "}"
		if got := shownToAClient(t, w, err, value); got != value {
			t.Errorf("%s is shown as %s", value, got)
		}
	}
}

func TestACellNamesReferencesInListsAndMapsAsItDoesAlone(t *testing.T) {
	fields := must(load("a.proto", `syntax = "proto3"; import "ambit/v1/options.proto";
		message A { option (ambit.v1.entity) = {}; repeated ambit.v1.Ref list = 1; map<string, ambit.v1.Ref> keyed = 2; }`)).Schema.Types[0].Fields
	for i, c := range [][2]string{{`["door",{"name":"gate"}]`, `[{"name":"door"},{"name":"gate"}]`}, {`{"north":"door"}`, `{"north":{"name":"door"}}`}} {
		if value, err := fields[i].FromText(c[0]); err != nil || string(fields[i].AppendJSON(nil, value)) != c[1] {
			t.Errorf("%s gives %s (%v)", c[0], fields[i].AppendJSON(nil, value), err)
		}
	}
	if _, err := fields[0].FromText("[3]"); err == nil || err.Error() != "field list: unexpected token 3" {
		t.Errorf("a number among the names gets %v", err)
	}
}
