package wire

import (
	"math/bits"
	"slices"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// Channel predicts one number that changes smoothly. Both ends of a connection keep it alike.
type Channel struct {
	// Base is the last value.
	Base int64
	// Step is a running mean of the changes, and so the prediction of the next.
	Step int64
	// Energy is about sixteen times the recent errors of that prediction, in units.
	Energy uint64
	// Unit is what errors are rounded to. Above 1 the channel is coarse: Base may be off by half a unit.
	Unit int64
}

// resting channels cost no bits in a plain update.
func (c *Channel) resting() bool { return c.Step == 0 && c.Energy == 0 }

func (c *Channel) order() uint { return uint(bits.Len64(c.Energy >> 5)) }

// advance takes the error of the prediction, in units and zigzagged.
func (c *Channel) advance(miss uint64, wrapSteps int64) {
	residual := unzigzag(miss) * c.Unit
	c.move(c.Step+residual, wrapSteps)
	c.Step += residual - residual/2
	c.Energy += 4*miss - (c.Energy+3)/4
}

// settle brings a coarse channel to rest at its exact value.
func (c *Channel) settle(change, wrapSteps int64) {
	c.move(change, wrapSteps)
	c.Step, c.Energy = 0, 0
}

func (c *Channel) move(change, wrapSteps int64) {
	c.Base += change
	if wrapSteps > 0 && uint64(c.Base) >= uint64(wrapSteps) {
		c.Base = (c.Base%wrapSteps + wrapSteps) % wrapSteps
	}
}

// miss returns the error of the prediction of a value, to the nearest unit and zigzagged.
func (c *Channel) miss(value, wrapSteps int64) uint64 {
	residual := Change(c.Base, value, wrapSteps) - c.Step
	switch {
	case c.Unit == 1:
		return zigzag(residual)
	case residual < 0:
		// A tie goes towards zero, which costs fewer bits.
		return zigzag((residual - (c.Unit-1)/2) / c.Unit)
	default:
		return zigzag((residual + (c.Unit-1)/2) / c.Unit)
	}
}

// Change returns the shortest way from one value to another. They wrap unless wrapSteps is zero.
func Change(from, to, wrapSteps int64) int64 {
	change := to - from
	switch {
	case wrapSteps == 0:
		return change
	case change > wrapSteps/2:
		return change - wrapSteps
	case change < -wrapSteps/2:
		return change + wrapSteps
	default:
		return change
	}
}

// axes is how many channels the position takes, before those of fields.
const axes = len(schema.Steps{})

// Track is what updates to an entity at one level are coded against. All viewers that hold the
// entity at that level share it, which is why they can share the bits.
type Track struct {
	// Channels holds x, y and z, then the type's channel fields.
	Channels []Channel
	// Age is how many ticks before its frame the last position was taken.
	Age uint64
}

// Motion is the values of a track's channels.
type Motion struct {
	At schema.Steps
	// Periods is where each axis wraps, or zero. A crossing of a seam thus costs what any other step does.
	Periods schema.Steps
	// Values holds all the entity's fields, and Fields those that are channels at this level.
	Values []schema.Value
	Fields []*schema.Field
	Age    uint64
	// Still is empty, or says of each channel whether its value has stopped changing. A coarse one is then made exact.
	Still []bool
}

func (m *Motion) settles(i int, c *Channel) bool { return c.Unit > 1 && i < len(m.Still) && m.Still[i] }

func (m *Motion) channel(i int) (value, wrapSteps int64) {
	if i < axes {
		return inRange(m.At[i]), m.Periods[i]
	}
	field := m.Fields[i-axes]
	return inRange(m.Values[field.Index].N), field.WrapSteps
}

// inRange keeps a damaged delta from stopping a gateway. No group holds a value beyond the range, and the change to
// such a value may have no code.
func inRange(steps int64) int64 { return min(max(steps, -schema.MaxSteps), schema.MaxSteps) }

// Reset starts the track afresh, at rest and with no coarse channel.
func (t *Track) Reset(m *Motion) {
	t.Channels, t.Age = slices.Grow(t.Channels[:0], axes+len(m.Fields)), 0
	for i := range axes + len(m.Fields) {
		value, _ := m.channel(i)
		t.Channels = append(t.Channels, Channel{Base: value, Unit: 1})
	}
}

// Coarsen gives units to a track that has just been reset: one for the position, and to each field its FarSteps.
func (t *Track) Coarsen(unit int64, fields []*schema.Field) {
	for i := range axes {
		t.Channels[i].Unit = unit
	}
	for i, field := range fields {
		t.Channels[axes+i].Unit = max(1, field.FarSteps)
	}
}

// Inexact reports whether any channel differs from a motion's value, and whether any of those is still.
func (t *Track) Inexact(m *Motion) (differs, still bool) {
	for i := range t.Channels {
		if value, _ := m.channel(i); value != t.Channels[i].Base {
			differs, still = true, still || m.settles(i, &t.Channels[i])
		}
	}
	return differs, still
}

func (t *Track) predicts(m *Motion) bool {
	for i := range t.Channels {
		c := &t.Channels[i]
		value, wrapSteps := m.channel(i)
		if m.settles(i, c) && (!c.resting() || value != c.Base) || c.resting() && c.miss(value, wrapSteps) != 0 {
			return false
		}
	}
	return m.Age == t.Age
}

func (t *Track) write(w *Writer, m *Motion, plain bool) {
	for i := range t.Channels {
		c := &t.Channels[i]
		if plain && c.resting() {
			continue
		}
		value, wrapSteps := m.channel(i)
		if !plain && c.Unit > 1 && w.Flag(m.settles(i, c)) {
			change := Change(c.Base, value, wrapSteps)
			w.Signed(change)
			c.settle(change, wrapSteps)
			continue
		}
		miss := c.miss(value, wrapSteps)
		w.Scaled(miss, c.order())
		c.advance(miss, wrapSteps)
	}
}

func (t *Track) read(r *reader, periods *schema.Steps, fields []*schema.Field, plain bool) {
	for i := range t.Channels {
		c := &t.Channels[i]
		if plain && c.resting() {
			continue
		}
		var wrapSteps int64
		if i < axes {
			wrapSteps = periods[i]
		} else {
			wrapSteps = fields[i-axes].WrapSteps
		}
		if !plain && c.Unit > 1 && r.flag() {
			c.settle(r.signed(), wrapSteps)
		} else {
			c.advance(r.scaled(c.order()), wrapSteps)
		}
	}
}
