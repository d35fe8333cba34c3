package wire

import "github.com/ambit-net/ambit/internal/world/schema"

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
