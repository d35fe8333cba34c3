package wire

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Frame is a decoded frame. The decoder reuses its memory for the next.
type Frame struct {
	Tick uint64
	// States holds the updates, put in absolute terms, and then the states. Each has its Type, Level
	// and Audience, and none has a Track.
	States   []State
	Removals []Removal
	// AddsOrPatches means that the frame has a new entity or a patch, which only a replica can check.
	AddsOrPatches bool
	// Message is an encoded ServerMessage, perhaps empty.
	Message []byte
}

// Decoder reads the frames of one connection. After an error it is of no further use.
type Decoder struct {
	schema  *schema.Schema
	slots   Slots[slot]
	lastMap string
	frame   Frame
	fields  []FieldValue
	in      reader
}

type slot struct {
	typ      *schema.Type
	level    schema.Level
	audience schema.Audience
	track    Track
	// periods is those of the entity's map, in the type's steps.
	periods schema.Steps
}

// NewDecoder takes the schema and the tick of a Welcome.
func NewDecoder(s *schema.Schema, tick uint64) *Decoder {
	return &Decoder{schema: s, frame: Frame{Tick: tick}}
}

// Decode reads a message that does not start with ControlPrefix.
func (d *Decoder) Decode(message []byte) (*Frame, error) {
	d.in = reader{data: message}
	d.frame.States, d.frame.Removals = d.frame.States[:0], d.frame.Removals[:0]
	d.fields, d.frame.AddsOrPatches = d.fields[:0], false
	if !d.in.flag() {
		return nil, errors.New("malformed frame: its first bit is not set")
	}
	d.frame.Tick += d.in.small()
	for section := Section(d.in.bits(2)); section != sectionEnd; section = Section(d.in.bits(2)) {
		var err error
		switch section {
		case Updates:
			err = d.updates()
		case States:
			err = d.state()
		default:
			err = d.removal()
		}
		if err != nil && !d.in.broken {
			return nil, fmt.Errorf("malformed frame: %w", err)
		}
	}
	if d.in.broken {
		return nil, errors.New("malformed frame: it ends too soon")
	}
	d.frame.Message = message[(d.in.at+7)/8:]
	return &d.frame, nil
}

func (d *Decoder) held(number uint64) (*slot, error) {
	if s := d.slots.Get(uint32(number)); s != nil && number <= MaxSlot {
		return s, nil
	}
	return nil, fmt.Errorf("slot %d holds no entity", number)
}

