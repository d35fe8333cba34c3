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
	// Energy is about sixteen times the recent errors of that prediction.
	Energy uint64
}

// resting channels cost no bits in a plain update.
func (c *Channel) resting() bool { return c.Step == 0 && c.Energy == 0 }

func (c *Channel) order() uint { return uint(bits.Len64(c.Energy >> 5)) }

// advance takes the error of the prediction, zigzagged.
func (c *Channel) advance(miss uint64, wrapSteps int64) {
	residual := unzigzag(miss)
	c.Base += c.Step + residual
	if wrapSteps > 0 {
		c.Base = (c.Base%wrapSteps + wrapSteps) % wrapSteps
	}
	c.Step += residual - residual/2
	c.Energy += 4*miss - (c.Energy+3)/4
}

// change returns the shortest way from Base to a value.
func (c *Channel) change(value, wrapSteps int64) int64 {
	change := value - c.Base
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
}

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

// Reset starts the track afresh, at rest.
func (t *Track) Reset(m *Motion) {
	t.Channels, t.Age = slices.Grow(t.Channels[:0], axes+len(m.Fields)), 0
	for i := range axes + len(m.Fields) {
		value, _ := m.channel(i)
		t.Channels = append(t.Channels, Channel{Base: value})
	}
}

func (t *Track) predicts(m *Motion) bool {
	for i := range t.Channels {
		if value, _ := m.channel(i); t.Channels[i].resting() && value != t.Channels[i].Base {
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
		miss := zigzag(c.change(value, wrapSteps) - c.Step)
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
		c.advance(r.scaled(c.order()), wrapSteps)
	}
}
