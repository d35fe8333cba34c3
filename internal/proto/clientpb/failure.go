// Package clientpb is the generated code of the client protocol.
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
