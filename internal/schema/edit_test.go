package schema_test

import (
	"math"
	"testing"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/schema"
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
