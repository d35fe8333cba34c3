package schema_test

import (
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// oddities has the protobuf shapes that the usual test world lacks.
const oddities = `syntax = "proto3";
package odd;
import "ambit/v1/options.proto";
import "google/protobuf/any.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Odd {
  option (ambit.v1.entity) = {};
  Tree tree = 1;
  Choice choice = 2;
  google.protobuf.Timestamp when = 3;
  google.protobuf.Int32Value maybe = 4;
  google.protobuf.Struct loose = 5;
  google.protobuf.Any anything = 6;
  map<sint64, Point> points = 7;
  map<bool, string> sides = 8;
  repeated ambit.v1.Ref friends = 9;
  uint32 small = 10;
  repeated int32 loose_list = 11 [packed = false];
  Point home = 12 [(ambit.v1.field).default_value = '{"x": 2}'];
  Page page = 13;
}
message Keyed {
  option (ambit.v1.entity) = {};
  map<int32, int32> int32s = 1;
  map<sint64, int32> sint64s = 2;
  map<sfixed32, int32> sfixed32s = 3;
  map<sfixed64, int32> sfixed64s = 4;
  map<uint64, int32> uint64s = 5;
  map<fixed32, int32> fixed32s = 6;
  map<string, int32> strings = 700;
  repeated double doubles = 8;
  repeated float floats = 9 [packed = false];
}
message Page { google.protobuf.Value body = 1; }
message Tree { Tree left = 1; int32 leaf = 2; }
message Point { float x = 1; double y = 2; }
message Choice {
  oneof pick { int32 count = 1; Point at = 2; }
  optional string note = 3;
}
`

var loadOdd = sync.OnceValues(func() (*world.World, error) {
	return testworld.With(func(files fstest.MapFS) {
		files["odd.proto"] = &fstest.MapFile{Data: []byte(oddities)}
		// The most that a world may allow, which is what a client takes.
		files["world.yaml"].Data = append(files["world.yaml"].Data, "limits: {nesting_depth: 64}\n"...)
	})
})

func served(t testing.TB) *schema.Schema {
	t.Helper()
	w, err := loadOdd()
	if err != nil {
		t.Fatal(err)
	}
	return w.Schema
}

// onBothSides runs a test on the server's schema, and on what a client makes of it.
func onBothSides(t *testing.T, test func(*testing.T, *schema.Schema)) {
	t.Run("server", func(t *testing.T) { test(t, served(t)) })
	t.Run("client", func(t *testing.T) { test(t, must(schema.FromProto(served(t).Proto()))) })
}

// field finds a field by a path such as Sailor.kit.coins.
func field(s *schema.Schema, path string) *schema.Field {
	typeName, name, _ := strings.Cut(path, ".")
	return must(must(s.Type(typeName)).Field(name))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func printed(f *schema.Field, v schema.Value) string {
	return string(f.AppendJSON(nil, v))
}

func wantError(t *testing.T, what any, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("%v: got error %v, want one with %q", what, err, part)
	}
}
