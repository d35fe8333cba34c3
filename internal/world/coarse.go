package world

import (
	"fmt"
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/world/schema"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

// Most of a crowd is too far away for a centimetre to show. A level's precision, and a field's far_precision,
// let a gateway send what is changing out there more coarsely.

const (
	// maxLevelPrecision is in metres.
	maxLevelPrecision = 1000
	// maxCoarseSteps keeps the products in the frame codec within what JavaScript's numbers hold exactly.
	maxCoarseSteps = 1 << 30
)

// coarseSteps returns how many whole steps fit a coarse precision, and at least one.
func coarseSteps(coarse, step float64) int64 {
	// The margin is for quotients such as 0.3 / 0.1, which is just under 3.
	return int64(min(max(1, math.Floor(coarse/step*(1+1e-12))), maxCoarseSteps))
}

// Unit returns the level's precision in a type's steps, which is 1 if positions are exact.
func (r LevelRule) Unit(t *schema.Type) int64 { return coarseSteps(r.Precision, t.Precision) }

// Coarse reports whether any map has a level with a precision.
func (w *World) Coarse() bool {
	return slices.ContainsFunc(w.Maps, func(m *Map) bool {
		return m.Levels[schema.Midground].Precision > 0 || m.Levels[schema.Background].Precision > 0
	})
}

func (w *World) markCoarseTypes() {
	for _, t := range w.Schema.Types {
		t.Coarse = w.Coarse()
	}
}

// readLevelPrecision allows zero, by which a map undoes the precision that the world gives a level.
func readLevelPrecision(rule *section, level schema.Level, otherwise float64) float64 {
	if level != schema.Foreground {
		allowed := fmt.Sprintf("from 0, which is exact, to %d metres", maxLevelPrecision)
		return rule.number("precision", otherwise, allowed, func(x float64) bool { return 0 <= x && x <= maxLevelPrecision })
	}
	if _, given := rule.text("precision"); given {
		rule.refuse("precision", "is not allowed, as the foreground is always exact; remove it, or set a type's position_precision")
	}
	return 0
}

// readFarPrecision follows readWrap.
func (r *typeReader) readFarPrecision(f *schema.Field, o *ambitv1.FieldOptions) {
	d := f.Descriptor
	far := r.positive(d, "far_precision", o.FarPrecision, 0)
	switch {
	case far == 0:
	case !f.IsFloat():
		r.mistakes.addAt(d, "%s is %s, and only a single float or double has a far_precision; remove it, or make it a float", label(d), kindName(d))
	case o.Precision == nil:
		r.mistakes.addAt(d, "%s has a far_precision but no precision; add a finer one, such as precision: %v", label(d), far/10)
	case f.Precision == 0:
	case far < f.Precision:
		r.mistakes.addAt(d, "the far_precision of %s is %v, which is finer than its precision; make it at least %v", label(d), far, f.Precision)
	case f.WrapSteps > 0 && coarseSteps(far, f.Precision) > f.WrapSteps/2:
		r.mistakes.addAt(d, "the far_precision of %s is %v, over half its wrap; make it at most %v", label(d), far, o.GetWrap()/2)
	case f.Audience != schema.Everyone:
		r.mistakes.addAt(d, "%s has a far_precision, but is private, and a private field is always exact; remove the far_precision", label(d))
	case f.Level == schema.Foreground:
		r.mistakes.addAt(d, "%s has a far_precision, but is sent only in the foreground, which is always exact; "+
			"add a level, such as level: LEVEL_BACKGROUND, or remove the far_precision", label(d))
	default:
		f.FarSteps = coarseSteps(far, f.Precision)
	}
}
