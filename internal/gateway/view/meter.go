package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// meterWindow is the shortest time over which a rate is taken.
	meterWindow = time.Second
	// meterSeconds is how long the meter runs on after it was last read.
	meterSeconds = 5
)

// Traffic is what a gateway has lately sent to its clients, in bytes a second.
type Traffic struct {
	Total float64 `json:"total"`
	// Shares may name a field twice. They leave out what belongs to no entity's state: calls, replies and framing.
	Shares []Share `json:"shares"`
}

// Share is the part of the traffic that one field takes, or one type's positions or arrivals.
type Share struct {
	Type  string  `json:"type"`
	Field string  `json:"field"`
	Rate  float64 `json:"rate"`
}

// meter counts bits by type and field. The stage has one only while somebody reads it.
type meter struct {
	lastRound int64
	since     time.Time
	bytes     uint64
	bits      map[metered]int
	last      Traffic
	scratch   wire.Writer
}

// metered is a field, or with none what else an update or a state holds.
type metered struct {
	typ   *schema.Type
	field *schema.Field
	state bool
}

func (m metered) label() string {
	switch {
	case m.field != nil:
		return m.field.Name
	case m.state:
		return "whole states"
	}
	label := "position"
	for _, field := range m.typ.Channels[schema.Foreground] {
		label += " + " + field.Name
	}
	return label
}

func (g *Gateway) readMeter() Traffic {
	m := g.stage.meter
	if m == nil || g.now.Sub(m.since) > meterSeconds*time.Second+meterWindow {
		m = &meter{since: g.now, bytes: g.stats.Bytes, bits: map[metered]int{}}
		g.stage.meter = m
	}
	m.lastRound = g.stage.round + int64(meterSeconds*g.World.TickRate)
	if elapsed := g.now.Sub(m.since); elapsed >= meterWindow {
		m.last = m.traffic(float64(g.stats.Bytes-m.bytes), elapsed.Seconds())
		m.since, m.bytes = g.now, g.stats.Bytes
		clear(m.bits)
	}
	return m.last
}

// traffic scales updates down to what was sent, since they are counted for riders who miss their frame too.
func (m *meter) traffic(sent, seconds float64) Traffic {
	var states, updates float64
	for what, bits := range m.bits {
		if what.state {
			states += float64(bits) / 8
		} else {
			updates += float64(bits) / 8
		}
	}
	traffic := Traffic{Total: sent / seconds}
	for what, bits := range m.bits {
		bytes := float64(bits) / 8
		if !what.state && updates > 0 {
			bytes *= min(1, max(0, sent-states)/updates)
		}
		traffic.Shares = append(traffic.Shares, Share{what.typ.Name, what.label(), bytes / seconds})
	}
	return traffic
}

// measure shares out the bits of an update or a state among its fields, and gives the rest to whole.
func (st *stage) measure(whole metered, fields []wire.FieldValue, bits, viewers int) {
	m := st.meter
	if st.round > m.lastRound {
		st.meter = nil
		return
	}
	for i, f := range fields {
		cost := m.updateBits(fields[i:i+1]) - m.updateBits(nil)
		m.bits[metered{whole.typ, f.Field, whole.state}] += cost * viewers
		bits -= cost
	}
	m.bits[whole] += max(0, bits) * viewers
}

func (m *meter) updateBits(fields []wire.FieldValue) int {
	m.scratch.Reset()
	m.scratch.Update(nil, nil, fields)
	return m.scratch.Len()
}
