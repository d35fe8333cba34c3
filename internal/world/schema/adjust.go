package schema

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// GoToAdjust converts the operands of an add that has bounds or an entry. A nil one is absent.
func GoToAdjust(add, low, high, entry any) (*clientpb.Adjust, error) {
	var texts [4]string
	for i, operand := range []any{add, low, high, entry} {
		if operand == nil {
			continue
		}
		var err error
		texts[i], err = GoToJSON(operand)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", [...]string{"add", "min", "max", "entry"}[i], err)
		}
	}
	adjust := &clientpb.Adjust{Add: texts[0], Min: texts[1], Max: texts[2]}
	if entry == nil {
		return adjust, nil
	}
	adjust.Entry = &texts[3]
	switch key := texts[3]; {
	case key == "" || key == "null" || key[0] == '{' || key[0] == '[':
		return nil, errors.New("entry is the key of a map: a string, a whole number, true or false")
	case key[0] == '"':
		return adjust, json.Unmarshal([]byte(key), adjust.Entry)
	default:
		return adjust, nil
	}
}