func (d *Decoder) updates() error {
	var next uint64
	for left := d.in.small() + 1; left > 0 && !d.in.broken; left-- {
		number := next + d.in.small()
		next = number + 1
		s, err := d.held(number)
		if err != nil {
			return err
		}
		if len(s.track.Channels) == 0 {
			return fmt.Errorf("slot %d has no track", number)
		}
		d.frame.States = append(d.frame.States, State{Slot: uint32(number), Type: s.typ, Level: s.level, Audience: s.audience})
		if err := d.update(s, &d.frame.States[len(d.frame.States)-1]); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) update(s *slot, out *State) error {
	first := len(d.fields)
	plain := d.in.flag()
	if plain || d.in.flag() {
		if !plain {
			s.track.Age = d.in.small()
		}
		fields := s.typ.Channels[s.level]
		s.track.read(&d.in, &s.periods, fields, plain)
		out.HasPosition, out.Age = true, s.track.Age
		for i, c := range s.track.Channels {
			if i < axes {
				out.At[i] = c.Base
			} else {
				d.fields = append(d.fields, FieldValue{Field: fields[i-axes], Value: schema.Value{N: c.Base}})
			}
		}
	}
	if !plain {
		if err := d.readFields(s.typ); err != nil {
			return err
		}
		slices.SortStableFunc(d.fields[first:], func(a, b FieldValue) int { return a.Field.Index - b.Field.Index })
	}
	out.Fields = d.fields[first:]
	return nil
}

func (d *Decoder) state() error {
	number := d.in.big()
	out := State{Slot: uint32(number), New: d.in.flag()}
	if out.New {
		out.ID, d.frame.AddsOrPatches = d.in.bits(64), true
		index := d.in.small()
		if index >= uint64(len(d.schema.Types)) || number > MaxSlot || d.slots.Get(out.Slot) != nil {
			return fmt.Errorf("slot %d cannot take a new entity of type %d", number, index)
		}
		d.slots.Set(out.Slot, &slot{typ: d.schema.Types[index]})
		out.Name = d.in.text()
	}
	s, err := d.held(number)
	if err != nil {
		return err
	}
	level, audience := d.in.small(), d.in.small()
	if level >= uint64(schema.Levels) || audience > uint64(schema.Servers) {
		return fmt.Errorf("level %d and audience %d are not both known", level, audience)
	}
	s.level, s.audience = schema.Level(level), schema.Audience(audience)
	s.track.Channels = s.track.Channels[:0]
	out.Type = s.typ
	out.Level, out.Audience = s.level, s.audience
	if s.audience == schema.Owner {
		out.Seen = d.in.big()
	}
	out.HasHeader = d.in.flag()
	if out.HasHeader {
		out.Header = d.header()
		if s.typ.HasTeams {
			out.Header.Teams = schema.Teams(d.in.text())
		}
		geometry := d.schema.Geometry(out.Header.Map)
		s.periods = geometry.PeriodSteps(s.typ)
	}
	out.HasPosition = d.in.flag()
	if out.HasPosition {
		out.Age = d.in.small()
		out.At = schema.Steps{d.in.signed(), d.in.signed(), d.in.signed()}
	}
	first := len(d.fields)
	if err := d.readFields(s.typ); err != nil {
		return err
	}
	out.Fields = d.fields[first:]
	if out.HasPosition && d.in.flag() {
		d.track(s, out.At)
	}
	d.frame.States = append(d.frame.States, out)
	return nil
}

func (d *Decoder) header() Header {
	h := Header{Owner: d.in.text()}
	if d.in.flag() {
		h.Parent = d.in.bits(64)
	}
	if d.in.flag() {
		d.lastMap = d.in.text()
	}
	h.Map = d.lastMap
	h.Teleports = d.in.big()
	h.Grant = d.in.big()
	return h
}

func (d *Decoder) track(s *slot, at schema.Steps) {
	s.track.Age = d.in.small()
	for i := range axes + len(s.typ.Channels[s.level]) {
		c := Channel{Base: d.in.signed(), Step: d.in.signed(), Energy: d.in.big(), Unit: 1}
		if s.typ.Coarse {
			c.Unit += int64(d.in.small())
		}
		if i < axes {
			c.Base += at[i]
		}
		s.track.Channels = append(s.track.Channels, c)
	}
}

func (d *Decoder) removal() error {
	number := d.in.big()
	if _, err := d.held(number); err != nil {
		return err
	}
	d.slots.Set(uint32(number), nil)
	d.frame.Removals = append(d.frame.Removals, Removal{Slot: uint32(number), Destroyed: d.in.flag()})
	return nil
}

func (d *Decoder) readFields(t *schema.Type) error {
	var next uint64
	for left := d.in.small(); left > 0 && !d.in.broken; left-- {
		index := next + d.in.small()
		if index >= uint64(len(t.Fields)) {
			return fmt.Errorf("%s has no field %d", t.Name, index)
		}
		next = index + 1
		f := FieldValue{Field: t.Fields[index]}
		if f.Field.OptionalScalar && d.in.flag() {
			d.fields = append(d.fields, FieldValue{Field: f.Field, Value: f.Field.Unset()})
			continue
		}
		switch f.Field.Form {
		case clientpb.Form_FORM_BOOL:
			f.Value.N = int64(d.in.bits(1))
		case clientpb.Form_FORM_SIGNED:
			f.Value.N = d.in.signed()
		case clientpb.Form_FORM_UNSIGNED:
			f.Value.N = int64(d.in.big())
		case clientpb.Form_FORM_FLOAT:
			f.Value.N = int64(d.in.bits(32))
		case clientpb.Form_FORM_DOUBLE:
			f.Value.N = int64(d.in.bits(64))
		default:
			f.Patch = d.in.flag()
			d.frame.AddsOrPatches = d.frame.AddsOrPatches || f.Patch
			f.Value.Data = d.in.text()
		}
		d.fields = append(d.fields, f)
	}
	return nil
}
