package schema_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

// spellings gives a field, how a value prints, and other ways to write the same value.
var spellings = [][]string{
	{"Odd.page", `{"body":null}`, `{}`},
	{"Odd.page", `{"body":[null]}`},
	{"Barrel.stock", `12`, `12.0`, `1.2e1`, `"12"`, " 12\n"},
	{"Barrel.stock", `0`, `-0`, `0e99999999`, `null`},
	{"Barrel.stock", `-2147483648`},
	{"Sailor.stamina", `50`, `null`},
	{"Sailor.kit.coins", `"9007199254740993"`, `9007199254740993`, `9007199254740993.0`},
	{"Barrel.serial", `"18446744073709551615"`, `18446744073709551615`},
	{"Barrel.tilt", `0.1`, `0.100000001`, `"0.1"`},
	{"Barrel.tilt", `3.4028235e+38`},
	{"Barrel.litres", `0`, `-0.0`},
	{"Barrel.litres", `1e+21`},
	{"Sailor.yaw", `358.59375`, `-1.4`, `718.6`},
	{"Sailor.yaw", `0`, `360`, `359.9`},
	{"Dinghy.sail", `0.57`, `0.5712`},
	{"Barrel.sealed", `true`},
	{"Barrel.mark", `"é<\"\n\u0001😀"`, `"\u00e9<\"\u000a\u0001\ud83d\ude00"`},
	{"Barrel.mark", `"\u000d\u0008` + "\u2028" + `"`, `"\r\b\u2028"`},
	{"Barrel.contents", `"+/8="`, `"-_8"`},
	{"Sailor.crew", `"CREW_BLUE"`, `2`},
	{"Sailor.crew", `77`},
	{"Sailor.flag", `{"emblem":0,"border":{"width":0,"dashed":false}}`, `{}`, `{"border":{}}`, `null`},
	{"Sailor.flag", `{"emblem":3,"border":{"width":0,"dashed":false}}`, `{"border":null,"emblem":"3"}`},
	{"Sailor.following", `null`, `{}`, `{"id":""}`},
	{"Sailor.following", `{"id":"00000000000000ab","component":"kit"}`, `{"component":"kit","id":"00000000000000AB"}`},
	{"Sailor.following", `{"name":"rum"}`},
	{"Sailor.kit.tools", `["a","","a"]`},
	{"Sailor.kit.rations", `{"a":0,"b":2}`, `{"b":2,"a":0}`},
	{"Barrel.stamps", `[{"emblem":0,"border":{"width":0,"dashed":false}}]`, `[{}]`, `[{"border":{}}]`},
	{"Odd.tree", `{"left":null,"leaf":0}`, `{}`},
	{"Odd.tree", `{"left":{"left":null,"leaf":0},"leaf":0}`, `{"left":{}}`},
	{"Odd.choice", `{"count":0}`},
	{"Odd.choice", `{"at":{"x":0,"y":0},"note":""}`, `{"note":"","at":{"x":-0.0}}`},
	{"Odd.when", `"1970-01-01T00:00:00Z"`, `"1970-01-01T01:00:00+01:00"`},
	{"Odd.maybe", `0`},
	{"Odd.maybe", `null`},
	{"Odd.loose", `{"a":[1,null],"b":{}}`, `{"b":{}, "a":[1.0,null]}`},
	{"Odd.anything", `{"@type":"x/odd.Point","x":0,"y":1}`, `{"y":1,"x":-0.0,"@type":"x/odd.Point"}`},
	{"Odd.points", `{"-5":{"x":0,"y":0},"2":{"x":1.1,"y":0},"10":{"x":0,"y":0}}`, `{"10":{},"2":{"x":1.1},"-5":{}}`},
	{"Odd.friends", `[{},{"name":"a"}]`},
	{"Odd.loose_list", `[1,2]`},
	{"Odd.home", `{"x":2,"y":0}`, `null`},
}

func TestEverySpellingOfAValueIsEqualAndPrintsAlike(t *testing.T) {
	onBothSides(t, func(t *testing.T, s *schema.Schema) {
		for _, row := range spellings {
			f := field(s, row[0])
			want := must(field(served(t), row[0]).FromJSON(row[1]))
			for _, text := range row[1:] {
				if got, err := f.FromJSON(text); err != nil || got != want || printed(f, got) != row[1] {
					t.Errorf("%s = %s: got %s (%v), want %s", row[0], text, printed(f, got), err, row[1])
				}
			}
		}
	})
}

func TestEmptyStructsListsAndMapsHoldNoData(t *testing.T) {
	for path, text := range map[string]string{"Sailor.flag": `{"border":{}}`, "Sailor.kit.tools": `[]`, "Sailor.kit.rations": `{}`} {
		if got := must(field(served(t), path).FromJSON(text)); got != (schema.Value{}) {
			t.Errorf("%s = %s holds %q", path, text, got.Data)
		}
	}
}

