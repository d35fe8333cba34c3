package logic

import (
	"context"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Request is what a rule waits for. One of Command, Open and Service is set.
type Request struct {
	Command *clientpb.Command
	// Open is an instance to bring into being.
	Open string
	// Service is the name of an outside service, and Args is JSON.
	Service, Args string
}

// Then is where a rule goes on. The zero Then is nowhere.
type Then struct {
	// Name is the continuation's, and Data is JSON.
	Name, Data string
	// Entity is zero for a continuation that runs in the map's own group.
	Entity uint64
}

// Resume is the body of a continuation. Its results are the caller's reply, if the continuation replies.
type Resume func(s Scope, e Entity, data string, outcome *clientpb.Reply) (result string, failure *clientpb.Failure)

// Continuation is a rule that gets the outcome of a request.
type Continuation struct {
	// Method is the call to which it replies, or "".
	Method string
	// OnMap means that it runs with no entity.
	OnMap bool
	Run   Resume
	// IfDestroyed runs with no entity, in place of Run, if the entity has been destroyed. It may be nil.
	IfDestroyed Resume
}

// Service is an outside service. Only shells may call Run, since it blocks.
type Service struct {
	// Timeout bounds one attempt, and Concurrency the attempts that one shard runs at a time.
	Timeout     time.Duration
	Concurrency int
	// Run does not panic. The code unknown means that there is no outcome yet, and so that the call must be repeated.
	Run func(ctx context.Context, key, args string) (result string, failure *clientpb.Failure)
}

// ContinuationNamed returns nil if the game has none of that name.
func (r *Rules) ContinuationNamed(name string) *Continuation {
	if r == nil {
		return nil
	}
	return r.Continuations[name]
}

// ServiceNamed returns nil if the game has none of that name.
func (r *Rules) ServiceNamed(name string) *Service {
	if r == nil {
		return nil
	}
	return r.Services[name]
}
