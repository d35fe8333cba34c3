package world_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/world"
)

// version loads a world whose only type, unless the text declares one, is A with the given members.
func version(text string) (*world.World, error) {
	if !strings.Contains(text, "ambit.v1.entity") {
		members, rest, _ := strings.Cut(text, "|")
		text = "message A { option (ambit.v1.entity) = {}; " + members + " }" + rest
	}
	text = strings.ReplaceAll(text, "[was", "[(ambit.v1.field).was")
	return load("a.proto", `syntax = "proto3"; import "ambit/v1/options.proto"; import "google/protobuf/any.proto"; `+text)
}

// storeThrough starts each version in turn on one store, and returns the last with its verdict.
func storeThrough(t *testing.T, versions ...string) (*world.World, error) {
	t.Helper()
	var stored []byte
	for _, text := range versions[:len(versions)-1] {
		stored = must(must(version(text)).Joins(stored))
	}
	last := must(version(versions[len(versions)-1]))
	merged, err := last.Joins(stored)
	if err != nil {
		return last, err
	}
	if again := must(last.Joins(merged)); string(again) != string(merged) {
		t.Errorf("%q: a restart changes the store from %s to %s", versions, merged, again)
	}
	return last, last.Adopt(merged)
}

func wantVerdict(t *testing.T, of any, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%q: want %q, got %v", of, want, err)
	}
}

func TestACheckAndAStartingNodeGiveTheSameVerdict(t *testing.T) {
	const (
		gold, coins = "int32 gold = 1;", `int32 coins = 1 [was = "gold"];`
		b           = `message B { option (ambit.v1.entity).was = "A"; int32 gold = 1; }`
		bag         = "| message Bag { option (ambit.v1.component) = {}; "
	)
	for _, c := range [][3]string{
		{gold, coins, ""},
		{coins, gold, ""},
		{coins, "int32 coins = 1;", ""},
		{gold, "int32 coins = 1;", `was = "gold"`},
		{gold, `int32 coins = 1 [was = "glod"];`, `"glod", which names nothing stored in its place; did you mean gold?`},
		{gold, `int32 gold = 1 [was = "silver"];`, "names nothing stored"},
		{gold, gold + `int32 gems = 2 [was = "jewels"];`, "names nothing stored"},
		{gold, `int32 coins = 2 [was = "gold"];`, "A.gold has a new number"},
		{gold, `int32 cash = 1 [(ambit.v1.field) = {was: ["gold", "coins"]}];`, ""},
		{gold, b, ""},
		{b, gold, ""},
		{gold, strings.Replace(b, `"A"`, `"Z"`, 1), "names nothing stored"},
		{b, "| message B { option (ambit.v1.entity) = {}; } message A { option (ambit.v1.entity) = {}; }"[1:], "names of their own"},
		{gold, "", ""},
		{gold, "int32 gems = 2;", "reserved 1;"},
		{gold, "reserved 1; int32 gems = 2;", ""},
		{"reserved 1;", gold, "was reserved"},
		{gold, "int64 gold = 1;", ""},
		{"int64 gold = 1;", gold, "cannot hold every stored value"},
		{gold, "uint64 gold = 1;", "the type of A.gold"},
		{gold, "double gold = 1;", "the type of A.gold"},
		{"map<uint32, float> m = 1;", "map<uint64, double> m = 1;", ""},
		{"float m = 1;", "repeated double m = 1;", "the type of A.m"},
		{"Bag bag = 1;" + bag + gold + "}", `Bag sack = 1 [was = "bag"];` + bag + coins + "int32 gems = 2; }", ""},
		{"Bag bag = 1;" + bag + gold + "}", "reserved 1; int32 gems = 2;", ""},
		{"Bag bag = 1;" + bag + gold + "}", "Bag bag = 1;" + bag + "reserved 1; int32 gems = 2; }", ""},
		{"repeated T t = 1; | enum T { NONE = 0; RED = 1; }", "repeated T t = 1; | enum T { option allow_alias = true; NONE = 0; CRIMSON = 1; RED = 1; }", "put T.RED first"},
		{"repeated T t = 1; | enum T { NONE = 0; RED = 1; }", "repeated T t = 1; | enum T { option allow_alias = true; NONE = 0; RED = 1; CRIMSON = 1; }", ""},
		{"google.protobuf.Any x = 1; | message S { int32 n = 1; }", "google.protobuf.Any x = 1; | message S { string n = 1; }", "the type of S.n"},
		{`S s = 1 [(ambit.v1.field).input = "S"]; | message S { float x = 1; }`, `S s = 1 [(ambit.v1.field).input = "S"]; | message S { double x = 1; }`, "model's input"},
	} {
		wantVerdict(t, c, must(version(c[1])).Fits(must(version(c[0])).Fingerprint()), c[2])
		_, err := storeThrough(t, c[0], c[1])
		wantVerdict(t, c, err, c[2])
	}
}