func nested(depth int) string {
	return strings.Repeat(`{"left":`, depth-1) + `{"leaf":1}` + strings.Repeat("}", depth-1)
}

func TestABadValueIsRefusedWithItsCause(t *testing.T) {
	onBothSides(t, func(t *testing.T, s *schema.Schema) {
		for _, row := range [][3]string{
			{"Barrel.stock", `1.5`, "whole number"},
			{"Barrel.stock", `1e-999999999`, "whole number"},
			{"Barrel.stock", `1e999999999`, "out of range"},
			{"Barrel.stock", `2147483648`, "out of range"},
			{"Barrel.stock", `"0x10"`, "whole number"},
			{"Barrel.stock", `true`, "whole number"},
			{"Barrel.stock", ``, "not valid JSON"},
			{"Odd.small", `-1`, "out of range"},
			{"Barrel.serial", `18446744073709551616`, "out of range"},
			{"Barrel.tilt", `1e39`, "out of range"},
			{"Barrel.litres", `"NaN"`, "NaN"},
			{"Barrel.litres", `"-Infinity"`, "infinities"},
			{"Sailor.yaw", `1e300`, "out of range"},
			{"Barrel.sealed", `1`, "true or false"},
			{"Barrel.mark", `7`, "a string"},
			{"Barrel.mark", "\"\xff\"", "UTF-8"},
			{"Barrel.mark", `"\ud800"`, "UTF-8"},
			{"Sailor.kit.tools", "[\"\xff\"]", "UTF-8"},
			{"Sailor.kit.tools", `["\ud800\u0041"]`, "invalid escape"},
			{"Sailor.kit.rations", `{"\ud800\u0041":1}`, "invalid escape"},
			{"Barrel.contents", `"!"`, "base64"},
			{"Sailor.crew", `"CREW_BLEU"`, "did you mean CREW_BLUE?"},
			{"Sailor.flag", `{"border":{"widht":1}}`, "did you mean width?"},
			{"Sailor.flag", `{},"nickname":"x"`, "not valid JSON"},
			{"Sailor.kit.tools", `"a"`, "array"},
			{"Sailor.following", `{"id":"12"}`, "16 hexadecimal"},
			{"Sailor.following", `{"component":"kit"}`, "no entity"},
			{"Odd.friends", `[{"id":"0000000000000001","name":"a"}]`, "both"},
			{"Odd.points", `{"1":{"y":"NaN"}}`, "NaN"},
			{"Odd.anything", `{"@type":"x/odd.Point","x":"Infinity"}`, "infinities"},
			{"Odd.anything", `{"@type":"x/odd.Nothing"}`, "odd.Nothing"},
			{"Odd.tree", nested(schema.MaxDepth + 1), "nest more than 64"},
			{"Odd.tree", nested(5000), "nest more than 64"},
		} {
			_, err := field(s, row[0]).FromJSON(row[1])
			wantError(t, row[0], err, row[2])
		}
		if _, err := field(s, "Odd.tree").FromJSON(nested(schema.MaxDepth)); err != nil {
			t.Errorf("the deepest value allowed: %v", err)
		}
	})
}

func TestNumbersMustFitTheirField(t *testing.T) {
	s := served(t)
	for _, row := range []struct {
		path string
		x    float64
	}{
		{"Barrel.stock", 0.5}, {"Barrel.stock", 1 << 31}, {"Barrel.stock", -(1 << 31) - 1}, {"Odd.small", 1 << 32},
		{"Sailor.kit.coins", 1 << 63}, {"Barrel.serial", 1 << 64}, {"Barrel.serial", -1}, {"Barrel.tilt", 4e38},
		{"Barrel.litres", math.NaN()}, {"Sailor.yaw", math.Inf(1)}, {"Barrel.sealed", 1}, {"Barrel.mark", 1}, {"Barrel.notches", 1},
	} {
		f := field(s, row.path)
		_, err := f.FromWrite(&clientpb.Write{Value: &clientpb.Write_Number{Number: row.x}})
		wantError(t, row, err, "field "+f.Name)
	}
	for path, x := range map[string]float64{"Barrel.serial": 1 << 63, "Sailor.kit.coins": -(1 << 63), "Barrel.tilt": 0.5, "Dinghy.load": -1.5, "Barrel.litres": 0.1} {
		if f := field(s, path); f.Float(must(f.FromNumber(x))) != x {
			t.Errorf("%s does not keep %v", path, x)
		}
	}
}

