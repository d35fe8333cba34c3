package entity

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Cause is why entities are being changed. Logs and watches name it. Whoever starts a command or a rule sets
// Store.Cause, and puts the old one back afterwards.
type Cause struct {
	Rule string
	// Entity is the one for which the rule runs, or zero.
	Entity uint64
	// User gave the command, or the command that set the rule off.
	User string
}

// Encode returns nil for no cause.
func (c Cause) Encode() *nodepb.Cause {
	if c == (Cause{}) {
		return nil
	}
	return &nodepb.Cause{Rule: c.Rule, Entity: c.Entity, User: c.User}
}

// DecodeCause takes nil.
func DecodeCause(c *nodepb.Cause) Cause { return Cause{c.GetRule(), c.GetEntity(), c.GetUser()} }

// These are the messages of LogFailure.
const (
	SendFailed     = "a rule's command failed"
	PromiseRefused = "a promised command was refused"
)

// failureKind is the failures that share one line in the shard's log.
type failureKind struct {
	rule, op string
	code     clientpb.Code
}

type failureCount struct {
	loggedAt time.Time
	unlogged int
}

// LogFailure tells of a rule's command that has failed. Often the rule has long returned, so nobody else would know.
// A rule that fails in every tick does not flood the log.
func (s *Store) LogFailure(message string, cause Cause, command *clientpb.Command, failure *clientpb.Failure) {
	// If the command was to the rule's own entity, the watch has the refusal already.
	if e := s.Watches.Watched(cause.Entity); e != nil && e.ID != command.GetId() {
		s.Watches.add(e, &nodepb.WatchLine{Kind: nodepb.LineRefusal, Name: describeSent(command), Text: describeFailure(failure)}, cause)
	}
	if s.failures == nil {
		s.failures = map[failureKind]failureCount{}
	}
	kind := failureKind{cause.Rule, command.Spec().Name, failure.GetCode()}
	count := s.failures[kind]
	if s.k.Now.Sub(count.loggedAt) < logic.PanicLogEvery {
		s.failures[kind] = failureCount{count.loggedAt, count.unlogged + 1}
		return
	}
	s.failures[kind] = failureCount{loggedAt: s.k.Now}
	s.k.Log.Warn(message, "rule", cause.Rule, "entity", schema.FormatID(cause.Entity), "group", s.k.Name,
		"command", describeOp(command), "target", schema.FormatID(command.GetId()), "cause", describeFailure(failure), "unlogged", count.unlogged)
}
