package schema

import (
	"fmt"
	"math"
	"strconv"
)

// Reach is how far from the origin a position may be on each axis, in metres.
const Reach = 10_000_000

// Steps is a position in units of a type's precision, so that every platform agrees to the bit.
type Steps [3]int64

// CheckPosition refuses a position that is not a number or is out of Reach.
func CheckPosition(metres [3]float64) error {
	for axis, m := range metres {
		if !(math.Abs(m) <= Reach) {
			return fmt.Errorf("position %c is %v; it must be a number within ±%d metres", "xyz"[axis], m, Reach)
		}
	}
	return nil
}

// Quantise rounds a position to the type's precision.
func (t *Type) Quantise(metres [3]float64) (Steps, error) {
	if err := CheckPosition(metres); err != nil {
		return Steps{}, err
	}
	return Steps{ToSteps(metres[0], t.Precision), ToSteps(metres[1], t.Precision), ToSteps(metres[2], t.Precision)}, nil
}

// Metres is the inverse of Quantise.
func (t *Type) Metres(at Steps) [3]float64 {
	return [3]float64{fromSteps(at[0], t.Precision), fromSteps(at[1], t.Precision), fromSteps(at[2], t.Precision)}
}

// ToSteps rounds to the nearest step, and halves upwards as JavaScript does.
func ToSteps(value, precision float64) int64 {
	return int64(math.Floor(value/precision + 0.5))
}

// fromSteps divides where it can: 57 steps of 0.01 are then 0.57, and not 0.5700000000000001.
func fromSteps(steps int64, precision float64) float64 {
	if perUnit := math.Floor(1/precision + 0.5); perUnit > 1 && 1/perUnit == precision {
		return float64(steps) / perUnit
	}
	return float64(steps) * precision
}

// FormatID writes an entity's id as users see it. No entity has the id zero.
func FormatID(id uint64) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf("%016x", id)
}

// ParseID is the inverse of FormatID.
func ParseID(text string) (uint64, error) {
	id, err := strconv.ParseUint(text, 16, 64)
	if err != nil || len(text) != 16 || id == 0 {
		return 0, fmt.Errorf("%q is not an entity's id, which is 16 hexadecimal digits", text)
	}
	return id, nil
}
