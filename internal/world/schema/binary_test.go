package schema_test

import (
	"encoding/hex"
	"strings"
	"testing"
)

func unhex(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func TestRecordsWriteTheValueThatTheyEncode(t *testing.T) {
	for _, c := range [][3]string{
		{"Sailor.motto", "72 02 6f 6e", `"on"`},
		{"Sailor.stamina", "", "0"},
		{"Sailor.crew", "20 02", `"CREW_BLUE"`},
		{"Sailor.yaw", "15 00 00 b4 42", "90"},
		{"Sailor.following", "", "null"},
		{"Sailor.kit.rations", "1a 05 0a 01 62 10 02  1a 03 0a 01 61", `{"a":0,"b":2}`},
		{"Barrel.serial", "30 ff ff ff ff ff ff ff ff ff 01", `"18446744073709551615"`},
		{"Barrel.contents", "1a 02 00 ff", `"AP8="`},
		{"Barrel.notches", "40 01  42 02 00 0e", "[-1,0,7]"},
		{"Barrel.notches", "", "[]"},
		{"Odd.home", "", `{"x":0,"y":0}`},
		{"Odd.when", "1a 02 08 01", `"1970-01-01T00:00:01Z"`},
		{"Odd.when", "", "null"},
		{"Odd.choice", "12 02 08 00", `{"count":0}`},
	} {
		f := field(served(t), c[0])
		if got := printed(f, must(f.FromJSON(must(f.DataToJSON(unhex(c[1])))))); got != c[2] {
			t.Errorf("%s of %s is %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestRecordsThatWouldBeLostAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"Sailor.motto", "0a 01 78", "a record numbered 1"},
		{"Sailor.motto", "70 01", "no member numbered 14 of that wire type"},
		{"Sailor.motto", "72 05 6f", "invalid wire-format"},
		{"Sailor.motto", "72 01 ff", "UTF-8"},
		{"Barrel.stamps", "4a 04 12 02 48 01", "Border has no member numbered 9"},
		{"Odd.points", "3a 04 12 02 48 01", "Point has no member numbered 9"},
	} {
		_, err := field(served(t), c[0]).DataToJSON(unhex(c[1]))
		wantError(t, c, err, c[2])
	}
}

func TestKeysInBinaryDeleteTheirEntries(t *testing.T) {
	for _, c := range [][3]string{
		{"Odd.sides", "42 02 08 01  42 00", "[false,true]"},
		{"Odd.points", "3a 02 08 01", `["-1"]`},
		{"Sailor.kit.rations", "1a 05 0a 01 62 10 02", `["b"]`},
	} {
		if got := must(field(served(t), c[0]).KeysToJSON(unhex(c[1]))); got != c[2] {
			t.Errorf("the keys of %s are %s, want %s", c[0], got, c[2])
		}
	}
	_, err := field(served(t), "Barrel.notches").KeysToJSON(nil)
	wantError(t, "a list", err, "delete edits a map")
}
