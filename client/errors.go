package client

import (
	"errors"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

var (
	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("the client is closed")
	// ErrInCallback is what a method that waits gives to a callback, which would wait for ever.
	ErrInCallback = errors.New("a callback cannot wait for its own client; use Send, or start a goroutine")
)

// Code is the kind of a command's failure. Test for one with errors.Is.
type Code string //nolint:errname // It is the Code of an Error first.

// The codes.
const (
	ErrInvalid      Code = "invalid"
	ErrNotFound     Code = "not_found"
	ErrExists       Code = "exists"
	ErrForbidden    Code = "forbidden"
	ErrNotAuthority Code = "not_authority"
	ErrConflict     Code = "conflict"
	ErrTooLarge     Code = "too_large"
	ErrRateLimited  Code = "rate_limited"
	// ErrUnavailable means that the command was not applied.
	ErrUnavailable Code = "unavailable"
	// ErrUnknown means that the command may have been applied. Repeat it with its key.
	ErrUnknown Code = "unknown"
)

// Error returns the code's name.
func (c Code) Error() string { return string(c) }

// Error is a command's failure.
type Error struct {
	Code    Code
	Message string
	// Index says which command of a [Transact] was refused. It is nil for any other failure.
	Index *int
}

// Error returns the code and the message.
func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

func errorOf(failure *clientpb.Failure) error {
	if failure == nil {
		return nil
	}
	code := Code(enumName(failure.Code))
	if code == "" || failure.Code == clientpb.Code_CODE_UNSPECIFIED {
		code = ErrUnknown
	}
	err := &Error{Code: code, Message: failure.Message}
	if failure.Index != nil {
		err.Index = new(int(*failure.Index))
	}
	return err
}

// failureOf converts an error for the protocol. One that has no [Code] counts as invalid.
func failureOf(err error) *clientpb.Failure {
	if err == nil {
		return nil
	}
	failure := clientpb.Invalid(err)
	if coded, ok := errors.AsType[*Error](err); ok {
		failure.Message = coded.Message
		if coded.Index != nil {
			failure = failure.At(*coded.Index)
		}
	}
	if code, ok := errors.AsType[Code](err); ok {
		if number := clientpb.Code_value["CODE_"+strings.ToUpper(string(code))]; number != 0 {
			failure.Code = clientpb.Code(number)
		}
	}
	return failure
}
