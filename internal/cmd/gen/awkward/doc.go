// Package awkward is the generated code of a world with every kind of value and the worst names.
// It is checked in so that the compiler and the tests can judge it.
package awkward

//go:generate go run github.com/ambit-net/ambit/cmd/ambit gen . --go .
