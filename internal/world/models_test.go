package world_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func TestAMistakeInAModelIsNamedAtItsLine(t *testing.T) {
	for _, row := range [][3]string{
		{"string", `input: "Plain"`, "make its type a message"},
		{"repeated Plain", `input: "Plain"`, "a list"},
		{"Plain", `input: "Plan"`, "did you mean Plain?"},
		{"Plain", `input: "A"`, "an entity or a component"},
		{"Plain", `input: "Plain" server_only: true`, "reports to the owner"},
		{"Plain", `input: "Plain" authority: AUTHORITY_CLIENT`, "reports to the owner"},
		{"Plain", `input: "Plain" transactional: true`, "reports to the owner"},
		{"Plain", `input: "Mapped"`, "Mapped.m is a map"},
		{"Maybe", `input: "Plain"`, "Maybe.n is optional"},
		{"Loop", `input: "Plain"`, "Loop holds itself"},
		{"Plain", `input: "Pointing"`, "ambit.v1.Ref"},
	} {
		_, err := load("a.proto", protoStart+fmt.Sprintf(`message A { option (ambit.v1.entity) = {};
			%s f = 1 [(ambit.v1.field) = {%s}]; }
			message Plain { int32 n = 1; } message Mapped { map<int32, bool> m = 1; } message Maybe { optional int32 n = 1; }
			message Loop { repeated Loop next = 1; } message Pointing { ambit.v1.Ref at = 1; }`, row[0], row[1]))
		wantMistakes(t, err, "a.proto:3 "+row[2])
	}
	for body, want := range map[string]string{
		`option (ambit.v1.entity) = {}; P f = 1 [(ambit.v1.field).input = "P"]; P g = 2 [(ambit.v1.field).input = "P"];`: "one model",
		`option (ambit.v1.entity).position_authority = AUTHORITY_CLIENT; P f = 1 [(ambit.v1.field).input = "P"];`:        "the owner moves",
	} {
		_, err := load("a.proto", protoStart+"message P { int32 n = 1; }\nmessage A { "+body+" }")
		wantMistakes(t, err, "a.proto:3 "+want)
	}
}

const everyKind = `message A { option (ambit.v1.entity) = {}; Every f = 1 [(ambit.v1.field).input = "Every"]; }
enum Gait { GAIT_WALK = 0; GAIT_BACK = -1; }
message Pair { float x = 1; bool on_ground = 2; }
message Every {
  string text = 20; double d = 1; int32 i32 = 2; int64 i64 = 3; uint32 u32 = 4; uint64 u64 = 5; sint32 s32 = 6; sint64 s64 = 7;
  fixed32 x32 = 8; fixed64 x64 = 9; sfixed32 sx32 = 10; sfixed64 sx64 = 11; bytes data = 12; Gait gait = 13;
  Pair pair = 14; repeated Pair pairs = 15; repeated double at = 16; repeated sint32 loose = 17 [packed = false];
}`

type pair struct {
	X        float32 `json:"x"`
	OnGround bool    `json:"on_ground"`
}

type every struct {
	Text  string     `json:"text"`
	D     float64    `json:"d"`
	I32   int32      `json:"i32"`
	I64   int64      `json:"i64"`
	U32   uint32     `json:"u32"`
	U64   uint64     `json:"u64"`
	S32   int32      `json:"s32"`
	S64   int64      `json:"s64"`
	X32   uint32     `json:"x32"`
	X64   uint64     `json:"x64"`
	SX32  int32      `json:"sx32"`
	SX64  int64      `json:"sx64"`
	Data  []byte     `json:"data"`
	Gait  int32      `json:"gait"`
	Pair  pair       `json:"pair"`
	Pairs []pair     `json:"pairs"`
	At    [3]float64 `json:"at"`
	Loose []int32    `json:"loose"`
}

func loadModel(t *testing.T, text string) (*world.World, *schema.Field) {
	t.Helper()
	w, err := load("a.proto", protoStart+text)
	if err != nil {
		t.Fatal(err)
	}
	return w, w.Schema.Types[0].ModelField()
}

func TestAModelsCodecGivesTheBytesThatProtobufDoes(t *testing.T) {
	_, field := loadModel(t, everyKind)
	codecs, err := schema.NewCodecs[every, every](field)
	if err != nil {
		t.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 2))
	n := func() int64 { return []int64{0, -1, math.MinInt64, int64(rng.Uint64())}[rng.IntN(4)] }
	for range 300 {
		value := every{
			[]string{"", "Grüße"}[rng.IntN(2)], float64(n()) / 3, int32(n()), n(), uint32(n()), uint64(n()), int32(n()), n(),
			uint32(n()), uint64(n()), int32(n()), n(), [][]byte{nil, {0, 255}}[rng.IntN(2)], -rng.Int32N(2),
			pair{float32(n()), n() < 0}, [][]pair{nil, {{}, {0.1, true}}}[rng.IntN(2)], [3]float64{0, float64(n())}, [][]int32{nil, {0, -7}}[rng.IntN(2)],
		}
		want, err := field.FromGo(value)
		if err != nil {
			t.Fatal(err)
		}
		got, err := codecs.State.Encode(value)
		if err != nil || !bytes.Equal(got, field.Report(want).State) {
			t.Fatalf("%+v gives %x, want %x: %v", value, got, field.Report(want).State, err)
		}
		if back, err := codecs.Input.Decode(got); err != nil || !reflect.DeepEqual(back, value) {
			t.Fatalf("%+v comes back as %+v: %v", value, back, err)
		}
		reported := field.FromReport(schema.Report{State: got, Applied: 7, Overrides: 300})
		if !bytes.Equal(field.AppendJSON(nil, reported), field.AppendJSON(nil, want)) || schema.Overrides(reported) != 300 {
			t.Fatalf("a report of %+v prints as %s", value, field.AppendJSON(nil, reported))
		}
		// Damage gives a value or an error, and never a panic.
		got[rng.IntN(len(got))] = byte(rng.Uint32())
		_, _ = codecs.Input.Decode(got[:rng.IntN(len(got))+1])
	}
}

func TestAGoTypeThatDoesNotFitItsMessageIsToldWhy(t *testing.T) {
	_, field := loadModel(t, everyKind)
	errorOf := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"must be a struct":          errorOf(schema.NewCodec[[3]float64](field.Input)),
		"Speed is no exported":      errorOf(schema.NewCodec[struct{ Speed float64 }](field.Input)),
		"protobuf's float is Go's":  errorOf(schema.NewCodec[struct{ Pair struct{ X float64 } }](field.Input)),
		"make it a slice or an arr": errorOf(schema.NewCodec[struct{ At float64 }](field.Input)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}

func TestAModelsInputMayGrowButNotChange(t *testing.T) {
	const model = `message A { option (ambit.v1.entity) = {}; S f = 1 [(ambit.v1.field).input = "I"]; } message S { int32 n = 1; } message I { %s }`
	old, _ := loadModel(t, fmt.Sprintf(model, "double x = 1;"))
	for members, fits := range map[string]bool{"double x = 1; bool jump = 2;": true, "float x = 1;": false} {
		if w, _ := loadModel(t, fmt.Sprintf(model, members)); (w.Fits(old.Fingerprint()) == nil) != fits {
			t.Errorf("with the input %s, Fits says %v", members, w.Fits(old.Fingerprint()))
		}
	}
}
