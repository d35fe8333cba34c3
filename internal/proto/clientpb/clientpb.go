// Package clientpb is the client protocol: the code generated from proto/ambit/client, the table of ops
// (ops.go), and a decoder of moves. It knows nothing of nodes or of any one world.
package clientpb

import "fmt"

// Failf returns a failure with a formatted message.
func Failf(code Code, format string, args ...any) *Failure {
	return &Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns the failure for input that err refuses.
func Invalid(err error) *Failure {
	return &Failure{Code: Code_CODE_INVALID, Message: err.Error()}
}

// Metres returns the point's coordinates. A nil point is the origin.
func (x *Point) Metres() [3]float64 {
	return [3]float64{x.GetX(), x.GetY(), x.GetZ()}
}

// PointAt is the inverse of Metres.
func PointAt(metres [3]float64) *Point {
	return &Point{X: metres[0], Y: metres[1], Z: metres[2]}
}

// NoEntity returns the failure for an entity that does not exist, or that the asker must not learn of.
func NoEntity(id uint64) *Failure {
	return Failf(Code_CODE_NOT_FOUND, "there is no entity %016x", id)
}

// Matches reports whether the list wants entities of this type and owner.
func (x *List) Matches(typeName, owner string) bool {
	return (x.GetType() == "" || x.GetType() == typeName) && (x.GetOwner() == "" || x.GetOwner() == owner)
}

// Corners returns the lowest and the highest corner of the list's box.
func (x *List) Corners() (low, high [3]float64) {
	for i, corner := range x.GetBox() {
		for axis, m := range corner.Metres() {
			if i == 0 || m < low[axis] {
				low[axis] = m
			}
			if i == 0 || m > high[axis] {
				high[axis] = m
			}
		}
	}
	return low, high
}

// Encloses reports whether a point is in the list's box, or the list has none.
func (x *List) Encloses(metres [3]float64) bool {
	low, high := x.Corners()
	for axis, m := range metres {
		if m < low[axis] || m > high[axis] {
			return len(x.GetBox()) == 0
		}
	}
	return true
}
