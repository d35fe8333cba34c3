package group

import (
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func (it *item) header() *nodepb.Header {
	more := it.peek()
	header := &nodepb.Header{
		Type: it.typ().Name, Transient: it.typ().Transient, Name: it.name, Owner: it.owner, Spawned: it.spawned,
		Generation: uint64(it.generation), Revision: uint64(it.revision),
		Teleports: uint64(it.teleports), Grant: uint64(it.grant),
		Hidden: it.hidden, Asleep: it.asleep, Parked: it.parked, Tracked: it.tracked,
		Parent: more.parent, RelativeHeading: more.turn, BoundFor: more.boundFor, PriorAttachment: more.berth, Fences: more.fences,
		LastEvent: more.lastEvent, TravelledBy: more.travelledBy, AwaitsSpawnHooks: more.awaitsSpawnHooks,
	}
	if more.parent != 0 {
		header.Offset = clientpb.PointAt(more.offset)
	}
	return header
}

func encodeField(field *schema.Field, value schema.Value) *nodepb.Field {
	return &nodepb.Field{Tag: field.Tag, Number: value.N, Data: []byte(value.Data)}
}

// whole holds default values too, so that a later change of a default alters no stored entity.
func (it *item) whole() *nodepb.Entity {
	out := &nodepb.Entity{Id: it.id, Whole: true, Header: it.header(), X: it.at[0], Y: it.at[1], Z: it.at[2]}
	out.Fields = make([]*nodepb.Field, 0, len(it.values))
	for i, field := range it.typ().Fields {
		out.Fields = append(out.Fields, encodeField(field, it.values[i]))
	}
	out.Fields = append(out.Fields, it.peek().foreign...)
	return out
}

// change returns what the tracker has yet to send of an entity.
func (t *tracker) change(it *item) *nodepb.Entity {
	if it.fresh&t.bit != 0 {
		return it.whole()
	}
	out := &nodepb.Entity{Id: it.id, X: it.at[0], Y: it.at[1], Z: it.at[2]}
	if it.headerChanged&t.bit != 0 {
		out.Header = it.header()
	}
	for i, field := range it.typ().Fields {
		if it.changed[i]&t.bit == 0 {
			continue
		}
		value, patched := it.values[i], false
		if before, kept := t.before[fieldOf{it, i}]; kept {
			if patch, shorter := wire.Diff(before, value.Data); shorter {
				value.Data, patched = patch, true
			}
		}
		out.Fields = append(out.Fields, encodeField(field, value))
		out.Fields[len(out.Fields)-1].Patch = patched
	}
	return out
}

// appendMove appends the change in the packed form of Delta.moves, if it is only to numbers.
func (t *tracker) appendMove(moves []int64, it *item) ([]int64, bool) {
	if (it.fresh|it.headerChanged)&t.bit != 0 {
		return moves, false
	}
	out := append(moves, int64(it.id), it.at[0], it.at[1], it.at[2], 0) //nolint:gocritic // moves is returned on failure.
	count := len(out) - 1
	for i, field := range it.typ().Fields {
		if it.changed[i]&t.bit == 0 {
			continue
		}
		if field.HasData() {
			return moves, false
		}
		out = append(out, int64(field.Tag), it.values[i].N)
		out[count]++
	}
	return out, true
}

// decode makes the entity as a record or a hand-over has it, with no tracking.
func (it *item) decode(entity *nodepb.Entity) error {
	it.at = schema.Steps{entity.GetX(), entity.GetY(), entity.GetZ()}
	it.marks = decodeMarks(entity.GetMarks())
	if plans := entity.GetLogicState(); plans != nil || it.more != nil {
		it.extra().plans = plans.CloneVT()
	}
	if header := entity.GetHeader(); header != nil {
		it.decodeHeader(header)
	}
	for _, field := range entity.GetFields() {
		if err := it.decodeField(field); err != nil {
			return err
		}
	}
	return it.checkSteps()
}

// checkSteps zeroes any quantised number that only damage can have put out of range. No gateway could encode it.
func (it *item) checkSteps() (err error) {
	check := func(steps *int64) {
		if *steps < -schema.MaxSteps || *steps > schema.MaxSteps {
			*steps, err = 0, fmt.Errorf("%d steps are out of range", *steps)
		}
	}
	for axis := range it.at {
		check(&it.at[axis])
	}
	for _, field := range it.typ().Fields {
		if field.Precision != 0 {
			check(&it.values[field.Index].N)
		}
	}
	return err
}

func (it *item) decodeHeader(h *nodepb.Header) {
	it.name, it.owner, it.spawned = h.GetName(), h.GetOwner(), h.GetSpawned()
	it.generation, it.revision = uint32(h.GetGeneration()), uint32(h.GetRevision())
	it.teleports, it.grant = uint32(h.GetTeleports()), uint32(h.GetGrant())
	it.hidden, it.asleep, it.parked = h.GetHidden(), h.GetAsleep(), h.GetParked()
	it.tracked = h.GetTracked()
	if it.more != nil || h.GetPriorAttachment() != nil || len(h.GetFences()) > 0 {
		it.extra().berth, it.extra().fences = h.GetPriorAttachment(), h.GetFences()
	}
	if it.array.foreign {
		it.array.typ.Transient = h.GetTransient()
	}
	if it.more != nil || h.GetParent() != 0 || h.GetLastEvent() != 0 || h.GetTravelledBy() != 0 || h.GetAwaitsSpawnHooks() {
		more := it.extra()
		more.awaitsSpawnHooks = h.GetAwaitsSpawnHooks()
		more.parent, more.offset, more.turn = h.GetParent(), h.GetOffset().Metres(), h.GetRelativeHeading()
		more.lastEvent, more.arrivalEvent, more.travelledBy = h.GetLastEvent(), h.GetLastEvent(), h.GetTravelledBy()
	}
}

func (it *item) decodeField(in *nodepb.Field) error {
	if field := it.typ().FieldByTag(in.GetTag()); field != nil {
		value, err := wire.Resolve(it.values[field.Index], in.GetNumber(), in.GetData(), in.GetPatch())
		it.values[field.Index] = value
		return err
	}
	more := it.extra()
	i := slices.IndexFunc(more.foreign, func(f *nodepb.Field) bool { return f.GetTag() == in.GetTag() })
	if i < 0 {
		i, more.foreign = len(more.foreign), append(more.foreign, nil)
	}
	before := schema.Value{Data: string(more.foreign[i].GetData())}
	value, err := wire.Resolve(before, in.GetNumber(), in.GetData(), in.GetPatch())
	more.foreign[i] = &nodepb.Field{Tag: in.GetTag(), Number: value.N, Data: []byte(value.Data)}
	return err
}
