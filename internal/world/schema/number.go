package schema

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

var (
	errNotFinite = errors.New("NaN and infinities are not allowed")
	errNotUTF8   = errors.New("the text is not valid UTF-8; use a bytes field for binary data")
)

// IsFloat reports whether the field is a single float or double, quantised or not.
func (f *Field) IsFloat() bool {
	kind := f.Descriptor.Kind()
	return !f.HasData() && (kind == protoreflect.FloatKind || kind == protoreflect.DoubleKind)
}

// IsNumber reports whether the field is a single integer or float. An enum is neither.
func (f *Field) IsNumber() bool {
	return !f.HasData() && f.Form != clientpb.Form_FORM_BOOL && f.Descriptor.Kind() != protoreflect.EnumKind
}

// Is32Bit reports whether the field is a single 32-bit integer or an enum.
func (f *Field) Is32Bit() bool {
	switch f.Descriptor.Kind() {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind,
		protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return !f.HasData()
	default:
		return false
	}
}

// Float returns the number that a value stands for, or zero if the field holds data.
func (f *Field) Float(v Value) float64 {
	switch {
	case f.Precision > 0:
		return fromSteps(v.N, f.Precision)
	case f.Form == clientpb.Form_FORM_FLOAT:
		return float64(math.Float32frombits(uint32(v.N)))
	case f.Form == clientpb.Form_FORM_DOUBLE:
		return math.Float64frombits(uint64(v.N))
	case f.Form == clientpb.Form_FORM_UNSIGNED:
		return float64(uint64(v.N))
	default:
		return float64(v.N)
	}
}

// FromNumber converts a number for an integer, enum or float field. It does not allocate.
func (f *Field) FromNumber(x float64) (Value, error) {
	switch {
	case f.HasData() || f.Form == clientpb.Form_FORM_BOOL:
		return Value{}, f.mismatch(fmt.Sprint(x))
	case math.IsNaN(x) || math.IsInf(x, 0):
		return Value{}, f.errorIn(errNotFinite)
	case f.Precision > 0:
		return f.quantise(x)
	case f.Form == clientpb.Form_FORM_DOUBLE:
		return Value{N: int64(math.Float64bits(unsignedZero(x)))}, nil
	case f.Form == clientpb.Form_FORM_FLOAT:
		// From half a unit past the largest float32, rounding gives infinity.
		if math.Abs(x) >= 0x1p128-0x1p103 {
			return Value{}, f.outOfRange(fmt.Sprint(x))
		}
		return Value{N: int64(math.Float32bits(unsignedZero(float32(x))))}, nil
	case x != math.Trunc(x):
		return Value{}, f.mismatch(fmt.Sprint(x))
	case x >= 0 && x < 0x1p64:
		return f.fromUnsigned(uint64(x))
	case x < 0 && x >= -0x1p63:
		return f.fromSigned(int64(x))
	default:
		return Value{}, f.outOfRange(fmt.Sprint(x))
	}
}

func unsignedZero[F float32 | float64](x F) F {
	if x == 0 {
		return 0
	}
	return x
}

func (f *Field) quantise(x float64) (Value, error) {
	if math.Abs(x/f.Precision) > MaxSteps {
		return Value{}, f.errorIn(fmt.Errorf("%v is out of range; a precision of %v reaches ±%v", x, f.Precision, MaxSteps*f.Precision))
	}
	steps := ToSteps(x, f.Precision)
	if f.WrapSteps > 0 {
		steps = (steps%f.WrapSteps + f.WrapSteps) % f.WrapSteps
	}
	return Value{N: steps}, nil
}

func (f *Field) fromSigned(n int64) (Value, error) {
	if n >= 0 {
		return f.fromUnsigned(uint64(n))
	}
	if f.Form == clientpb.Form_FORM_UNSIGNED || n < math.MinInt32 && f.Is32Bit() {
		return Value{}, f.outOfRange(strconv.FormatInt(n, 10))
	}
	return Value{N: n}, nil
}

