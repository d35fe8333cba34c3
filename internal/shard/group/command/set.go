package command

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// These bound how long one set holds the group.
const (
	maxEdits       = 1024
	maxPlayerEdits = 64
)

type fieldWrite struct {
	field *schema.Field
	value schema.Value
	// remainder is what rounding has left over of a number.
	remainder float64
}

// set checks everything before it changes anything.
func (p *Processor) set(r *request, e *entity.Entity, set *clientpb.Set) *clientpb.Failure {
	if !r.byServer() && e.Owner != r.GetUser() {
		return clientpb.Failf(notAuthority, "only its owner and servers may write to an entity")
	}
	var buffer [8]fieldWrite
	writes, failure := r.planWrites(p.k, e, set, buffer[:0])
	if failure != nil {
		return failure
	}
	moves := set.GetAt() != nil || set.GetOffset() != nil
	at := e.At
	if moves {
		at, failure = p.planMove(r, e, set)
		if failure != nil {
			return failure
		}
	}
	if failure := r.checkConditions(e, set.GetConditions()); failure != nil {
		return failure
	}
	if moves && !r.byServer() && e.Type().MaxSpeed > 0 {
		if failure := p.spendTravel(r, e, at); failure != nil {
			return failure
		}
	}

	if !r.byServer() && len(e.Table.Rules.Validators) > 0 {
		// Logic runs only in a watched group, so a player could otherwise escape validators by having no view.
		p.Feed.NoteWatched()
	}
	rotated := p.writeAll(e, r.GetUser(), writes)
	p.Store.Move(e, at)
	if moves {
		p.Store.KeepPositionRemainder(e, entity.PositionRemainder(p.Store.GeometryOf(e), e, set.GetAt().Metres(), r.byRule()))
	}
	if moves || rotated {
		p.Store.SyncAttachments(e, moves)
	}
	if offset := set.GetOffset(); offset != nil {
		e.MutableExtra().Offset = offset.Metres()
	}
	if moves && !r.byServer() && e.Extra().Parent != 0 && p.Store.FarFromRoot(e) {
		p.Store.Detach(e)
	}
	return nil
}

// writeAll reports whether it wrote the heading.
func (p *Processor) writeAll(e *entity.Entity, user string, writes []fieldWrite) (rotated bool) {
	for i, w := range writes {
		// One set is one write to each field, though it may both write and edit it.
		if slices.ContainsFunc(writes[i+1:], func(later fieldWrite) bool { return later.field == w.field }) {
			continue
		}
		p.Store.Write(e, w.field, w.field.Overwrite(e.Values[w.field.Index], w.value))
		p.Store.KeepRemainder(e, w.field, w.remainder)
		rotated = rotated || w.field == e.Type().Heading
		if w.field.Notify == clientpb.Notify_NOTIFY_ALWAYS {
			p.Feed.Emit(e, &nodepb.Event{From: user, Written: e.EncodeField(w.field, w.value)})
		}
	}
	return rotated
}

// planWrites checks a set's writes and edits, and appends the values that they come to.
func (r *request) planWrites(k *grain.Kernel, e *entity.Entity, set *clientpb.Set, writes []fieldWrite) ([]fieldWrite, *clientpb.Failure) {
	mostEdits := maxPlayerEdits
	if r.byServer() {
		mostEdits = maxEdits
	}
	if len(set.GetEdits()) > mostEdits || len(set.GetFields()) > maxEdits {
		return nil, clientpb.Failf(tooLarge, "a set may have at most %d fields and %d edits", maxEdits, mostEdits)
	}
	for _, write := range set.GetFields() {
		field, failure := r.writable(e, write.GetField())
		if failure != nil && r.passesOver(e, write.GetField()) {
			continue
		} else if failure != nil {
			return nil, failure
		}
		value, err := field.FromWrite(write)
		if err != nil {
			return nil, clientpb.Invalid(err)
		}
		writes = append(writes, fieldWrite{field, value, entity.FieldRemainder(field, write.GetNumber(), r.byRule())})
	}
	writes, failure := r.planEdits(k, e, set.GetEdits(), writes)
	if failure != nil {
		return nil, failure
	}
	return writes, cmp.Or(checkSizes(k, e, writes), checkGrowth(k, e, writes))
}

