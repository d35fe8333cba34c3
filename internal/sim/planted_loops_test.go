package sim

import (
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

func bugsAtSeams() []plantedBug {
	// atPlanetsEnd says whether a key names a cell just before the seam along x.
	atPlanetsEnd := func(key string) bool { return strings.HasPrefix(key, "planet:7,") }
	overTheSeam := func(change func(*nodepb.Entity)) Options {
		return inMessages(func(envelope *nodepb.Envelope) {
			for _, letter := range envelope.GetLetters().GetLetters() {
				for _, moved := range letter.GetHandover().GetEntities() {
					if atPlanetsEnd(letter.GetTo()) {
						change(moved)
					}
				}
			}
		})
	}
	inQueries := func(wrap func(logic.Scope) logic.Scope) Options {
		return inHandlers(func(run logic.Handler, s logic.Scope, e logic.Entity, call logic.Call) (string, *clientpb.Failure) {
			return run(wrap(s), e, call)
		})
	}
	return []plantedBug{
		{"a crossing counts as a teleport", "globe", overTheSeam(func(e *nodepb.Entity) { e.Header.Teleports++ }), []error{jumped}},
		{"a position is not wrapped", "globe", overTheSeam(func(e *nodepb.Entity) { e.X -= 16000 }), []error{diverged}},
		{
			"an offset goes the long way round", "globe",
			inHandOvers(func(header *nodepb.Header) {
				if header.GetOffset() != nil {
					header.Offset.Z += 160
				}
			}),
			[]error{unhitched},
		},
		{
			"nobody looks across the seam", "globe",
			inMessages(func(envelope *nodepb.Envelope) {
				if delta := envelope.GetDelta(); delta != nil {
					delta.Occupied = slices.DeleteFunc(delta.Occupied, atPlanetsEnd)
				}
			}),
			[]error{diverged},
		},
		{
			"an extent is not seen across the seam", "globe",
			inMessages(func(envelope *nodepb.Envelope) {
				if delta := envelope.GetDelta(); delta != nil {
					delta.Occupied = slices.DeleteFunc(delta.Occupied, func(name string) bool {
						key := valueOf(space.ParseKey(name))
						return key.Tier == 1 && key.Cell[0] == 3
					})
				}
			}),
			[]error{diverged},
		},
		{"a query stops at the seam", "globe", inQueries(func(s logic.Scope) logic.Scope { return stopsAtSeams{s} }), []error{miscounted}},
		{"a rule is not given the nearest image", "globe", inQueries(func(s logic.Scope) logic.Scope { return seemsFlat{s} }), []error{miscounted}},
	}
}

type stopsAtSeams struct{ logic.Scope }

func (s stopsAtSeams) Near(query logic.Query, yield func(logic.Entity, spatial.Point) bool) {
	s.Scope.Near(query, func(e logic.Entity, at spatial.Point) bool { return at[1] < 0 || yield(e, at) })
}

type seemsFlat struct{ logic.Scope }

func (seemsFlat) Geometry() *schema.Geometry { return &schema.Geometry{} }