func (f *Field) fromUnsigned(n uint64) (Value, error) {
	width := 64
	if f.Is32Bit() {
		width = 32
	}
	if f.Form == clientpb.Form_FORM_SIGNED {
		width--
	}
	if n>>width != 0 {
		return Value{}, f.outOfRange(strconv.FormatUint(n, 10))
	}
	return Value{N: int64(n)}, nil
}

func (f *Field) fromBig(n *big.Int) (Value, error) {
	switch {
	case n.IsInt64():
		return f.fromSigned(n.Int64())
	case n.IsUint64():
		return f.fromUnsigned(n.Uint64())
	default:
		return Value{}, f.outOfRange(n.String())
	}
}

// fromDecimal converts a number in writing. An integer keeps all its digits, even past 2^53.
func (f *Field) fromDecimal(text string) (Value, error) {
	if f.IsFloat() {
		x, err := f.parseFloat(text)
		if err != nil {
			return Value{}, err
		}
		return f.FromNumber(x)
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return f.fromSigned(n)
	}
	n, err := f.parseWhole(text)
	if err != nil {
		return Value{}, err
	}
	return f.fromBig(n)
}

func (f *Field) parseFloat(text string) (float64, error) {
	// Rounding twice, by way of a double, can miss the nearest float32.
	width := 64
	if f.Form == clientpb.Form_FORM_FLOAT {
		width = 32
	}
	x, err := strconv.ParseFloat(text, width)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, f.outOfRange(spelling.Quote(text))
	case math.IsNaN(x) || math.IsInf(x, 0):
		return 0, f.errorIn(errNotFinite)
	case err != nil || strings.ContainsAny(text, "xX_"):
		return 0, f.mismatch(spelling.Quote(text))
	default:
		return x, nil
	}
}

// parseWhole reads an integer, which may be written as 1.0 or 1e3.
func (f *Field) parseWhole(text string) (*big.Int, error) {
	// The rough value comes first, because the exact one costs time in proportion to the exponent.
	const longest = 100
	rough, err := f.parseFloat(text)
	if err != nil {
		return nil, err
	}
	if math.Abs(rough) > 0x1p65 {
		return nil, f.outOfRange(spelling.Quote(text))
	}
	if mantissa, _, _ := strings.Cut(strings.ToLower(text), "e"); !strings.ContainsAny(mantissa, "123456789") {
		return new(big.Int), nil
	}
	if math.Abs(rough) >= 1 && len(text) <= longest {
		if exact, ok := new(big.Rat).SetString(text); ok && exact.IsInt() {
			return exact.Num(), nil
		}
	}
	return nil, f.mismatch(spelling.Quote(text))
}

func (f *Field) errorIn(cause error) error {
	return fmt.Errorf("field %s: %w", f.Name, cause)
}

func (f *Field) outOfRange(got string) error {
	return fmt.Errorf("field %s: %s is out of range for %s", f.Name, got, f.Descriptor.Kind())
}

func (f *Field) mismatch(got string) error {
	return fmt.Errorf("field %s takes %s, not %s", f.Name, f.takes(), got)
}

func (f *Field) takes() string {
	switch d := f.Descriptor; {
	case d.IsMap():
		return "a JSON object of entries"
	case d.IsList():
		return "a JSON array"
	case IsRef(d.Message()):
		return `a reference, {"id": ...} or {"name": ...}`
	case d.Message() != nil:
		return "the JSON of " + string(d.Message().FullName())
	case d.Enum() != nil:
		return "a value of " + string(d.Enum().Name())
	case f.Form == clientpb.Form_FORM_BOOL:
		return "true or false"
	case f.Form == clientpb.Form_FORM_STRING:
		return "a string"
	case f.Form == clientpb.Form_FORM_BYTES:
		return "bytes as a base64 string"
	case f.IsFloat():
		return "a number"
	default:
		return "a whole number"
	}
}