func TestAStoreRemembersWhatEarlierVersionsMeant(t *testing.T) {
	for want, chains := range map[string][][]string{
		"": {
			{`int32 coins = 1 [was = "gold"];`},
			{"int32 a = 1;", `int32 b = 1 [was = "a"];`, `int32 c = 1 [was = "b"];`, "int32 c = 1;", "int32 a = 1;"},
			{"S s = 1; | message S { int32 n = 1; }", "reserved 1;", "reserved 1; S t = 2; | message S { string n = 1; }"},
		},
		"dropped for good":    {{"int32 a = 1;", "reserved 1;", "", "int32 b = 1;"}},
		"the number that was": {{"int32 a = 1;", "", "int32 b = 1;"}},
	} {
		for _, chain := range chains {
			_, err := storeThrough(t, chain...)
			wantVerdict(t, chain, err, want)
		}
	}
}

func TestAFormerNameCanMeanOnlyOneThing(t *testing.T) {
	for text, want := range map[string]string{
		`int32 a = 1; int32 b = 2 [was = "a"];`:             "also names A.a",
		`int32 a = 1 [was = "c"]; int32 b = 2 [was = "c"];`: "also names A.a",
		`int32 a = 1 [was = "a"];`:                          "its own name",
		`int32 a = 1 [was = "bag.a"];`:                      "not a name",
		`message A { option (ambit.v1.entity) = {}; } message B { option (ambit.v1.entity).was = "A"; }`: "also names A",
	} {
		_, err := version(text)
		wantVerdict(t, text, err, want)
	}
}

func TestAConvertedValueIsTheOneThatItsJSONWouldGive(t *testing.T) {
	const narrow = `float x = 1; repeated float list = 2; map<int32, float> m = 3; repeated S s = 4; google.protobuf.Any any = 5; S one = 6;
		repeated float loose = 7 [packed = false]; | message S { float f = 1; optional float zero = 2; S inner = 3; uint32 u = 4; T t = 5; } message T { int32 gone = 1; }`
	wide := strings.NewReplacer("float", "double", "int32 gone = 1", "reserved 1", "int32", "int64").Replace(narrow)
	older := must(version(narrow))
	newer, err := storeThrough(t, narrow, wide)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		// The mask keeps the number finite.
		x := strconv.FormatFloat(float64(math.Float32frombits(random.Uint32()&^(1<<23))), 'g', -1, 32)
		s := strings.ReplaceAll(`"f":X,"zero":0,"inner":{"f":X},"u":4294967295`, "X", x)
		for i, text := range []string{x, "[0," + x + "]", `{"-1":0,"2":` + x + "}", "[{},{" + s + "}]", `{"@type":"x/S",` + s + "}", `{"t":{"gone":1}}`, "[" + x + ",0]"} {
			was, is := older.Schema.Types[0].Fields[i], newer.Schema.Types[0].Fields[i]
			stored := must(was.FromJSON(text))
			widened, _ := is.Convert(stored, was.Changes())
			if widened != must(is.FromJSON(text)) {
				t.Fatalf("%s widens to %s", text, is.AppendJSON(nil, widened))
			}
			if back, overflows := was.Convert(widened, is.Changes()); overflows || back != stored && was.Name != "one" {
				t.Fatalf("%s narrows back to %s", text, was.AppendJSON(nil, back))
			}
		}
	}
}
