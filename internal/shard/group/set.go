package group

import (
	"cmp"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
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
}

// set checks everything before it changes anything.
func (g *Group) set(r *request, it *item, set *clientpb.Set) *clientpb.Failure {
	if !r.byServer() && it.owner != r.GetUser() {
		return clientpb.Failf(notAuthority, "only its owner and servers may write to an entity")
	}
	var room [8]fieldWrite
	writes, failure := g.planWrites(r, it, set, room[:0])
	if failure != nil {
		return failure
	}
	moves := set.GetAt() != nil || set.GetOffset() != nil
	at := it.at
	if moves {
		if at, failure = g.planMove(r, it, set); failure != nil {
			return failure
		}
	}
	if failure = r.checkConditions(it, set.GetConditions()); failure != nil {
		return failure
	}
	if moves && !r.byServer() && it.typ().MaxSpeed > 0 {
		if failure = g.spendTravel(r, it, at); failure != nil {
			return failure
		}
	}

	if !r.byServer() && len(it.array.rules.Validators) > 0 {
		// Or a player could escape validators by having no view.
		g.play.watchedUntil = g.k.Now.Add(feedLease)
	}
	turned := g.writeAll(it, r.GetUser(), writes)
	g.move(it, at)
	if moves || turned {
		g.reseat(it, moves)
	}
	if offset := set.GetOffset(); offset != nil {
		it.extra().offset = offset.Metres()
	}
	if moves && !r.byServer() && it.peek().parent != 0 && g.offLeash(it) {
		g.detach(it)
	}
	return nil
}

func (g *Group) writeAll(it *item, user string, writes []fieldWrite) (turned bool) {
	for i, w := range writes {
		// One set is one write to each field, though it may both write and edit it.
		if slices.ContainsFunc(writes[i+1:], func(later fieldWrite) bool { return later.field == w.field }) {
			continue
		}
		g.write(it, w.field, w.value)
		turned = turned || w.field == it.typ().Heading
		if w.field.Notify == clientpb.Notify_NOTIFY_ALWAYS {
			g.emit(it, &nodepb.Event{From: user, Written: encodeField(w.field, w.value)})
		}
	}
	return turned
}

func (g *Group) planWrites(r *request, it *item, set *clientpb.Set, writes []fieldWrite) ([]fieldWrite, *clientpb.Failure) {
	mostEdits := maxPlayerEdits
	if r.byServer() {
		mostEdits = maxEdits
	}
	if len(set.GetEdits()) > mostEdits || len(set.GetFields()) > maxEdits {
		return nil, clientpb.Failf(tooLarge, "a set may have at most %d fields and %d edits", maxEdits, mostEdits)
	}
	for _, write := range set.GetFields() {
		field, failure := r.writable(it, write.GetField())
		if failure != nil {
			return nil, failure
		}
		value, err := field.FromWrite(write)
		if err != nil {
			return nil, clientpb.Invalid(err)
		}
		writes = append(writes, fieldWrite{field, value})
	}
	writes, failure := g.planEdits(r, it, set.GetEdits(), writes)
	if failure != nil {
		return nil, failure
	}
	return writes, cmp.Or(g.checkSizes(it, writes), g.checkGrowth(it, writes))
}

// planEdits makes all the edits of one field together, so that the field is copied only once.
func (g *Group) planEdits(r *request, it *item, edits []*clientpb.Edit, writes []fieldWrite) ([]fieldWrite, *clientpb.Failure) {
	if len(edits) == 0 {
		return writes, nil
	}
	var fields []*schema.Field
	byField := map[*schema.Field][]*clientpb.Edit{}
	for _, edit := range edits {
		field, failure := r.writable(it, edit.GetField())
		if failure != nil {
			return nil, failure
		}
		if limit := g.k.World.Limits.FieldBytes; int(edit.GetSplice().GetOffset()) > limit {
			return nil, clientpb.Failf(tooLarge, "the offset into %s is past the limit field_bytes, %d", field.Name, limit)
		}
		if byField[field] == nil {
			fields = append(fields, field)
		}
		byField[field] = append(byField[field], edit)
	}
	for _, field := range fields {
		value, err := field.Edit(planned(it, field, writes), byField[field]...)
		if err != nil {
			return nil, clientpb.Invalid(err)
		}
		writes = append(writes, fieldWrite{field, value})
	}
	return writes, nil
}

