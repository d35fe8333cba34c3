package wire

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Protocol is the version that a Hello states.
const Protocol = 1

// A revision is an addition to a version of the protocol. A Hello names the newest that its client reads.
const (
	// RevisionLinks brings heartbeats, pieces and news of a stall.
	RevisionLinks = 1
	// RevisionModels brings models whose inputs and state are binary. It came in the same release.
	RevisionModels = RevisionLinks
	// RevisionLoops brings looping maps, on which a track's position wraps. It came in the same release.
	RevisionLoops = RevisionLinks
	// RevisionTeams brings teams, which came in that release too.
	RevisionTeams = RevisionLinks
	// RevisionOptional brings optional scalars, of which a frame says whether they are set. It came in the same release.
	RevisionOptional = RevisionLinks
	// RevisionCoarse brings tracks whose channels have units. It came in the same release.
	RevisionCoarse = RevisionLinks
	// Revision is the newest.
	Revision = RevisionLinks
)

// MaxHelloOwned is how many entities a Hello may ask after.
const MaxHelloOwned = 1024

// ControlPrefix starts a gateway's message that holds a ServerMessage and no frame.
const ControlPrefix = 0

// MaxSlot bounds the short numbers by which frames name entities.
const MaxSlot = 1<<26 - 1

// Section is a kind of section in a frame.
type Section uint64

// The kinds of section, in the order in which a frame holds them.
const (
	sectionEnd Section = iota
	Updates
	States
	Removals
)

// FieldValue is a field's new value.
type FieldValue struct {
	Field *schema.Field
	Value schema.Value
	// Patch means that Value.Data is a patch to the data before.
	Patch bool
}

// Header is what seldom changes about an entity.
type Header struct {
	Owner  string
	Parent uint64
	Map    string
	// Teleports differs from the last one if the entity has jumped.
	Teleports uint64
	// Grant is told to an owner, whose moves must repeat it. It is zero for others.
	Grant uint64
	// Teams is those of the entity's that the viewer may know of. It is sent only if the type HasTeams.
	Teams schema.Teams
}

// State is an entity's state in absolute terms, for one viewer. What it leaves out is unchanged,
// or for a new entity the default.
type State struct {
	Slot uint32
	// New means that the slot now holds the entity with this ID and Name.
	New  bool
	ID   uint64
	Name string
	Type *schema.Type

	Level    schema.Level
	Audience schema.Audience
	// Seen is how many commands of the connection the gateway had read. It is sent to owners only.
	Seen uint64

	HasHeader bool
	Header    Header

	HasPosition bool
	At          schema.Steps
	// Age is how many ticks before the frame the position was taken.
	Age uint64

	// Fields is in the order of their indexes.
	Fields []FieldValue
	// Track, which needs HasPosition, is what later updates are coded against.
	Track *Track
}

// Removal takes an entity out of a viewer's replica.
type Removal struct {
	Slot      uint32
	Destroyed bool
}

// BeginFrame starts a frame that comes some ticks after the connection's last.
func (w *Writer) BeginFrame(elapsedTicks uint64) {
	w.Reset()
	w.Flag(true)
	w.Small(elapsedTicks)
}

// BeginUpdates starts a section of updates. Each is a gap, written with Small, and an Update.
// The gap is how many slots lie between the last update's slot, at first -1, and this one's.
func (w *Writer) BeginUpdates(count int) {
	w.Bits(uint64(Updates), 2)
	w.Small(uint64(count - 1))
}

// EndFrame ends the bit-packed part. A ServerMessage may follow it, from the next whole byte.
func (w *Writer) EndFrame() { w.Bits(uint64(sectionEnd), 2) }

// Update writes a change that every viewer on the track gets, and advances the track. Motion is nil if no channel is
// due. Most updates are plain: they have no fields, the same age as the last, and no change to a channel that rests.
// One that settles a channel is not plain either.
func (w *Writer) Update(track *Track, motion *Motion, fields []FieldValue) {
	if w.Flag(motion != nil && len(fields) == 0 && track.predicts(motion)) {
		track.write(w, motion, true)
		return
	}
	if w.Flag(motion != nil) {
		track.Age = motion.Age
		w.Small(motion.Age)
		track.write(w, motion, false)
	}
	w.fields(fields)
}

// State writes a section of one state. lastMap is the map that the connection last heard of.
func (w *Writer) State(s *State, lastMap *string) {
	w.Bits(uint64(States), 2)
	w.Big(uint64(s.Slot))
	if w.Flag(s.New) {
		w.Bits(s.ID, 64)
		w.Small(uint64(s.Type.Index))
		w.Data(s.Name)
	}
	w.Small(uint64(s.Level))
	w.Small(uint64(s.Audience))
	if s.Audience == schema.Owner {
		w.Big(s.Seen)
	}
	if w.Flag(s.HasHeader) {
		w.header(&s.Header, lastMap)
		if s.Type.HasTeams {
			w.Data(string(s.Header.Teams))
		}
	}
	if w.Flag(s.HasPosition) {
		w.Small(s.Age)
		for _, steps := range s.At {
			w.Signed(steps)
		}
	}
	w.fields(s.Fields)
	if s.HasPosition && w.Flag(s.Track != nil) {
		w.track(s.Track, s.At, s.Type.Coarse)
	}
}

// Removal writes a section of one removal.
func (w *Writer) Removal(r Removal) {
	w.Bits(uint64(Removals), 2)
	w.Big(uint64(r.Slot))
	w.Flag(r.Destroyed)
}

func (w *Writer) header(h *Header, lastMap *string) {
	w.Data(h.Owner)
	if w.Flag(h.Parent != 0) {
		w.Bits(h.Parent, 64)
	}
	if w.Flag(h.Map != *lastMap) {
		*lastMap = h.Map
		w.Data(h.Map)
	}
	w.Big(h.Teleports)
	w.Big(h.Grant)
}

func (w *Writer) track(t *Track, at schema.Steps, withUnits bool) {
	w.Small(t.Age)
	for i, c := range t.Channels {
		if i < axes {
			c.Base -= at[i]
		}
		w.Signed(c.Base)
		w.Signed(c.Step)
		w.Big(c.Energy)
		if withUnits {
			w.Small(uint64(c.Unit - 1))
		}
	}
}

func (w *Writer) fields(fields []FieldValue) {
	w.Small(uint64(len(fields)))
	next := 0
	for _, f := range fields {
		w.Small(uint64(f.Field.Index - next))
		next = f.Field.Index + 1
		if f.Field.OptionalScalar && w.Flag(f.Field.IsUnset(f.Value)) {
			continue
		}
		switch f.Field.Form {
		case clientpb.Form_FORM_BOOL:
			w.Flag(f.Value.N != 0)
		case clientpb.Form_FORM_SIGNED:
			w.Signed(f.Value.N)
		case clientpb.Form_FORM_UNSIGNED:
			w.Big(uint64(f.Value.N))
		case clientpb.Form_FORM_FLOAT:
			w.Bits(uint64(uint32(f.Value.N)), 32)
		case clientpb.Form_FORM_DOUBLE:
			w.Bits(uint64(f.Value.N), 64)
		default:
			w.Flag(f.Patch)
			w.Data(f.Value.Data)
		}
	}
}
