package wire

import (
	"math/rand/v2"
	"testing"
)

func randomText(rng *rand.Rand, length, alphabet int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = byte(rng.IntN(alphabet))
	}
	return string(text)
}

func TestAPatchRebuildsAnyEditedValue(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	patched := 0
	for range 3000 {
		alphabet := []int{1, 2, 256}[rng.IntN(3)]
		before := randomText(rng, rng.IntN(1500), alphabet)
		after := before
		for range rng.IntN(5) {
			at := rng.IntN(len(after) + 1)
			after = after[:at] + randomText(rng, rng.IntN(60), 256) + after[min(at+rng.IntN(60), len(after)):]
		}
		patch, shorter := Diff(before, after)
		if !shorter {
			continue
		}
		patched++
		if got, err := Patch(before, patch); err != nil || got != after {
			t.Fatalf("a patch from %d to %d bytes gave %d bytes and %v", len(before), len(after), len(got), err)
		}
	}
	if patched < 2000 {
		t.Fatalf("only %d of 3000 small edits gave a patch", patched)
	}
}

func TestASmallEditToALongValueMakesASmallPatch(t *testing.T) {
	long := randomText(rand.New(rand.NewPCG(4, 4)), 32<<10, 256)
	for name, after := range map[string]string{
		"overwrite": long[:9000] + "x" + long[9001:],
		"prepend":   "first" + long,
		"append":    long + "last",
		"cut":       long[:500] + long[700:],
	} {
		if patch, shorter := Diff(long, after); !shorter || len(patch) > 40 {
			t.Errorf("%s: the patch has %d bytes", name, len(patch))
		}
	}
}

func TestAMalformedPatchIsRefused(t *testing.T) {
	for name, patch := range map[string]string{
		"bytes that are not there": "\x08ab",
		"a copy past the end":      "\x07\x02",
		"a copy with no offset":    "\x03",
		"a varint with no end":     "\x80",
		"an enormous length":       "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x00",
	} {
		if got, err := Patch("abcd", patch); err == nil {
			t.Errorf("%s gave %q", name, got)
		}
	}
}
