package entity

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Changes have three readers: the journal and the two feeds. Each reads at its own pace, so each has a
// dirty list of its own, and its own bit in an entity's flags. A reader's work then depends on how many
// entities have changed, and not on how many the group holds.

// readers is a set of readers.
type readers uint8

const (
	fastFeed readers = 1 << iota
	slowFeed
	journal
)

// minPatchBytes is the shortest value whose change is sent as a patch.
const minPatchBytes = 64

type changes struct {
	FastFeed, SlowFeed DirtyList
	journal            DirtyList
	// reading is the readers for which changes are being noted.
	reading readers
	// StoredChanges rises with each change that the journal must take.
	StoredChanges uint64
	stirred       []*Entity
}

// Start begins to note changes for the journal. Until then the store is being restored from it.
func (s *Store) Start() { s.reading = journal }

func (s *Store) Write(e *Entity, field *schema.Field, value schema.Value) {
	old := e.Values[field.Index]
	if old == value {
		if e.changed[field.Index]&journal != 0 {
			s.repeatUnsaved(e)
		}
		return
	}
	to := s.readersOf(e)
	if len(old.Data) >= minPatchBytes {
		for _, list := range [...]*DirtyList{&s.FastFeed, &s.SlowFeed, &s.journal} {
			if to&list.reader != 0 {
				list.keepPatchBase(e, field)
			}
		}
	}
	if e.watched {
		s.Watches.noteWrite(e, field, value)
	}
	s.Undo.add(undoEntry{entity: e, field: field, value: old})
	e.Values[field.Index] = value
	e.changed[field.Index] |= to
	s.touch(e)
}

func (s *Store) Move(e *Entity, at schema.Steps) {
	if e.At != at {
		if e.watched {
			s.Watches.noteMove(e, at)
		}
		s.Undo.add(undoEntry{entity: e, at: e.At})
		from := e.At
		e.At = at
		s.moved(e, from)
		s.touch(e)
	} else if e.listed&journal != 0 {
		s.repeatUnsaved(e)
	}
}

// repeatUnsaved is for a write of a value that the entity has already, but that the journal may lack. The write counts
// as a change, or a handler that made it would be answered with no append, and a crash could then take the value away.
func (s *Store) repeatUnsaved(e *Entity) {
	if s.k.HasChangesDue() {
		s.TouchStored(e)
	}
}

func (s *Store) TouchHeader(e *Entity) {
	if e.watched {
		s.Watches.noteHeader(e)
	}
	e.headerChanged |= s.readersOf(e)
	s.touch(e)
}

// TouchStored notes a change that only the journal needs, such as one to marks or timers.
func (s *Store) TouchStored(e *Entity) {
	if !e.Type().Transient && !e.gone {
		s.journal.add(e)
		s.NoteStoredChange()
	}
}

// TouchLazily is TouchStored for a change that is worth no append of its own.
func (s *Store) TouchLazily(e *Entity) {
	if !e.Type().Transient && !e.gone {
		s.journal.add(e)
		s.k.TouchLazily()
	}
}

// NoteStoredChange counts a change that the next checkpoint must store.
func (s *Store) NoteStoredChange() {
	s.StoredChanges++
	s.k.Touch()
}

// touch puts an entity on the dirty lists. Its position goes with every change, and so needs no flag.
func (s *Store) touch(e *Entity) {
	s.Stir(e)
	to := s.readersOf(e)
	if to&journal != 0 {
		s.TouchStored(e)
	} else {
		s.k.TouchTransient()
	}
	if to&fastFeed != 0 {
		s.FastFeed.add(e)
	}
	if to&slowFeed != 0 {
		s.SlowFeed.add(e)
	}
}

func (s *Store) readersOf(e *Entity) readers {
	if e.Type().Transient {
		return s.reading &^ journal
	}
	return s.reading
}

// Unlist keeps a new entity from being published or stored.
func (s *Store) Unlist(e *Entity) {
	s.FastFeed.remove(e)
	s.SlowFeed.remove(e)
	s.journal.remove(e)
}

// Enable and Disable say whether changes are noted for a feed. A feed with no followers costs nothing.
func (s *Store) Enable(feed *DirtyList)       { s.reading |= feed.reader }
func (s *Store) Disable(feed *DirtyList)      { s.reading &^= feed.reader }
func (s *Store) Enabled(feed *DirtyList) bool { return s.reading&feed.reader != 0 }

