package wire

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// A patch is a list of pieces. Each starts with a varint: its length, doubled, plus one if it is
// copied from the old data. A copy goes on with a varint offset, and any other piece with its bytes.

// patchWindow is how long a match must be to be worth a piece of its own.
const patchWindow = 16

// indexWorth keeps Diff from indexing the old data to save less than this fraction of it.
const indexWorth = 256

// maxPatched bounds what a patch may make, whatever the world's limits.
const maxPatched = 64 << 20

// Diff returns a patch from before to after, if that is much shorter than after.
func Diff(before, after string) (patch string, shorter bool) {
	if len(before) < 2*patchWindow || len(after) < 2*patchWindow {
		return "", false
	}
	var out []byte
	var windows map[string]int
	// literal is where the bytes of after start that no piece covers yet. expected is where in before the next bytes are
	// if nothing has shifted since the last copy. misses counts the windows that have not matched since then.
	var literal, expected, misses int
	// From tail on, after equals the end of before. A single insertion or deletion ends there.
	tail := len(after) - commonSuffix(before, after)
	for at := 0; at+patchWindow <= len(after); {
		window := after[at : at+patchWindow]
		from, found := expected, expected <= len(before) && strings.HasPrefix(before[expected:], window)
		if !found && at >= tail {
			from, found = at+len(before)-len(after), true
		}
		if !found && misses > 2*patchWindow && tail-at > max(2*patchWindow, len(before)/indexWorth) {
			// Most edits change a few bytes in one place, and so never pay for the index.
			if windows == nil {
				windows = indexWindows(before)
			}
			from, found = windows[window]
		}
		if !found {
			at++
			expected++
			misses++
			continue
		}
		for at > literal && from > 0 && after[at-1] == before[from-1] {
			at, from = at-1, from-1
		}
		length := commonPrefix(before[from:], after[at:])
		out = appendLiteral(out, after[literal:at])
		out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(length)<<1|1), uint64(from))
		at += length
		literal, expected = at, from+length
		misses = 0
	}
	out = appendLiteral(out, after[literal:])
	return string(out), len(out) < len(after)*3/4
}

var errMalformed = errors.New("malformed patch")

// Patch applies the result of Diff.
func Patch(before, patch string) (string, error) {
	var out strings.Builder
	out.Grow(len(before) + len(patch))
	for rest := []byte(patch); len(rest) > 0; {
		head, n := binary.Uvarint(rest)
		length := head >> 1
		if n <= 0 || length > maxPatched-uint64(out.Len()) {
			return "", errMalformed
		}
		rest = rest[n:]
		if head&1 == 0 {
			if length > uint64(len(rest)) {
				return "", errMalformed
			}
			out.Write(rest[:length])
			rest = rest[length:]
			continue
		}
		from, n := binary.Uvarint(rest)
		if n <= 0 || from > uint64(len(before)) || length > uint64(len(before))-from {
			return "", errMalformed
		}
		out.WriteString(before[from : from+length])
		rest = rest[n:]
	}
	return out.String(), nil
}

func indexWindows(data string) map[string]int {
	windows := make(map[string]int, len(data)/patchWindow)
	// Backwards, so that the earliest of equal windows wins and gives the longest match.
	for at := (len(data)/patchWindow - 1) * patchWindow; at >= 0; at -= patchWindow {
		windows[data[at:at+patchWindow]] = at
	}
	return windows
}

// compareRun is how many bytes are compared at once, which is far quicker than one by one.
const compareRun = 256

func commonSuffix(a, b string) int {
	n, most := 0, min(len(a), len(b))
	for n+compareRun <= most && a[len(a)-n-compareRun:len(a)-n] == b[len(b)-n-compareRun:len(b)-n] {
		n += compareRun
	}
	for n < most && a[len(a)-n-1] == b[len(b)-n-1] {
		n++
	}
	return n
}

func commonPrefix(a, b string) int {
	n := 0
	for n+compareRun <= min(len(a), len(b)) && a[n:n+compareRun] == b[n:n+compareRun] {
		n += compareRun
	}
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func appendLiteral(out []byte, data string) []byte {
	if data == "" {
		return out
	}
	return append(binary.AppendUvarint(out, uint64(len(data))<<1), data...)
}

// Resolve returns the value that a number and data stand for, where the data may be a patch to the
// value before. If the patch does not fit, it returns that value and an error.
func Resolve(before schema.Value, number int64, data []byte, patch bool) (schema.Value, error) {
	if !patch {
		return schema.Value{N: number, Data: string(data)}, nil
	}
	after, err := Patch(before.Data, string(data))
	if err != nil {
		return before, err
	}
	return schema.Value{Data: after}, nil
}