// planEdits makes all the edits of one field together, so that the field is copied only once.
func (r *request) planEdits(k *grain.Kernel, e *entity.Entity, edits []*clientpb.Edit, writes []fieldWrite) ([]fieldWrite, *clientpb.Failure) {
	if len(edits) == 0 {
		return writes, nil
	}
	var fields []*schema.Field
	byField := map[*schema.Field][]*clientpb.Edit{}
	for _, edit := range edits {
		field, failure := r.writable(e, edit.GetField())
		if failure != nil && r.passesOver(e, edit.GetField()) {
			continue
		} else if failure != nil {
			return nil, failure
		}
		if limit := k.World.Limits.FieldBytes; int(edit.GetSplice().GetOffset()) > limit {
			return nil, clientpb.Failf(tooLarge, "the offset into %s is past the limit field_bytes, %d", field.Name, limit)
		}
		if byField[field] == nil {
			fields = append(fields, field)
		}
		byField[field] = append(byField[field], edit)
	}
	for _, field := range fields {
		edited, err := planned(e, field, writes).edit(e, byField[field])
		if err != nil {
			return nil, schema.EditFailure(err)
		}
		writes = append(writes, edited)
	}
	return writes, nil
}

// edit lets adds that are finer than the field's precision add up. The exception is a field that its owner writes. The
// owner's replica makes each add itself and is sent no echo, so the group must round just as the replica does.
func (w fieldWrite) edit(e *entity.Entity, edits []*clientpb.Edit) (edited fieldWrite, err error) {
	edited.field = w.field
	if w.field.Precision == 0 || w.field.ClientWrites && e.Owner != "" {
		edited.value, err = w.field.Edit(w.value, edits...)
	} else {
		edited.value, edited.remainder, err = w.field.AddExactly(w.value, w.remainder, edits)
	}
	return edited, err
}

// planned returns how a field stands after some writes.
func planned(e *entity.Entity, field *schema.Field, writes []fieldWrite) fieldWrite {
	for _, w := range slices.Backward(writes) {
		if w.field == field {
			return w
		}
	}
	return fieldWrite{field, e.Values[field.Index], e.Remainder(field)}
}

// checkSizes tests only a total that grows, so an entity that is over a lowered limit can still be changed.
func checkSizes(k *grain.Kernel, e *entity.Entity, writes []fieldWrite) *clientpb.Failure {
	limits := &k.World.Limits
	var grows [schema.SizeTotals]bool
	for _, w := range writes {
		if len(w.value.Data) > limits.FieldBytes {
			return clientpb.Failf(tooLarge, "%s would be %d bytes; the limit field_bytes is %d", w.field.Name, len(w.value.Data), limits.FieldBytes)
		}
		if len(w.value.Data) > len(e.Values[w.field.Index].Data) {
			grows[w.field.SizeTotal()] = true
		}
	}
	if !slices.Contains(grows[:], true) {
		return nil
	}
	var totals [schema.SizeTotals]int
	for _, field := range e.Type().Fields {
		totals[field.SizeTotal()] += len(planned(e, field, writes).value.Data)
	}
	for i, total := range totals {
		if grows[i] && total > limits.EntityBytes {
			return clientpb.Failf(tooLarge, "the entity would be larger than the limit entity_bytes, %d", limits.EntityBytes)
		}
	}
	return nil
}

func (r *request) writable(e *entity.Entity, name string) (*schema.Field, *clientpb.Failure) {
	field, err := e.Type().Field(name)
	if err != nil {
		return nil, clientpb.Invalid(err)
	}
	return field, r.checkWritable(e, field)
}

func (r *request) checkWritable(e *entity.Entity, field *schema.Field) *clientpb.Failure {
	if failure := r.checkAuthority(e, field.ClientWrites, field.Name); failure != nil {
		return failure
	}
	if e.Overflows(field) {
		return clientpb.Failf(unavailable, "%s holds a number that is too large for this shard's version of the world", field.Name)
	}
	return nil
}

// passesOver reports whether a write is left out, and not refused. Game logic may have promised the write before its field
// was dropped, and the rest of that promise must still be kept.
func (r *request) passesOver(e *entity.Entity, name string) bool {
	return r.byServer() && r.GetUser() == "" && e.Type().Dropped(name)
}

func (r *request) checkAuthority(e *entity.Entity, clientWrites bool, what string) *clientpb.Failure {
	switch {
	case !clientWrites && !r.byServer():
		return clientpb.Failf(notAuthority, "the server has authority over %s of a %s", what, e.Type().Name)
	case clientWrites && e.Owner != "" && e.Owner != r.GetUser() && r.GetBody().GetSpawn() == nil:
		return clientpb.Failf(notAuthority, "the owner has authority over %s of a %s", what, e.Type().Name)
	default:
		return nil
	}
}

