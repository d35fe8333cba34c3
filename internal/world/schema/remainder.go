package schema

import (
	"math"
	"strconv"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// A number with a precision is rounded to whole steps. If the next change started from the rounded number, a change
// of less than half a step would be lost every time, and a larger one would be wrong by the same amount every time.
// So whoever has authority over the number keeps the remainder, and starts from the exact number.

// noise is the share of a step below which a remainder is taken for the error of floating point, and dropped.
// One less ten tenths is then exactly zero.
const noise = 1e-6

// Remainder returns what is left over when x is rounded to a precision. With no precision that is nothing.
func Remainder(x, precision float64) float64 {
	if precision == 0 {
		return 0
	}
	remainder := x - float64(float64(ToSteps(x, precision))*precision)
	if math.Abs(remainder) < noise*precision {
		return 0
	}
	return remainder
}

// ValidRemainder reports whether rounding to a precision can leave a remainder over.
func ValidRemainder(remainder, precision float64) bool {
	return math.Abs(remainder) <= (0.5+noise)*precision
}

// Remainders returns what Quantise leaves over of a position.
func (t *Type) Remainders(metres [3]float64) [3]float64 {
	return [3]float64{Remainder(metres[0], t.Precision), Remainder(metres[1], t.Precision), Remainder(metres[2], t.Precision)}
}

// Exact is Float with a remainder put back.
func (f *Field) Exact(v Value, remainder float64) float64 {
	x := f.Float(v) + remainder
	if x < 0 && f.WrapSteps > 0 {
		return x + fromSteps(f.WrapSteps, f.Precision)
	}
	return x
}

// AddExactly is Edit for a field with a precision, whose value has a remainder. It returns the new remainder too.
func (f *Field) AddExactly(v Value, remainder float64, edits []*clientpb.Edit) (Value, float64, error) {
	for _, edit := range edits {
		operand, err := readOperand(f, adjustOf(edit).GetAdd(), f.parseFloat)
		if err == nil {
			operand += remainder
			adjust := adjustOf(edit).CloneVT()
			adjust.Add = strconv.FormatFloat(operand, 'g', -1, 64)
			edit = &clientpb.Edit{Change: &clientpb.Edit_Adjust{Adjust: adjust}}
			remainder = Remainder(f.Float(v)+operand, f.Precision)
		}
		// Edit refuses whatever is not an add of a number.
		v, err = f.Edit(v, edit)
		if err != nil {
			return Value{}, 0, err
		}
	}
	return v, remainder, nil
}
