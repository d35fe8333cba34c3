package clientpb

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	math "math"
	"slices"
	"strconv"
	"strings"
)

// Digest tells whether two commands with one key are the same command. It is never zero, and it is stored.
//
// A repeat may come from another process or connection, so the digest leaves out what may then differ: the
// number, key_for, the grant, a date, a prediction, what a caller saw, the order of the fields, the layout of JSON,
// how a number is written, and the last bits of a position.
func (c *Command) Digest() uint64 {
	same := c.CloneVT()
	canonicalCommand(same)
	// Marshalling cannot fail: the message has no required fields.
	encoded, _ := same.MarshalVT()
	sum := sha256.Sum256(encoded)
	return binary.LittleEndian.Uint64(sum[:]) | 1
}

func canonicalCommand(c *Command) {
	c.Number, c.Quiet = 0, false
	c.Key, c.KeyFor = "", 0
	switch op := c.GetOp().(type) {
	case *Command_Set:
		op.Set.Grant, op.Set.MadeAt = 0, 0
		op.Set.At = op.Set.GetAt().Rounded()
		canonicalWrites(op.Set.GetFields())
		canonicalWrites(op.Set.GetConditions())
		canonicalEdits(op.Set.GetEdits())
	case *Command_Spawn:
		op.Spawn.Prediction = 0
		op.Spawn.At = PointAt(op.Spawn.GetAt().Metres()).Rounded()
		canonicalWrites(op.Spawn.GetFields())
		slices.Sort(op.Spawn.GetTeams())
	case *Command_Teleport:
		op.Teleport.At = op.Teleport.GetAt().Rounded()
	case *Command_Share:
		slices.Sort(op.Share.GetTeams())
	case *Command_Team:
		slices.Sort(op.Team.GetAdd())
		slices.Sort(op.Team.GetRemove())
	case *Command_Transact:
		for _, command := range op.Transact.GetCommands() {
			canonicalCommand(command)
		}
	case *Command_Call:
		op.Call.Prediction = 0
		op.Call.SeenAt, op.Call.Args = 0, canonicalJSON(op.Call.GetArgs())
		op.Call.Sightings = nil
	}
}

// Rounded returns a point in whole micrometres, which is the finest precision of any type. An SDK adds its origin to a
// position, so one place comes with other last bits from each origin. Nil stays nil.
func (x *Point) Rounded() *Point {
	if x == nil {
		return nil
	}
	const perMetre = 1e6
	at := x.Metres()
	for axis, metres := range at {
		if steps := math.Floor(float64(metres*perMetre) + 0.5); !math.IsInf(steps, 0) {
			at[axis] = steps / perMetre
		}
	}
	return PointAt(at)
}

func canonicalWrites(writes []*Write) {
	slices.SortStableFunc(writes, func(a, b *Write) int { return cmp.Compare(a.GetField(), b.GetField()) })
	for _, write := range writes {
		text := write.GetJson()
		if value, isNumber := write.GetValue().(*Write_Number); isNumber {
			text = strconv.FormatFloat(value.Number, 'g', -1, 64)
		}
		write.Value = &Write_Json{Json: canonicalJSON(text)}
	}
}

func canonicalEdits(edits []*Edit) {
	slices.SortStableFunc(edits, func(a, b *Edit) int { return cmp.Compare(a.GetField(), b.GetField()) })
	for _, edit := range edits {
		switch change := edit.GetChange().(type) {
		case *Edit_Add:
			change.Add = canonicalJSON(change.Add)
		case *Edit_Append:
			change.Append = canonicalJSON(change.Append)
		case *Edit_Remove:
			change.Remove = canonicalJSON(change.Remove)
		case *Edit_Put:
			change.Put = canonicalJSON(change.Put)
		case *Edit_Delete:
			change.Delete = canonicalJSON(change.Delete)
		case *Edit_Adjust:
			for _, number := range []*string{&change.Adjust.Add, &change.Adjust.Min, &change.Adjust.Max} {
				*number = canonicalJSON(*number)
			}
		}
	}
}

// canonicalJSON sorts the members of objects, drops spaces and respells numbers. Text that is not JSON stays as it is.
func canonicalJSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return text
	}
	// What has just been decoded can be encoded.
	canonical, _ := json.Marshal(respellNumbers(value))
	return string(canonical)
}

// respellNumbers turns each number into a string, in one spelling. One sender writes 5, another 5.0, and a third,
// for a 64-bit integer, "5".
func respellNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		float, err := value.Float64()
		if err != nil || !strings.ContainsAny(value.String(), ".eE") {
			return value.String()
		}
		// A finite number can be encoded.
		spelt, _ := json.Marshal(float)
		return string(spelt)
	case []any:
		for i, element := range value {
			value[i] = respellNumbers(element)
		}
	case map[string]any:
		for name, member := range value {
			value[name] = respellNumbers(member)
		}
	}
	return value
}
