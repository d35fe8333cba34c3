package view

import (
	"math"

	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// usualStateBits is a generous guess, by which debts that will all be paid are spared a sort.
const usualStateBits = 1024

// A gateway writes about statesPerSecond states, so that a rush of joins delays the joiners and nobody
// else. Every viewer may have assuredStates in a round whatever the others have had.
const (
	statesPerSecond = 300_000
	assuredStates   = 128
)

func (s *Session) audienceFor(sub *subject) schema.Audience {
	if s.audience == schema.Everyone && s.owns(sub) && s.isPlayer() {
		return schema.Owner
	}
	return s.audience
}

// headerFor leaves out a parent that the viewer does not see.
func (g *Gateway) headerFor(s *Session, sub *subject) wire.Header {
	header := wire.Header{Owner: sub.Owner, Map: sub.Home.Key.Map, Teleports: sub.Teleports}
	if parent := g.stage.parentOf(sub); parent != nil && s.sees(parent.Slot) {
		header.Parent = sub.Parent
	}
	if s.audienceFor(sub) == schema.Owner {
		header.Grant = sub.Grant
	}
	return header
}

func (g *Gateway) writeState(s *Session, state *wire.State) {
	before := g.frames.bits.Len()
	if g.frames.bits.State(state, &s.lastMap); g.stage.meter != nil {
		g.stage.measure(metered{typ: state.Type, state: true}, state.Fields, g.frames.bits.Len()-before, 1)
	}
	g.stats.Updates++
}

// payDebts writes states until the frame has reached a length in bits. What has waited longest for
// its distance goes first, and waiting has no end, so nothing starves.
func (g *Gateway) payDebts(s *Session, tick int64, limit int) {
	allowed := max(g.frames.statesLeft, assuredStates)
	mayNotFit := g.frames.bits.Len()+len(s.debts)*usualStateBits > limit || s.debts[0].since < g.stage.round || s.syncing()
	if g.frames.statesLeft > 0 && mayNotFit {
		g.sortDebts(s)
	}
	first := limit > 0
	for _, d := range s.debts {
		switch {
		case d.paid:
		case !s.sees(d.slot):
			g.payParting(s, d, tick)
		case d.forced || first || allowed > 0 && g.frames.bits.Len() < limit:
			g.pay(s, d, tick)
			first, allowed, g.frames.statesLeft = false, allowed-1, g.frames.statesLeft-1
		}
	}
}

// sortDebts goes by classes of priority that are a tenth or so apart, which takes linear time.
func (g *Gateway) sortDebts(s *Session) {
	var starts [debtClasses + 1]int
	for _, d := range s.debts {
		priority := float32(g.stage.round - d.since + 1)
		if !s.isServer() && len(s.views) > 0 && !d.paid {
			p := g.stage.pages[d.slot/pageSlots]
			priority /= 1 + score(&s.views[0].point, &p.points[d.slot%pageSlots], p.typ)
		}
		d.class = classOf(priority)
		starts[int(d.class)+1]++
	}
	for class := range debtClasses {
		starts[class+1] += starts[class]
	}
	g.frames.debts = append(g.frames.debts[:0], s.debts...)
	for _, d := range g.frames.debts {
		s.debts[starts[d.class]] = d
		starts[d.class]++
	}
	clear(g.frames.debts)
}

const debtClasses = 256

// classOf is zero for the highest priorities. A float's top bits are nearly its logarithm, here in eighths.
func classOf(priority float32) uint8 {
	const highest, shift = 1 << 14, 20
	return uint8(min(max(int(math.Float32bits(highest)>>shift)-int(math.Float32bits(priority)>>shift), 0), debtClasses-1))
}

// payRemovals leaves an entity that this frame has events for until the next. A client applies a frame
// whole, so their callbacks would not find it.
func (g *Gateway) payRemovals(s *Session) {
	for _, d := range s.debts {
		switch {
		case d.paid || s.sees(d.slot):
		case d.forced:
			d.forced, d.partedIn = false, 0
		default:
			g.frames.bits.Removal(wire.Removal{Slot: s.numberOf(d.subject), Destroyed: d.destroyed})
			s.releaseNumber(d.subject)
			s.settle(d)
			d.subject.holders--
		}
	}
	s.dropPaid()
}

// payParting sends the last changes of an entity that was destroyed in view, or that a call is about.
// Where it has gone is none of the viewer's business.
func (g *Gateway) payParting(s *Session, d *debt, tick int64) {
	sub := d.subject
	if d.partedIn == 0 || !d.destroyed && (!d.forced || d.partedIn != g.stage.round) || g.concealed(s, sub) {
		return
	}
	state := wire.State{Slot: s.numberOf(sub), Type: sub.Type, Level: d.level, Audience: min(d.audience, s.audienceFor(sub))}
	if state.Fields = g.owedFields(d, &state); d.destroyed && sub.touchedFor(state.Audience) >= d.since && sub.touchedHeader < d.since {
		state.HasPosition, state.At, state.Age = true, sub.At, min(maxAge, g.stage.age(tick, sub))
	}
	if state.HasPosition || len(state.Fields) > 0 {
		g.writeState(s, &state)
	}
}

func (g *Gateway) pay(s *Session, d *debt, tick int64) {
	sub := d.subject
	s.settle(d)
	if parent := g.stage.parentOf(sub); parent != nil {
		if owed := s.debtOf(parent.Slot); owed != nil && !owed.told {
			g.pay(s, owed, tick)
		}
	}
	if !d.told {
		s.assignNumber(sub)
	}
	h, bit := s.holdingOf(sub.Slot), bitOf(sub.Slot)
	state := wire.State{
		Slot: s.numberOf(sub), New: !d.told, ID: sub.ID, Name: sub.Name, Type: sub.Type,
		Level: h.level(bit), Audience: s.audienceFor(sub), Seen: s.seen,
		HasHeader: !d.told || sub.touchedHeader >= d.since, Header: g.headerFor(s, sub),
		HasPosition: true, At: sub.At, Age: min(maxAge, g.stage.age(tick, sub)),
	}
	state.Fields = g.owedFields(d, &state)
	if state.Audience == schema.Owner {
		state.HasHeader = true
		s.possess(sub, state.Header, g.stage.round)
	} else {
		state.Track = s.boardLane(h, sub)
	}
	g.writeState(s, &state)
}

// owedFields returns the fields that the client may lack. Whether a field is among them depends on
// nothing private, so a frame's length tells nothing either.
func (g *Gateway) owedFields(d *debt, state *wire.State) []wire.FieldValue {
	sub, fields := d.subject, g.stage.fields[:0]
	for i, field := range sub.Type.Fields {
		var owed bool
		switch {
		case !field.Reaches(state.Level, state.Audience):
		case !d.told:
			owed = sub.Values[i] != field.Default
		default:
			owed = field.Channel || !field.Reaches(d.level, d.audience) || sub.touched[i] >= d.since || sub.pending[i] != 0
		}
		if owed {
			fields = append(fields, wire.FieldValue{Field: field, Value: sub.Values[i]})
		}
	}
	g.stage.fields = fields
	return fields
}
