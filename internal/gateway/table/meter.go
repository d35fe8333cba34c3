package table

import (
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Meter counts the bits that are sent, by what they are used for.
type Meter struct {
	Bits map[Use]int
	// LastRound is the round after which the table drops the meter.
	LastRound int64
	scratch   wire.Writer
}

// Use is a field of a type, in updates or in whole states. With no field, it is all else that those hold.
type Use struct {
	Type  *schema.Type
	Field *schema.Field
	State bool
}

// Count shares out the bits of an update or a state among its fields, and gives what is left to rest.
func (m *Meter) Count(rest Use, fields []wire.FieldValue, bits, viewers int) {
	if m.Bits == nil {
		m.Bits = map[Use]int{}
	}
	for i, f := range fields {
		cost := m.updateBits(fields[i:i+1]) - m.updateBits(nil)
		m.Bits[Use{rest.Type, f.Field, rest.State}] += cost * viewers
		bits -= cost
	}
	m.Bits[rest] += max(0, bits) * viewers
}

// Take moves another meter's counts to this one.
func (m *Meter) Take(other *Meter) {
	for use, bits := range other.Bits {
		m.Bits[use] += bits
	}
	clear(other.Bits)
}

func (m *Meter) updateBits(fields []wire.FieldValue) int {
	m.scratch.Reset()
	m.scratch.Update(nil, nil, fields)
	return m.scratch.Len()
}
