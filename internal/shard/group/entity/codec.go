package entity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Header encodes what an entity has beside its position and its fields.
func (e *Entity) Header() *nodepb.Header {
	extra := e.Extra()
	header := &nodepb.Header{
		Type: e.Type().StoredName(), Transient: e.Type().Transient, Name: e.Name, Owner: e.Owner, Spawned: e.Spawned,
		Generation: uint64(e.Generation), Revision: uint64(e.Revision),
		Teleports: uint64(e.Teleports), Grant: uint64(e.Grant),
		Hidden: e.Hidden, Asleep: e.Asleep, Parked: e.Parked, Tracked: e.Tracked,
		Parent: extra.Parent, RelativeHeading: extra.RelativeHeading, PriorAttachment: extra.Prior,
		BoundFor: extra.BoundFor, Fences: extra.Fences, Origin: extra.Origin, Teams: extra.Teams.List(),
		LastEvent: extra.LastEvent, TravelledBy: extra.TravelledBy, AwaitsSpawnHooks: extra.AwaitsSpawnHooks,
	}
	if extra.Parent != 0 {
		header.Offset = clientpb.PointAt(extra.Offset)
	}
	return header
}

// EncodeField encodes a value that one of the entity's fields has, or is to have.
func (e *Entity) EncodeField(field *schema.Field, value schema.Value) *nodepb.Field {
	return e.Extra().originals.Encode(field, value)
}

// Overflows reports whether a field stands for a number that only a newer version of the world can hold.
// A write that began from what this version makes of the number would destroy it.
func (e *Entity) Overflows(field *schema.Field) bool {
	return e.extra != nil && e.extra.originals.Overflows(field)
}

// Whole encodes default values too, so that a later change of a default alters no stored entity.
func (e *Entity) Whole() *nodepb.Entity {
	whole := &nodepb.Entity{Id: e.ID, Whole: true, Header: e.Header(), X: e.At[0], Y: e.At[1], Z: e.At[2]}
	whole.Fields = make([]*nodepb.Field, 0, len(e.Values))
	for i, field := range e.Type().Fields {
		whole.Fields = append(whole.Fields, e.EncodeField(field, e.Values[i]))
	}
	whole.Fields = append(whole.Fields, e.Extra().foreign...)
	return whole
}

// WithPrivateState adds what records and hand-overs hold of an entity, and feeds do not.
func (s *Store) WithPrivateState(e *Entity, encoded *nodepb.Entity) *nodepb.Entity {
	encoded.Marks, encoded.LogicState = s.dedup.EncodeMarks(e.Marks), e.Extra().Logic
	encoded.Remainders, encoded.Lock = e.encodeRemainders(), e.Lock()
	return encoded
}

func (s *Store) Apply(record *nodepb.Record) {
	for _, id := range record.GetRemoved() {
		if e := s.byID[id]; e != nil {
			s.Remove(e)
		}
	}
	for _, encoded := range record.GetEntities() {
		s.Restore(encoded)
	}
	s.Watches.apply(record)
	s.restedAt = cmp.Or(record.GetRestedAt(), s.restedAt)
	s.stoppedCleanly = record.GetRestedAt() != 0
}

// Restore takes a whole entity, or a change to one, from a record or a hand-over, and returns the entity.
func (s *Store) Restore(encoded *nodepb.Entity) *Entity {
	e := s.byID[encoded.GetId()]
	if encoded.GetWhole() {
		if e != nil {
			s.Remove(e)
		}
		e = s.New(encoded.GetId(), encoded.GetHeader().GetType())
		s.Insert(e)
	}
	if e != nil {
		s.restoreLock(e, encoded.GetLock())
	}
	if e == nil {
		s.k.Log.Error("the journal changes an entity that it never made", "group", s.k.Name, "entity", schema.FormatID(encoded.GetId()))
	} else if err := e.decode(encoded); err != nil {
		s.k.Log.Error("the journal has a change that does not fit", "group", s.k.Name, "entity", schema.FormatID(e.ID), "error", err)
		s.Misfit = cmp.Or(s.Misfit, fmt.Errorf("entity %s: %w", schema.FormatID(e.ID), err))
	}
	return e
}

