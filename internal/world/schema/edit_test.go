package schema_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func edit(kind, operand string) *clientpb.Edit {
	return map[string]*clientpb.Edit{
		"add":         {Change: &clientpb.Edit_Add{Add: operand}},
		"append":      {Change: &clientpb.Edit_Append{Append: operand}},
		"remove":      {Change: &clientpb.Edit_Remove{Remove: operand}},
		"put":         {Change: &clientpb.Edit_Put{Put: operand}},
		"delete":      {Change: &clientpb.Edit_Delete{Delete: operand}},
		"splice at 2": {Change: &clientpb.Edit_Splice{Splice: &clientpb.Splice{Offset: 2, Data: []byte(operand)}}},
		"splice far":  {Change: &clientpb.Edit_Splice{Splice: &clientpb.Splice{Offset: math.MaxUint32, Data: []byte(operand)}}},
	}[kind]
}

func TestAnEditGivesWhatSettingTheResultWould(t *testing.T) {
	onBothSides(t, func(t *testing.T, s *schema.Schema) {
		for _, row := range [][5]string{
			{"Barrel.stock", `5`, "add", `-7`, `-2`},
			{"Barrel.serial", `18446744073709551615`, "add", `"-1"`, `18446744073709551614`},
			{"Barrel.litres", `0.5`, "add", `-0.5`, `0`},
			{"Sailor.yaw", `315`, "add", `90`, `45`},
			{"Barrel.notches", `[1]`, "append", `[2,3]`, `[1,2,3]`},
			{"Sailor.kit.tools", `["a","b","a","a"]`, "remove", `["a","z","a"]`, `["b","a"]`},
			{"Barrel.stamps", `[{"emblem":1},{}]`, "remove", `[{"border":{}},{"emblem":1}]`, `[]`},
			{"Sailor.kit.rations", `{"b":1,"c":1}`, "put", `{"a":5,"b":0}`, `{"a":5,"b":0,"c":1}`},
			{"Sailor.kit.rations", `{"a":1,"b":1}`, "delete", `["a","z"]`, `{"b":1}`},
			{"Odd.points", `{"1":{},"-2":{}}`, "delete", `[1,"-2"]`, `{}`},
			{"Odd.sides", `{"true":"a","false":"b"}`, "delete", `["true"]`, `{"false":"b"}`},
			{"Barrel.contents", `"AQEBAQ=="`, "splice at 2", "\x02", `"AQECAQ=="`},
			{"Barrel.contents", `"AQ=="`, "splice at 2", "\x02", `"AQAC"`},
		} {
			f := field(s, row[0])
			if got, err := f.Edit(must(f.FromJSON(row[1])), edit(row[2], row[3])); err != nil || got != must(f.FromJSON(row[4])) {
				t.Errorf("%q: got %s (%v)", row, printed(f, got), err)
			}
		}
	})
}

func TestAnEditThatDoesNotFitIsRefused(t *testing.T) {
	for _, row := range [][5]string{
		{"Barrel.stock", `2147483647`, "add", `1`, "out of range"},
		{"Barrel.serial", `0`, "add", `-1`, "out of range"},
		{"Barrel.stock", `0`, "add", `0.5`, "whole number"},
		{"Barrel.litres", `1e308`, "add", `1e308`, "infinities"},
		{"Sailor.crew", `0`, "add", `1`, "add edits a number"},
		{"Barrel.mark", `""`, "append", `["a"]`, "append edits a list"},
		{"Barrel.notches", `[]`, "append", `null`, "array"},
		{"Barrel.notches", `[]`, "put", `{}`, "put edits a map"},
		{"Sailor.kit.rations", `{}`, "delete", `[1]`, "takes a string"},
		{"Sailor.kit.rations", `{}`, "delete", `"a"`, "array of keys"},
		{"Barrel.contents", `""`, "splice far", "x", "no value may pass"},
		{"Barrel.stock", `0`, "nothing", ``, "no change"},
	} {
		f := field(served(t), row[0])
		_, err := f.Edit(must(f.FromJSON(row[1])), edit(row[2], row[3]))
		wantError(t, row, err, row[4])
	}
}

func TestAnEditKeepsMembersThatOnlyANewerWorldKnows(t *testing.T) {
	stamps := field(served(t), "Barrel.stamps")
	const stampWithMember15 = "\x4a\x02\x78\x01"
	got := must(stamps.Edit(schema.Value{Data: stampWithMember15}, edit("append", `[{}]`)))
	if got.Data != stampWithMember15+"\x4a\x00" {
		t.Errorf("got %q", got.Data)
	}
}

func TestAnElementIsRemovedThoughItHasMembersThatOnlyANewerWorldKnows(t *testing.T) {
	stamps := field(served(t), "Barrel.stamps")
	const emblem1AndBorderWithMember15 = "\x4a\x06\x08\x01\x12\x02\x78\x01"
	if got := must(stamps.Edit(schema.Value{Data: emblem1AndBorderWithMember15}, edit("remove", `[{"emblem":1}]`))); got.Data != "" {
		t.Errorf("got %q", got.Data)
	}
}

func asJSON(value any) string { return string(must(json.Marshal(value))) }

func TestManyEditsOfAMapGiveWhatSettingTheResultWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, lowest := range map[string]int{"int32s": -9, "sint64s": -9, "sfixed32s": -9, "sfixed64s": -9, "uint64s": 0, "fixed32s": 0, "strings": -9} {
		f, model, value := field(served(t), "Keyed."+name), map[string]int{}, schema.Value{}
		for range 100 {
			var edits []*clientpb.Edit
			for range 1 + random.IntN(8) {
				key, number := strconv.Itoa(37*(lowest+random.IntN(18))), random.IntN(3)
				if random.IntN(2) == 0 {
					model[key] = number
					edits = append(edits, edit("put", asJSON(map[string]int{key: number})))
				} else {
					delete(model, key)
					edits = append(edits, edit("delete", asJSON([]string{key})))
				}
			}
			value = must(f.Edit(value, edits...))
			if value != must(f.FromJSON(asJSON(model))) {
				t.Fatalf("%s: %v gave %q in place of %v", name, edits, value.Data, model)
			}
		}
	}
}

func TestManyEditsOfAListGiveWhatSettingTheResultWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	numbers := []string{"0", "1", "-300"}
	for name, elements := range map[string][]string{
		"Barrel.notches": numbers, "Odd.loose_list": numbers, "Keyed.doubles": numbers, "Keyed.floats": numbers,
		"Sailor.kit.tools": {`""`, `"a"`, `"ab"`}, "Barrel.stamps": {`{}`, `{"emblem":1}`, `{"border":{"width":2}}`},
	} {
		f, model, value := field(served(t), name), []string{}, schema.Value{}
		for range 100 {
			var edits []*clientpb.Edit
			for range 1 + random.IntN(8) {
				element, kind := elements[random.IntN(len(elements))], "remove"
				if random.IntN(5) < 2 {
					model, kind = append(model, element), "append"
				} else if i := slices.Index(model, element); i >= 0 {
					model = slices.Delete(model, i, i+1)
				}
				edits = append(edits, edit(kind, "["+element+"]"))
			}
			value = must(f.Edit(value, edits...))
			if value != must(f.FromJSON("["+strings.Join(model, ",")+"]")) {
				t.Fatalf("%s: %v gave %q in place of %v", name, edits, value.Data, model)
			}
		}
	}
}