// planned returns the value that a field has after some writes.
func planned(it *item, field *schema.Field, writes []fieldWrite) schema.Value {
	for i := len(writes) - 1; i >= 0; i-- {
		if writes[i].field == field {
			return writes[i].value
		}
	}
	return it.values[field.Index]
}

// checkSizes tests only a total that grows, so an entity that is over a lowered limit can still be changed.
func (g *Group) checkSizes(it *item, writes []fieldWrite) *clientpb.Failure {
	limits := &g.k.World.Limits
	var grows [schema.SizeTotals]bool
	for _, w := range writes {
		if len(w.value.Data) > limits.FieldBytes {
			return clientpb.Failf(tooLarge, "%s would be %d bytes; the limit field_bytes is %d", w.field.Name, len(w.value.Data), limits.FieldBytes)
		}
		if len(w.value.Data) > len(it.values[w.field.Index].Data) {
			grows[w.field.SizeTotal()] = true
		}
	}
	if !slices.Contains(grows[:], true) {
		return nil
	}
	var totals [schema.SizeTotals]int
	for _, field := range it.typ().Fields {
		totals[field.SizeTotal()] += len(planned(it, field, writes).Data)
	}
	for i, total := range totals {
		if grows[i] && total > limits.EntityBytes {
			return clientpb.Failf(tooLarge, "the entity would be larger than the limit entity_bytes, %d", limits.EntityBytes)
		}
	}
	return nil
}

func (r *request) writable(it *item, name string) (*schema.Field, *clientpb.Failure) {
	field, err := it.typ().Field(name)
	if err != nil {
		return nil, clientpb.Invalid(err)
	}
	return field, r.checkAuthority(it, field.ClientWrites, name)
}

func (r *request) checkAuthority(it *item, clientWrites bool, what string) *clientpb.Failure {
	switch {
	case !clientWrites && !r.byServer():
		return clientpb.Failf(notAuthority, "the server has authority over %s of a %s", what, it.typ().Name)
	case clientWrites && it.owner != "" && it.owner != r.GetUser() && r.GetBody().GetSpawn() == nil:
		return clientpb.Failf(notAuthority, "the owner has authority over %s of a %s", what, it.typ().Name)
	default:
		return nil
	}
}

func (r *request) checkConditions(it *item, conditions []*clientpb.Write) *clientpb.Failure {
	for _, condition := range conditions {
		field, err := it.typ().Field(condition.GetField())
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
		if it.values[field.Index] != want {
			return clientpb.Failf(conflict, "%s does not have the value that the command requires", field.Name)
		}
	}
	return nil
}

func (g *Group) planMove(r *request, it *item, set *clientpb.Set) (schema.Steps, *clientpb.Failure) {
	if failure := r.checkAuthority(it, it.typ().ClientMoves, "the position"); failure != nil {
		return it.at, failure
	}
	metres := set.GetAt().Metres()
	if offset := set.GetOffset(); offset != nil {
		parent := g.byID[it.peek().parent]
		if parent == nil || set.GetAt() != nil {
			return it.at, clientpb.Failf(invalid, "an offset is for an attached entity, and takes the place of at")
		}
		metres = parent.place(offset.Metres())
	}
	at, err := it.typ().Quantise(metres)
	if err != nil {
		return it.at, clientpb.Invalid(err)
	}
	if grant := set.GetGrant(); grant != 0 && grant < uint64(it.grant) {
		return it.at, clientpb.Failf(conflict, "the move was sent before its sender knew that the server had placed the entity")
	} else if grant == 0 && it.teleports > 0 && !r.byServer() {
		return it.at, clientpb.Failf(conflict, "the entity has been teleported, and the sender cannot know where to; bring it into view first")
	}
	return at, nil
}