func (r *request) checkConditions(e *entity.Entity, conditions []*clientpb.Write) *clientpb.Failure {
	for _, condition := range conditions {
		field, err := e.Type().Field(condition.GetField())
		if err != nil {
			return clientpb.Invalid(err)
		}
		if field.Audience == schema.Servers && !r.byServer() {
			return clientpb.Failf(forbidden, "only a server may test %s", field.Name)
		}
		want, err := field.FromWrite(condition)
		if err != nil {
			return clientpb.Invalid(err)
		}
		if field.Content(e.Values[field.Index]) != want {
			return clientpb.Failf(conflict, "%s does not have the value that the command requires", field.Name)
		}
	}
	return nil
}

func (p *Processor) planMove(r *request, e *entity.Entity, set *clientpb.Set) (schema.Steps, *clientpb.Failure) {
	if failure := r.checkAuthority(e, e.Type().ClientMoves, "the position"); failure != nil {
		return e.At, failure
	}
	metres := set.GetAt().Metres()
	if offset := set.GetOffset(); offset != nil {
		parent := p.Store.Parent(e)
		if parent == nil || set.GetAt() != nil {
			return e.At, clientpb.Failf(invalid, "an offset is for an attached entity, and takes the place of at")
		}
		metres = parent.OffsetToMap(offset.Metres())
	}
	at, err := p.Store.GeometryOf(e).Quantise(e.Type(), metres)
	if err != nil {
		return e.At, clientpb.Invalid(err)
	}
	switch grant := set.GetGrant(); {
	case grant != 0 && grant < uint64(e.Grant):
		return e.At, clientpb.Failf(conflict, "the move was sent before its sender knew that the server had placed the entity")
	case grant == 0 && e.Teleports > 0 && !r.byServer():
		return e.At, clientpb.Failf(conflict, "the entity has been teleported, and the sender cannot know where to; bring it into view first")
	}
	return at, nil
}

// smallGrowth is how many bytes a write may add while memory is full, so that ordinary play goes on.
const smallGrowth = 64

func noMemory() *clientpb.Failure {
	return clientpb.Failf(unavailable, "the shard is near its memory limit, and takes nothing that needs more; add shards, or give them more memory")
}

// checkGrowth refuses writes that would make an entity larger while the shard has no memory for that.
func checkGrowth(k *grain.Kernel, e *entity.Entity, writes []fieldWrite) *clientpb.Failure {
	if len(writes) == 0 || !k.Memory.Reaches(memory.Full) {
		return nil
	}
	growth := 0
	for _, field := range e.Type().Fields {
		growth += len(planned(e, field, writes).value.Data) - len(e.Values[field.Index].Data)
	}
	if growth > smallGrowth || growth > 0 && k.Memory.Reaches(memory.Critical) {
		return noMemory()
	}
	return nil
}

// An honest player's moves do not arrive evenly: after a stall, a reconnect or a fail-over, seconds of
// running come at once. So max_speed is a budget. Each move spends the time that it takes at that speed,
// and an entity may not spend time that has yet to pass.

const (
	// speedBurst is how much unspent time an entity saves up. It covers a stalled link or a reconnect. A cheat
	// can feign those, so speedBurst also sets the longest jump. The time for which a gateway could not reach the
	// entity's group is allowed on top, since no client can feign that.
	speedBurst = 5 * time.Second
	// firstBurst is what a new entity starts with.
	firstBurst = time.Second
)

// spendTravel refuses a move that is too fast. The new grant voids the moves that follow from it,
// and sends the owner back.
func (p *Processor) spendTravel(r *request, e *entity.Entity, to schema.Steps) *clientpb.Failure {
	to = p.Store.Map.Geometry.NearestSteps(e.Type(), to, e.At)
	var squared float64
	for axis := range to {
		steps := float64(to[axis] - e.At[axis])
		squared += steps * steps
	}
	typ, now := e.Type(), p.k.Now.UnixMicro()
	metres := math.Sqrt(squared) * typ.Precision
	saved := speedBurst + time.Duration(r.GetWaited())*time.Millisecond
	departs := max(now-saved.Microseconds(), min(e.MutableExtra().TravelledBy, now))
	arrives := float64(departs) + metres/typ.MaxSpeed*1e6
	if arrives > float64(now) {
		e.Grant++
		p.Store.TouchHeader(e)
		return clientpb.Failf(forbidden, "a move of %.2f m is faster than the max_speed of %v m/s", metres, typ.MaxSpeed)
	}
	p.Store.SetTravelledBy(e, int64(arrives))
	return nil
}