// Lost decodes a transient entity that a crash has taken, of which only the header is left.
func (s *Store) Lost(encoded *nodepb.Entity) *Entity {
	e := s.New(encoded.GetId(), encoded.GetHeader().GetType())
	e.decodeHeader(encoded.GetHeader())
	e.gone = true
	return e
}

func (e *Entity) decode(encoded *nodepb.Entity) error {
	e.At = schema.Steps{encoded.GetX(), encoded.GetY(), encoded.GetZ()}
	e.Marks = dedup.DecodeMarks(encoded.GetMarks())
	e.decodeRemainders(encoded.GetRemainders())
	if state := encoded.GetLogicState(); state != nil || e.extra != nil {
		e.MutableExtra().Logic = state.CloneVT()
	}
	if header := encoded.GetHeader(); header != nil {
		e.decodeHeader(header)
	}
	for _, field := range encoded.GetFields() {
		if err := e.decodeField(field); err != nil {
			return err
		}
	}
	err := e.checkSteps()
	e.updateIndex()
	return err
}

func (e *Entity) decodeHeader(h *nodepb.Header) {
	e.Name, e.Owner = h.GetName(), h.GetOwner()
	e.Generation, e.Revision = uint32(h.GetGeneration()), uint32(h.GetRevision())
	e.Teleports, e.Grant = uint32(h.GetTeleports()), uint32(h.GetGrant())
	e.Spawned, e.Tracked = h.GetSpawned(), h.GetTracked()
	e.Hidden, e.Parked = h.GetHidden(), h.GetParked()
	e.Asleep = h.GetAsleep()
	if e.Table.Foreign {
		e.Table.Type.Transient = h.GetTransient()
	}
	if origin := h.GetOrigin(); origin != nil {
		e.MutableExtra().Origin = origin
	}
	needsExtra := h.GetParent() != 0 || h.GetPriorAttachment() != nil || len(h.GetFences()) > 0 ||
		h.GetLastEvent() != 0 || h.GetTravelledBy() != 0 || h.GetAwaitsSpawnHooks() || len(h.GetTeams()) > 0
	if needsExtra || e.extra != nil {
		extra := e.MutableExtra()
		extra.Attachment = Attachment{h.GetParent(), h.GetOffset().Metres(), h.GetRelativeHeading()}
		extra.Teams = schema.TeamsOf(h.GetTeams())
		extra.Prior, extra.Fences = h.GetPriorAttachment(), h.GetFences()
		extra.LastEvent, extra.ArrivalEvent = h.GetLastEvent(), h.GetLastEvent()
		extra.TravelledBy, extra.AwaitsSpawnHooks = h.GetTravelledBy(), h.GetAwaitsSpawnHooks()
	}
}

func (e *Entity) decodeField(in *nodepb.Field) error {
	if field := e.Type().FieldByTag(in.GetTag()); field != nil {
		originals := e.Extra().originals
		value, err := originals.Decode(field, e.Values[field.Index], in)
		e.Values[field.Index] = value
		if originals != nil {
			e.MutableExtra().originals = originals
		}
		return err
	}
	if e.Type().DroppedTag(in.GetTag()) {
		return nil
	}
	extra := e.MutableExtra()
	i := slices.IndexFunc(extra.foreign, func(f *nodepb.Field) bool { return f.GetTag() == in.GetTag() })
	if i < 0 {
		i = len(extra.foreign)
		extra.foreign = append(extra.foreign, nil)
	}
	before := schema.Value{Data: string(extra.foreign[i].GetData())}
	value, err := wire.Resolve(before, in.GetNumber(), in.GetData(), in.GetPatch())
	extra.foreign[i] = &nodepb.Field{Tag: in.GetTag(), Number: value.N, Data: []byte(value.Data), Changes: in.GetChanges()}
	return err
}

// checkSteps zeroes any quantised number that is out of range. Only damage leaves one, and no gateway could encode it.
func (e *Entity) checkSteps() (err error) {
	check := func(steps *int64) {
		if *steps < -schema.MaxSteps || *steps > schema.MaxSteps {
			err = fmt.Errorf("%d steps are out of range", *steps)
			*steps = 0
		}
	}
	for axis := range e.At {
		check(&e.At[axis])
	}
	for _, field := range e.Type().Fields {
		if field.Precision != 0 {
			check(&e.Values[field.Index].N)
		}
	}
	return err
}
