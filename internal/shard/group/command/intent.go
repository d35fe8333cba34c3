package command

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodefield"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A transaction's commands are checked at one time and take effect at another, when they can no longer be refused. So
// the commands for an entity are first worked out into an intent: the values, owner and fate that they come to.

// planIntent runs a transaction's commands for one entity on a copy. The intent is a lock that has yet to be given a name.
func (p *Processor) planIntent(r *request, e *entity.Entity) (*nodepb.Lock, *clientpb.Failure) {
	intent := &nodepb.Lock{User: r.GetUser()}
	copied := e.Scratch()
	for i, command := range r.GetBody().GetTransact().GetCommands() {
		if command.GetId() != e.ID {
			continue
		}
		if failure := p.planCommand(partOf(r.Command, command), copied, intent); failure != nil {
			p.noteRefusedPart(r, e, command, failure)
			return nil, failure.At(i)
		}
	}
	return intent, nil
}

// transactionCause is how a watch names what a user's transaction does.
func transactionCause(user string) entity.Cause { return entity.Cause{Rule: "transact", User: user} }

func (p *Processor) noteRefusedPart(r *request, e *entity.Entity, part *clientpb.Command, failure *clientpb.Failure) {
	outer := p.Store.Cause
	p.Store.Cause = transactionCause(r.GetUser())
	p.Store.Watches.NoteRefusal(e, part, failure)
	p.Store.Cause = outer
}

// partOf returns one of a transaction's commands, as if the transaction's sender had given it alone.
func partOf(step *nodepb.Command, body *clientpb.Command) *request {
	return &request{Command: &nodepb.Command{Body: body, User: step.GetUser(), Role: step.GetRole(), Maps: step.GetMaps(), Attempt: 1}}
}

func (p *Processor) planCommand(r *request, copied *entity.Entity, intent *nodepb.Lock) *clientpb.Failure {
	if !world.MapAllowed(r.GetMaps(), p.k.Key.Map) {
		return clientpb.Failf(forbidden, "the token does not allow the entity's map")
	}
	switch op := r.GetBody().GetOp().(type) {
	case *clientpb.Command_Set:
		return p.planSet(r, copied, op.Set, intent)
	case *clientpb.Command_Own:
		copied.Owner, intent.Owner = op.Own.GetOwner(), new(op.Own.GetOwner())
	case *clientpb.Command_Destroy:
		intent.Destroys = true
	default:
		return clientpb.Failf(invalid, "a transaction takes only set, own, spawn and destroy")
	}
	return nil
}

func (p *Processor) planSet(r *request, copied *entity.Entity, set *clientpb.Set, intent *nodepb.Lock) *clientpb.Failure {
	// The lock does not cover other fields, so even a condition on one might no longer hold at the commit.
	for _, field := range namedFields(copied.Type(), set) {
		if !field.Transactional {
			return clientpb.Failf(invalid, "%s of a %s is not transactional, so a transaction cannot write or test it; give the field that option",
				field.Name, copied.Type().Name)
		}
	}
	writes, failure := r.planWrites(p.k, copied, set, nil)
	if failure != nil {
		return failure
	}
	if failure := r.checkConditions(copied, set.GetConditions()); failure != nil {
		return failure
	}
	for _, w := range writes {
		copied.Values[w.field.Index] = w.value
		if w.field.Precision > 0 {
			copied.SetRemainder(w.field, w.remainder)
			intent.Remainders = slices.DeleteFunc(intent.Remainders, func(earlier *nodepb.FieldRemainder) bool { return earlier.GetTag() == w.field.Tag })
			intent.Remainders = append(intent.Remainders, &nodepb.FieldRemainder{Tag: w.field.Tag, Remainder: w.remainder})
		}
		intent.Writes = slices.DeleteFunc(intent.Writes, func(earlier *nodepb.Field) bool { return earlier.GetTag() == w.field.Tag })
		intent.Writes = append(intent.Writes, copied.EncodeField(w.field, w.value))
	}
	return nil
}

// namedFields returns the fields that a set writes, edits or tests. It leaves out names that the type lacks.
func namedFields(typ *schema.Type, set *clientpb.Set) (fields []*schema.Field) {
	add := func(name string) {
		if field, err := typ.Field(name); err == nil {
			fields = append(fields, field)
		}
	}
	for _, write := range slices.Concat(set.GetFields(), set.GetConditions()) {
		add(write.GetField())
	}
	for _, edit := range set.GetEdits() {
		add(edit.GetField())
	}
	return fields
}

// knowsIntent is false if the intent was planned by a shard with a newer version of the world.
func knowsIntent(e *entity.Entity, intent *nodepb.Lock) bool {
	unknownField := func(write *nodepb.Field) bool {
		field := e.Type().FieldByTag(write.GetTag())
		if field == nil {
			return !e.Type().DroppedTag(write.GetTag())
		}
		_, overflows := nodefield.Read(field, write)
		return overflows || e.Overflows(field)
	}
	return !e.Table.Foreign && !slices.ContainsFunc(intent.GetWrites(), unknownField)
}

func remainderOf(intent *nodepb.Lock, tag uint64) float64 {
	for _, kept := range intent.GetRemainders() {
		if kept.GetTag() == tag {
			return kept.GetRemainder()
		}
	}
	return 0
}

// applyIntent runs no rule, so that none sees the entity before all that changes with it. OnDestroy is left to runRemains.
func (p *Processor) applyIntent(e *entity.Entity, intent *nodepb.Lock) {
	outer := p.Store.Cause
	p.Store.Cause = transactionCause(intent.GetUser())
	var writes []fieldWrite
	for _, write := range intent.GetWrites() {
		if field := e.Type().FieldByTag(write.GetTag()); field != nil {
			value, _ := nodefield.Read(field, write)
			writes = append(writes, fieldWrite{field, value, remainderOf(intent, write.GetTag())})
		}
	}
	rotated := p.writeAll(e, intent.GetUser(), writes)
	if rotated {
		p.Store.SyncAttachments(e, false)
	}
	if intent.Owner != nil {
		p.own(e, intent.GetOwner())
	}
	if intent.GetDestroys() {
		p.Handovers.Discard(e)
		p.keepRemains(e)
	}
	p.Store.Cause = outer
}
