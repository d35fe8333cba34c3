package clientpb

import "testing"

// An SDK sends a number as a double, and HTTP as the JSON that it was given. A keyed spawn that is repeated by the
// other route would make a second entity if the two digests differed.
func TestADigestGoesByANumbersValueAndNotByHowItWasSent(t *testing.T) {
	digest := func(value isWrite_Value) uint64 {
		return (&Command{Op: &Command_Spawn{Spawn: &Spawn{Fields: []*Write{{Field: "gold", Value: value}}}}}).Digest()
	}
	want := digest(&Write_Number{Number: 25_000_000})
	for text, same := range map[string]bool{`25000000`: true, `25000000.0`: true, `2.5e7`: true, `"25000000"`: true, `25000001`: false, `"2.5e7"`: false} {
		if got := digest(&Write_Json{Json: text}); (got == want) != same {
			t.Errorf("%s has the same digest: %v", text, got == want)
		}
	}
	if digest(&Write_Json{Json: `{"a":[1.0]}`}) != digest(&Write_Json{Json: `{"a":["1"]}`}) {
		t.Error("numbers within a struct count by their spelling")
	}
	if digest(&Write_Json{Json: `9007199254740993`}) == digest(&Write_Json{Json: `9007199254740992`}) {
		t.Error("two integers that a double cannot tell apart have one digest")
	}
}

// An SDK that counts from an origin fills in the position that a game has left out.
func TestASpawnWithNoPositionHasTheDigestOfOneAtZero(t *testing.T) {
	digest := func(at *Point) uint64 { return (&Command{Op: &Command_Spawn{Spawn: &Spawn{At: at}}}).Digest() }
	if digest(nil) != digest(&Point{}) || digest(nil) == digest(&Point{X: 0.0001}) {
		t.Error("a spawn's digest does not go by its place")
	}
}
