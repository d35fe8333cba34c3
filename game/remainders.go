package game

import (
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A client system that moves its own entity a little in each frame reads back a rounded position from the replica.
// So the runner keeps what rounding has left over, as a group does for the rules on the authority.

// remainders is what a runner keeps for one entity that its client owns.
type remainders struct {
	at     [3]remainder
	fields map[string]remainder
}

// remainder is what was left over of a number, which the replica then showed as shown.
type remainder struct{ shown, left float64 }

// leftOf returns the remainder, or zero if something else has changed the number since.
func (r remainder) leftOf(shown float64) float64 {
	if shown != r.shown {
		return 0
	}
	return r.left
}

// remaindersOf returns nil unless the client owns the entity. Only an owner's writes show in its replica at once.
func (r *Runner) remaindersOf(e client.Entity) *remainders {
	if r.remainders[e] == nil && e.Owner() == r.client.Session().User {
		r.remainders[e] = &remainders{fields: map[string]remainder{}}
	}
	return r.remainders[e]
}

func (r *Runner) keepPosition(e client.Entity, written client.Point) {
	if kept := r.remaindersOf(e); kept != nil {
		written = r.client.Coordinates().ToMap(e.Map(), written)
		for axis, shown := range e.MapAt() {
			kept.at[axis] = remainder{shown, schema.Remainder(written[axis], e.Precision())}
		}
	}
}

func (r *Runner) keepField(e client.Entity, name string, written float64) {
	if kept, value := r.remaindersOf(e), e.Field(name); kept != nil {
		kept.fields[name] = remainder{value.Float(), schema.Remainder(written, value.Precision())}
	}
}

func (r *Runner) exactPosition(e client.Entity) client.Point {
	at := e.At()
	if kept := r.remainders[e]; kept != nil {
		for axis, shown := range e.MapAt() {
			at[axis] += kept.at[axis].leftOf(shown)
		}
	}
	return at
}

func (r *Runner) exactField(e client.Entity, name string) float64 {
	shown := e.Field(name).Float()
	if kept := r.remainders[e]; kept != nil {
		return shown + kept.fields[name].leftOf(shown)
	}
	return shown
}
