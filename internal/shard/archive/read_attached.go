package archive

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// rejoin puts an attached entity back at its offset if its position is far from there. That happens to one that was
// across a seam from its parent, when the world now has another loop or none. The entity must be in no cycle.
// done holds the entities that have been looked at.
func (r *reader) rejoin(e *entity, done map[*entity]bool) {
	parent := r.byID[e.parent]
	if parent == nil || done[e] {
		return
	}
	done[e] = true
	r.rejoin(parent, done)
	rules, err := r.world.Map(e.group.Map)
	own, carrier := e.stored(), parent.stored()
	offset := own.GetHeader().GetOffset().Metres()
	if err != nil || offset == [3]float64{} {
		return
	}
	want := parent.typ.Metres(stepsOf(carrier))
	for axis, metres := range space.Rotate(offset, headingOf(parent.typ, carrier)) {
		want[axis] += metres
	}
	at, err := rules.Geometry.Quantise(e.typ, want)
	if err == nil && rules.Geometry.Distance(want, e.typ.Metres(stepsOf(own))) > rules.Side(0)/2 {
		own.X, own.Y, own.Z = at[0], at[1], at[2]
		e.record = encode(&nodepb.Record{Entities: []*nodepb.Entity{own}})
	}
}

// stored decodes what takeEntity has encoded, which cannot fail.
func (e *entity) stored() *nodepb.Entity {
	var record nodepb.Record
	_ = record.UnmarshalVT(e.record)
	return record.GetEntities()[0]
}

func stepsOf(e *nodepb.Entity) schema.Steps { return schema.Steps{e.GetX(), e.GetY(), e.GetZ()} }

func headingOf(typ *schema.Type, e *nodepb.Entity) float64 {
	if typ.Heading == nil {
		return 0
	}
	value := typ.Heading.Default
	for _, field := range e.GetFields() {
		if field.GetTag() == typ.Heading.Tag {
			value = schema.Value{N: field.GetNumber()}
		}
	}
	return typ.Heading.Float(value)
}