func TestTheWayOfAMoveAllocatesNothing(t *testing.T) {
	s := served(t)
	allocations := testing.AllocsPerRun(100, func() {
		sailor := must(s.Type("Sailor"))
		must(sailor.Method("Trade"))
		must(must(sailor.Field("yaw")).FromNumber(123.4))
		must(must(sailor.Field("signal")).FromNumber(-70000))
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAWrongNameGetsTheNearestRightOne(t *testing.T) {
	s := served(t)
	sailor := must(s.Type("Sailor"))
	_, err := s.Type("sailer")
	wantError(t, "type", err, "did you mean Sailor?")
	_, err = sailor.Field("coins")
	wantError(t, "field", err, "did you mean kit.coins?")
	_, err = sailor.Field("kit")
	wantError(t, "component", err, "is a component")
	_, err = sailor.Method("trade")
	wantError(t, "method", err, "did you mean Trade?")
	_, err = schema.ParseLevel("forground")
	wantError(t, "level", err, "did you mean foreground?")
	if _, err = s.Type(strings.Repeat("x", 1<<20)); len(err.Error()) > 300 {
		t.Errorf("a long name gives an error of %d bytes", len(err.Error()))
	}
}

func TestCellsAreReadAsPeopleWriteThem(t *testing.T) {
	s := served(t)
	for _, row := range [][3]string{
		{"Barrel.sealed", "TRUE", `true`}, {"Barrel.stock", " 1.5E+2 ", `150`}, {"Sailor.stamina", "", `50`},
		{"Barrel.mark", "null", `"null"`}, {"Sailor.crew", "crew_red", `"CREW_RED"`}, {"Sailor.crew", "2.0", `"CREW_BLUE"`},
		{"Sailor.following", "rum", `{"name":"rum"}`}, {"Barrel.notches", "[1, -2]", `[1,-2]`},
		{"Odd.when", "2020-02-03T04:05:06Z", `"2020-02-03T04:05:06Z"`},
	} {
		f := field(s, row[0])
		if got, err := f.FromText(row[1]); err != nil || printed(f, got) != row[2] {
			t.Errorf("%v: got %s (%v)", row, printed(f, got), err)
		}
	}
	_, err := field(s, "Sailor.crew").FromText("7")
	wantError(t, "a number that the enum lacks", err, "CREW_RED")
}

func TestGoValuesConvertWithoutLoss(t *testing.T) {
	s := served(t)
	for _, row := range []struct {
		path  string
		value any
		want  string
	}{
		{"Sailor.kit.coins", int64(1<<53 + 1), `"9007199254740993"`},
		{"Barrel.serial", uint64(math.MaxUint64), `"18446744073709551615"`},
		{"Barrel.tilt", float32(0.1), `0.1`},
		{"Sailor.stamina", nil, `50`},
		{"Barrel.contents", []byte{1, 2}, `"AQI="`},
		{"Barrel.mark", `\ufffd` + "\uFFFD", `"\\ufffd` + "\uFFFD" + `"`},
		{"Barrel.notches", json.RawMessage(`[1]`), `[1]`},
		{"Sailor.kit.tools", []string(nil), `[]`},
		{"Odd.sides", map[bool]string{true: "a"}, `{"true":"a"}`},
		{"Odd.friends", []*ambitv1.Ref{{Name: "a"}}, `[{"name":"a"}]`},
		{"Odd.loose", map[string]any{"at": timestamppb.New(time.Unix(0, 0)), "none": nil}, `{"at":"1970-01-01T00:00:00Z","none":null}`},
	} {
		f := field(s, row.path)
		if got, err := f.FromGo(row.value); err != nil || printed(f, got) != row.want {
			t.Errorf("%v: got %s (%v)", row, printed(f, got), err)
		}
	}
	for _, bad := range []any{math.NaN(), []float64{math.Inf(1)}, "\xff", []string{"\xff"}, json.RawMessage("{"), make(chan int)} {
		_, err := schema.GoToWrite("some", bad)
		wantError(t, bad, err, "field some")
	}
}

func TestGeneratedMessagesConvertAndOthersAreRefused(t *testing.T) {
	following := field(served(t), "Sailor.following")
	got := must(following.FromGo(&ambitv1.Ref{Name: "rum"}))
	if got != must(following.FromText("rum")) {
		t.Errorf("got %s", printed(following, got))
	}
	for _, path := range []string{"Sailor.following", "Sailor.kit.tools", "Sailor.kit.rations", "Barrel.stock"} {
		_, err := field(served(t), path).FromGo(timestamppb.Now())
		wantError(t, path, err, "takes")
	}
}

func TestArgumentsAndResultsAreCheckedAndMadeCanonical(t *testing.T) {
	trade := must(must(served(t).Type("Sailor")).Method("Trade"))
	if got := must(trade.Args("")) + must(trade.Args(`{ "amount": "2" }`)) + must(trade.Result(`{"cost":5}`)); got != `{"goods":"","amount":0}{"goods":"","amount":2}{"cost":"5"}` {
		t.Errorf("got %s", got)
	}
	_, err := trade.Args(`{"good":"x"}`)
	wantError(t, "args", err, "did you mean goods?")
	_, err = trade.Result(`[]`)
	wantError(t, "result", err, "Deal")
}
