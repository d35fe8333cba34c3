package game

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	defaultServiceTimeout     = 5 * time.Second
	maxServiceTimeout         = time.Hour
	defaultServiceConcurrency = 64
	// maxServiceResult bounds a result and an error's message, since a group stores them.
	maxServiceResult = 256 << 10
)

// Service names an outside service, such as a payment provider, that takes arguments of type A and gives a result of
// type R. Both are stored as JSON. Keep it in a package's variable.
type Service[A, R any] struct {
	Name string
	// Timeout is the deadline of one attempt. Zero means five seconds.
	Timeout time.Duration
	// Concurrency bounds the attempts that one shard runs at a time. Zero means 64.
	Concurrency int
}

// Declare gives the service its function. The function is no rule: it may block until its context ends, and it
// runs on many goroutines at once.
//
// The function is repeated with the same key until it has an outcome, perhaps on another shard or while an earlier attempt
// still runs. So the service must act only once for each key. An outcome is a result, or an error with a [client.Code]
// that refuses for good, such as [client.ErrForbidden]. Any other error and a panic are logged, and lead to a repeat.
func (s Service[A, R]) Declare(l *Logic, run func(ctx context.Context, key string, args A) (R, error)) {
	attempt := func(ctx context.Context, types *schema.Schema, key, text string) (result string, failure *clientpb.Failure) {
		defer func() {
			if cause := recover(); cause != nil {
				result, failure = "", serviceFailure(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		args, err := decode[A](types, text)
		if err != nil {
			return "", serviceFailure(fmt.Errorf("the stored arguments do not fit the service: %w", err))
		}
		value, err := run(ctx, key, args)
		if err == nil {
			result, err = schema.GoToJSON(value)
		}
		if len(result) > maxServiceResult {
			return "", serviceFailure(fmt.Errorf("the result has %d bytes, and at most %d can be stored", len(result), maxServiceResult))
		}
		return result, serviceFailure(err)
	}
	requireStorable[A](l, "service "+s.Name)
	requireStorable[R](l, "service "+s.Name)
	l.declarations().Add("service "+s.Name, func(types *schema.Schema, rules *logic.Rules) error {
		switch {
		case s.Name == "" || rules.Services[s.Name] != nil:
			return errors.New("each service needs a name of its own")
		case s.Timeout < 0 || s.Timeout > maxServiceTimeout || s.Concurrency < 0:
			return errors.New("its Timeout must be from zero to an hour, and its Concurrency must not be negative")
		}
		rules.Services[s.Name] = &logic.Service{
			Timeout: cmp.Or(s.Timeout, defaultServiceTimeout), Concurrency: cmp.Or(s.Concurrency, defaultServiceConcurrency),
			Run: func(ctx context.Context, key, text string) (string, *clientpb.Failure) {
				return attempt(ctx, types, key, text)
			},
		}
		return nil
	})
}

// serviceFailure gives the code unknown to each error that leaves open whether the service will act.
func serviceFailure(err error) *clientpb.Failure {
	if err == nil {
		return nil
	}
	failure := failureOf(err)
	failure.Message = strings.ToValidUTF8(failure.GetMessage()[:min(len(failure.GetMessage()), maxServiceResult)], "?")
	code, coded := errors.AsType[client.Code](err)
	if !coded || code == client.ErrUnavailable || code == client.ErrRateLimited {
		failure.Code = clientpb.Code_CODE_UNKNOWN
	}
	return failure
}

// Await is [Context.Await] for a call to the service. The call is made only once the rule's changes are stored.
func (s Service[A, R]) Await(c Context, args A, then Then) error {
	text, err := schema.GoToJSON(args)
	if err != nil {
		return &client.Error{Code: client.ErrInvalid, Message: fmt.Sprintf("the arguments of service %q: %v", s.Name, err)}
	}
	return c.await(logic.Request{Service: s.Name, Args: text}, then)
}

// Result reads the outcome of a call to the service. Its error is always the service's refusal: a result that R cannot
// read is a panic, so that no continuation gives a refund for a call that took effect.
func (s Service[A, R]) Result(outcome Outcome) (result R, err error) {
	if outcome.Err != nil {
		return result, outcome.Err
	}
	result, err = decode[R](outcome.types, string(outcome.Reply.Result))
	must(err)
	return result, nil
}