// Collect fills in a journal record's entities, after which the journal has no changes left to take.
func (s *Store) Collect(record *nodepb.Record, scope grain.Scope) {
	if scope == grain.Changes {
		for _, e := range s.journal.Entities {
			if !e.gone {
				record.Entities = append(record.Entities, s.WithPrivateState(e, s.journal.Change(e)))
			}
		}
	} else {
		for e := range s.All() {
			if scope == grain.Everything || !e.Type().Transient {
				record.Entities = append(record.Entities, s.WithPrivateState(e, e.Whole()))
			}
		}
	}
	if scope == grain.Everything {
		s.Watches.collect(record)
	}
	s.journal.Reset()
	dropOrigins(record)
	if scope == grain.Everything || record.GetActivity() == nodepb.Activity_ACTIVITY_IDLE || s.k.Inactive() && len(record.GetEntities()) > 0 {
		record.RestedAt = s.k.Now.UnixMicro()
	}
}

// DirtyList is the changes that one reader has yet to take.
type DirtyList struct {
	reader   readers
	Entities []*Entity
	// patchBases holds long values as the reader last had them.
	patchBases map[fieldOf]string
}

type fieldOf struct {
	entity *Entity
	index  int
}

func (l *DirtyList) add(e *Entity) {
	if e.listed&l.reader == 0 {
		e.listed |= l.reader
		l.Entities = append(l.Entities, e)
	}
}

// remove is quick for an entity that was added lately.
func (l *DirtyList) remove(e *Entity) {
	for i := len(l.Entities) - 1; e.listed&l.reader != 0; i-- {
		if l.Entities[i] == e {
			l.Entities = slices.Delete(l.Entities, i, i+1)
			e.listed &^= l.reader
		}
	}
}

func (l *DirtyList) keepPatchBase(e *Entity, field *schema.Field) {
	if (e.changed[field.Index]|e.fresh)&l.reader == 0 {
		if l.patchBases == nil {
			l.patchBases = map[fieldOf]string{}
		}
		l.patchBases[fieldOf{e, field.Index}] = e.Values[field.Index].Data
	}
}

// HasNewHeader reports whether the reader has yet to take an entity, or a change to its header.
func (l *DirtyList) HasNewHeader(e *Entity) bool { return (e.fresh|e.headerChanged)&l.reader != 0 }

// ForgetPatchBases makes the changes so far go as whole values.
func (l *DirtyList) ForgetPatchBases() { l.patchBases = nil }

// Change encodes what the reader has yet to take of an entity.
func (l *DirtyList) Change(e *Entity) *nodepb.Entity {
	if e.fresh&l.reader != 0 {
		return e.Whole()
	}
	change := &nodepb.Entity{Id: e.ID, X: e.At[0], Y: e.At[1], Z: e.At[2]}
	if e.headerChanged&l.reader != 0 {
		change.Header = e.Header()
	}
	for i, field := range e.Type().Fields {
		if e.changed[i]&l.reader == 0 {
			continue
		}
		value, patched := e.Values[i], false
		if base, kept := l.patchBases[fieldOf{e, i}]; kept && e.Extra().originals.Plain(field) {
			if patch, shorter := wire.Diff(base, value.Data); shorter {
				value.Data, patched = patch, true
			}
		}
		encoded := e.EncodeField(field, value)
		encoded.Patch = patched
		change.Fields = append(change.Fields, encoded)
	}
	return change
}

// AppendPacked appends an entity's change in the packed form of Delta.moves, if only numbers have changed.
func (l *DirtyList) AppendPacked(moves []int64, e *Entity) ([]int64, bool) {
	if l.HasNewHeader(e) {
		return moves, false
	}
	out := append(moves, int64(e.ID), e.At[0], e.At[1], e.At[2], 0) //nolint:gocritic // moves is returned on failure.
	count := len(out) - 1
	for i, field := range e.Type().Fields {
		if e.changed[i]&l.reader == 0 {
			continue
		}
		if field.HasData() || field.OptionalScalar || !e.Extra().originals.Plain(field) {
			return moves, false
		}
		out = append(out, int64(field.Tag), e.Values[i].N)
		out[count]++
	}
	return out, true
}

// Reset says that the reader has taken all changes.
func (l *DirtyList) Reset() {
	for _, e := range l.Entities {
		e.listed &^= l.reader
		e.fresh &^= l.reader
		e.headerChanged &^= l.reader
		for i := range e.changed {
			e.changed[i] &^= l.reader
		}
	}
	clear(l.Entities)
	l.Entities, l.patchBases = l.Entities[:0], nil
}
