package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// outOfBounds is the refusal of an edit that is well formed, but whose sum would be outside its min or max.
// It does not tell the sum, since a rule may pass the refusal on to a player who must not see the field.
type outOfBounds struct{ text string } //nolint:errname // It is told from other errors only here.

func (e outOfBounds) Error() string { return e.text }

// EditFailure returns the failure for an error of Field.Edit.
func EditFailure(err error) *clientpb.Failure {
	if _, bounded := errors.AsType[outOfBounds](err); bounded {
		return clientpb.Failf(clientpb.Code_CODE_CONFLICT, "%v", err)
	}
	return clientpb.Invalid(err)
}

// adjustOf returns a plain add as an Adjust too. It returns nil for any other edit.
func adjustOf(edit *clientpb.Edit) *clientpb.Adjust {
	if add, adds := edit.GetChange().(*clientpb.Edit_Add); adds {
		return &clientpb.Adjust{Add: add.Add}
	}
	return edit.GetAdjust()
}

// add tests the bounds before the range of the field's type, so that an overdraft of an unsigned field is a conflict too.
func (f *Field) add(v Value, adjust *clientpb.Adjust) (Value, error) {
	if f.IsFloat() {
		return f.addFloat(v, adjust)
	}
	operand, err := readOperand(f, adjust.GetAdd(), f.parseWhole)
	if err != nil {
		return Value{}, err
	}
	sum := big.NewInt(v.N)
	if f.Form == clientpb.Form_FORM_UNSIGNED {
		sum.SetUint64(uint64(v.N))
	}
	sum.Add(sum, operand)
	if err := checkBounds(f, sum, adjust, f.parseWhole, (*big.Int).Cmp); err != nil {
		return Value{}, err
	}
	return f.fromBig(sum)
}

// addFloat holds the sum to the bounds after rounding it as the field does, and before any wrap.
func (f *Field) addFloat(v Value, adjust *clientpb.Adjust) (Value, error) {
	operand, err := readOperand(f, adjust.GetAdd(), f.parseFloat)
	if err != nil {
		return Value{}, err
	}
	sum := f.Float(v) + operand
	rounded := sum
	if f.Form == clientpb.Form_FORM_FLOAT {
		rounded = float64(float32(sum))
	} else if f.Precision > 0 && max(sum, -sum)/f.Precision <= MaxSteps {
		rounded = fromSteps(ToSteps(sum, f.Precision), f.Precision)
	}
	// Three steps of 0.3 are a hair less than 0.9, and must meet that bound.
	slack := f.Precision * 1e-6
	compare := func(a, b float64) int {
		switch {
		case a-b > slack:
			return 1
		case b-a > slack:
			return -1
		default:
			return 0
		}
	}
	if err := checkBounds(f, rounded, adjust, f.parseFloat, compare); err != nil {
		return Value{}, err
	}
	return f.FromNumber(sum)
}

// readOperand reads a JSON number, or a string that holds one.
func readOperand[N any](f *Field, text string, parse func(string) (N, error)) (n N, err error) {
	text = strings.Trim(text, jsonSpace)
	if err := checkJSON(text); err != nil {
		return n, f.errorIn(err)
	}
	if text[0] == '"' {
		text = text[1 : len(text)-1]
	}
	return parse(text)
}

func checkBounds[N any](f *Field, sum N, adjust *clientpb.Adjust, parse func(string) (N, error), compare func(a, b N) int) (err error) {
	var low, high N
	hasLow, hasHigh := adjust.GetMin() != "", adjust.GetMax() != ""
	if hasLow {
		low, err = readOperand(f, adjust.GetMin(), parse)
	}
	if hasHigh && err == nil {
		high, err = readOperand(f, adjust.GetMax(), parse)
	}
	switch {
	case err != nil:
		return fmt.Errorf("min or max of %w", err)
	case hasLow && hasHigh && compare(low, high) > 0:
		return f.errorIn(fmt.Errorf("the min, %v, is above the max, %v", low, high))
	case hasLow && compare(sum, low) < 0:
		return outOfBounds{fmt.Sprintf("%s would be below the min, %v", f.Name, low)}
	case hasHigh && compare(sum, high) > 0:
		return outOfBounds{fmt.Sprintf("%s would be above the max, %v", f.Name, high)}
	default:
		return nil
	}
}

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
