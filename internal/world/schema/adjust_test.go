package schema_test

import (
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

var wholeKinds = []string{"int32", "sint32", "sfixed32", "uint32", "fixed32", "int64", "sint64", "sfixed64", "uint64", "fixed64"}

// purse is a schema whose type Purse has a map of each kind of number, named after the kind.
func purse() *schema.Schema {
	text := `syntax = "proto3"; package purse; import "ambit/v1/options.proto";
message Purse { option (ambit.v1.entity) = {};
  int64 gold = 1; double thirds = 2 [(ambit.v1.field).precision = 0.3]; map<sint64, int32> slots = 3; map<string, string> notes = 4;`
	for i, kind := range append(wholeKinds, "float", "double") {
		text += fmt.Sprintf("map<string, %s> %ss = %d;", kind, kind, 10+i)
	}
	return must(testworld.With(func(files fstest.MapFS) { files["purse.proto"] = &fstest.MapFile{Data: []byte(text + "}")} })).Schema
}

func adjust(add, low, high string, entry ...string) *clientpb.Edit {
	change := &clientpb.Adjust{Add: add, Min: low, Max: high}
	if len(entry) > 0 {
		change.Entry = &entry[0]
	}
	return &clientpb.Edit{Change: &clientpb.Edit_Adjust{Adjust: change}}
}

func TestAnAddKeepsWithinItsBoundsExactly(t *testing.T) {
	s := purse()
	for _, row := range []struct {
		field, held string
		edit        *clientpb.Edit
		// want is the value, or else the code and a part of the message.
		want string
	}{
		{"Purse.gold", `5`, adjust(`-5`, `0`, ``), `"0"`},
		{"Purse.gold", `5`, adjust(`-6`, `0`, ``), `CONFLICT: gold would be below the min, 0`},
		{"Purse.gold", `"9007199254740992"`, adjust(`1`, ``, `"9007199254740993"`), `"9007199254740993"`},
		{"Purse.gold", `"9007199254740992"`, adjust(`1`, ``, `9007199254740992`), `CONFLICT: above the max`},
		{"Purse.gold", `"9223372036854775807"`, adjust(`1`, ``, `9223372036854775807`), `CONFLICT: above the max`},
		{"Purse.gold", `"9223372036854775807"`, adjust(`1`, `0`, ``), `INVALID: out of range`},
		{"Purse.gold", `-9`, adjust(`1`, `0`, ``), `CONFLICT: below the min`},
		{"Purse.gold", `5`, adjust(`1`, `7`, `3`), `INVALID: the min, 7, is above the max, 3`},
		{"Purse.gold", `5`, adjust(`1`, `0.5`, ``), `INVALID: min or max of field gold takes a whole number`},
		{"Purse.gold", `5`, adjust(``, `0`, ``), `INVALID: gold`},
		{"Purse.gold", `5`, adjust(`1`, ``, ``, "a"), `INVALID: a map of numbers`},
		{"Barrel.serial", `3`, adjust(`-4`, `0`, ``), `CONFLICT: below the min`},
		{"Barrel.tilt", `0`, adjust(`0.1`, ``, `0.1`), `0.1`},
		{"Barrel.litres", `1e308`, adjust(`1e308`, `0`, ``), `INVALID: infinities`},
		{"Purse.thirds", `0.6`, adjust(`0.3`, `0.9`, ``), `0.8999999999999999`},
		{"Purse.thirds", `0.6`, adjust(`0.2`, ``, `0.8`), `CONFLICT: above the max`},
		{"Sailor.yaw", `315`, adjust(`90`, ``, `359`), `CONFLICT: above the max`},
		{"Purse.int32s", `{"a":1,"c":3}`, adjust(`2`, ``, ``, "b"), `{"a":1,"b":2,"c":3}`},
		{"Purse.int32s", `{"":1}`, adjust(`-1`, `0`, ``, ""), `{"":0}`},
		{"Purse.int32s", `{}`, adjust(`-1`, `0`, ``, `a":1,"b`), `CONFLICT: below the min`},
		{"Purse.int32s", `{}`, adjust(`1`, `0`, ``), `INVALID: with entry`},
		{"Purse.floats", `{"a":0.5}`, adjust(`0.25`, ``, `1`, "a"), `{"a":0.75}`},
		{"Purse.doubles", `{"a":-0.5}`, adjust(`0.25`, ``, `1`, "a"), `{"a":-0.25}`},
		{"Purse.slots", `{"-2":1,"7":1}`, adjust(`1`, ``, ``, "-2"), `{"-2":2,"7":1}`},
		{"Purse.slots", `{}`, adjust(`1`, ``, ``, "sword"), `INVALID: slots`},
		{"Purse.notes", `{}`, adjust(`1`, ``, ``, "a"), `INVALID: a map of numbers`},
	} {
		f := field(s, row.field)
		value, err := f.Edit(must(f.FromJSON(row.held)), row.edit)
		got := printed(f, value)
		right := got == row.want
		if err != nil {
			code, part, _ := strings.Cut(row.want, ": ")
			got = schema.EditFailure(err).String()
			right = schema.EditFailure(err).GetCode().String() == "CODE_"+code && strings.Contains(err.Error(), part)
		}
		if !right {
			t.Errorf("%s of %s with %v: got %s, want %s", row.field, row.held, row.edit, got, row.want)
		}
	}
}

func TestAddsToEntriesAgreeWithArithmeticAmongPutsAndDeletes(t *testing.T) {
	s, random := purse(), rand.New(rand.NewPCG(1, 2))
	for _, kind := range wholeKinds {
		f, width := field(s, "Purse."+kind+"s"), uint(32)
		if strings.HasSuffix(kind, "64") {
			width = 64
		}
		low, past := new(big.Int), new(big.Int).Lsh(big.NewInt(1), width)
		if kind[0] != 'u' && kind[0] != 'f' {
			low.Neg(past.Rsh(past, 1))
		}
		held, model := schema.Value{}, map[string]*big.Int{}
		for range 200 {
			var edits []*clientpb.Edit
			next, fits := maps.Clone(model), true
			for range 1 + random.IntN(4) {
				key := string(rune('a' + random.IntN(3)))
				switch random.IntN(6) {
				case 0:
					edits, next[key] = append(edits, edit("put", `{"`+key+`":7}`)), big.NewInt(7)
				case 1:
					edits = append(edits, edit("delete", `["`+key+`"]`))
					delete(next, key)
				default:
					add := big.NewInt(int64(random.Uint64()) >> (64 - width))
					edits = append(edits, adjust(add.String(), ``, ``, key))
					if next[key] != nil {
						add.Add(add, next[key])
					}
					next[key], fits = add, fits && add.Cmp(low) >= 0 && add.Cmp(past) < 0
				}
			}
			got, err := f.Edit(held, edits...)
			if (err == nil) != fits || fits && got != must(f.FromGo(next)) {
				t.Fatalf("%s: %v on %v gave %s (%v), want %v", kind, edits, model, printed(f, got), err, next)
			}
			if fits {
				held, model = got, next
			}
		}
	}
}
