package archive

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// holdings is what a group's journal comes to. It follows the rules by which a group restores itself.
type holdings struct {
	entities map[uint64]*nodepb.Entity
	// letters are those not yet acknowledged, by addressee.
	letters  map[string][]*nodepb.Letter
	received map[string]*nodepb.Serial
	receipts []*nodepb.Receipt
	promises []*nodepb.Promise
	placed   []uint64
	seal     nodepb.Seal
	standing nodepb.Activity
	wards    map[string]nodepb.Activity
}

// fold goes on past a change that does not fit, and returns the first such with what it has come to.
func fold(types *schema.Schema, records []*nodepb.Record) (h *holdings, misfit error) {
	h = &holdings{
		entities: map[uint64]*nodepb.Entity{}, letters: map[string][]*nodepb.Letter{},
		received: map[string]*nodepb.Serial{}, wards: map[string]nodepb.Activity{},
	}
	for _, record := range records {
		for _, id := range record.GetRemoved() {
			delete(h.entities, id)
		}
		for _, entity := range record.GetEntities() {
			if err := h.change(types, entity); err != nil {
				misfit = cmp.Or(misfit, fmt.Errorf("entity %s: %w", schema.FormatID(entity.GetId()), err))
			}
		}
		h.applyPost(record)
		h.standing = cmp.Or(record.GetActivity(), h.standing)
		for _, ward := range record.GetChildren() {
			h.wards[ward.GetGrain()] = ward.GetActivity()
		}
		h.receipts = append(h.receipts, record.GetReceipts()...)
		h.applyPromises(record)
		h.seal = cmp.Or(record.GetSeal(), h.seal)
		if record.GetPlacedEntities().GetReset_() {
			h.placed = nil
		}
		h.placed = append(h.placed, record.GetPlacedEntities().GetNames()...)
	}
	return h, misfit
}

func (h *holdings) applyPromises(record *nodepb.Record) {
	h.promises = append(h.promises, record.GetPromised()...)
	if len(record.GetKept()) == 0 {
		return
	}
	ended := map[string]bool{}
	for _, key := range record.GetKept() {
		ended[key] = true
	}
	h.promises = slices.DeleteFunc(h.promises, func(p *nodepb.Promise) bool { return ended[p.GetKey()] })
}

func (h *holdings) applyPost(record *nodepb.Record) {
	for _, letter := range record.GetPosted() {
		h.letters[letter.GetTo()] = append(h.letters[letter.GetTo()], letter)
	}
	for _, delivered := range record.GetDelivered() {
		pending := h.letters[delivered.GetPeer()]
		for len(pending) > 0 && !grain.After(pending[0].GetSerial(), delivered.GetSerial()) {
			pending = pending[1:]
		}
		h.letters[delivered.GetPeer()] = pending
	}
	for _, received := range record.GetReceived() {
		h.received[received.GetPeer()] = received.GetSerial()
	}
}

func (h *holdings) change(types *schema.Schema, change *nodepb.Entity) error {
	e := h.entities[change.GetId()]
	if change.GetWhole() {
		h.entities[change.GetId()] = change
		return nil
	} else if e == nil {
		// A group logs such a change and goes on, so it is no part of the world.
		return nil
	}
	e.X, e.Y, e.Z, e.LogicState = change.GetX(), change.GetY(), change.GetZ(), change.GetLogicState()
	if change.GetHeader() != nil {
		e.Header = change.GetHeader()
	}
	for _, field := range change.GetFields() {
		i := slices.IndexFunc(e.Fields, func(f *nodepb.Field) bool { return f.GetTag() == field.GetTag() })
		if i < 0 {
			i, e.Fields = len(e.Fields), append(e.Fields, &nodepb.Field{Data: defaultData(types, e, field.GetTag())})
		}
		value, err := wire.Resolve(schema.Value{Data: string(e.Fields[i].GetData())}, field.GetNumber(), field.GetData(), field.GetPatch())
		if err != nil {
			return err
		}
		e.Fields[i] = &nodepb.Field{Tag: field.GetTag(), Number: value.N, Data: []byte(value.Data)}
	}
	return nil
}

// defaultData is what a patch applies to, if the field is newer than the entity.
func defaultData(types *schema.Schema, e *nodepb.Entity, tag uint64) []byte {
	if typ, err := types.Type(e.GetHeader().GetType()); err == nil && typ.FieldByTag(tag) != nil {
		return []byte(typ.FieldByTag(tag).Default.Data)
	}
	return nil
}
