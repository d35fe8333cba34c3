package sim

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// fact is an entity as it is stored.
type fact struct {
	id     uint64
	typ    *schema.Type
	header *nodepb.Header
	at     schema.Steps
	values []schema.Value
	// group has the entity or, if it is travelling, is to get it.
	group      space.Key
	travelling bool
	// source is the group that sent it, if it is travelling.
	source space.Key
}

func (f *fact) metres() [3]float64 { return f.typ.Metres(f.at) }

func (f *fact) value(field string) schema.Value {
	found, err := f.typ.Field(field)
	if err != nil {
		return schema.Value{}
	}
	return f.values[found.Index]
}

// book is what one group's journal says.
type book struct {
	key      space.Key
	name     string
	held     []*fact
	sent     []handOver
	received map[string]*nodepb.Serial
	promises []*nodepb.Promise
}

type handOver struct {
	to     string
	serial *nodepb.Serial
	facts  []*fact
	// promise is set for a letter that holds one in place of entities.
	promise *nodepb.Promise
}

// ledger reads the groups' journals as they are written, with no help from the groups' own code.
// After each record, every entity must be in exactly one group or hand-over, or gone for good.
type ledger struct {
	*verdict
	types  *schema.Schema
	books  []*book
	byName map[string]*book
	// living holds each entity, and last how each that is gone was last stored.
	living, last map[uint64]*fact
	// mayEnd reports whether something that was done explains why an entity is gone.
	mayEnd    func(*fact) bool
	handOvers int
	// records counts those that have been stored.
	records int
	// wrongStore is set while NATS has a store that lacks what the nodes know to be stored.
	wrongStore bool
	// changed, if set, is called after each record that changes a field, a header or a promise.
	changed func()
}

func newLedger(v *verdict, types *schema.Schema, mayEnd func(*fact) bool) *ledger {
	return &ledger{
		verdict: v, types: types, mayEnd: mayEnd,
		byName: map[string]*book{}, living: map[uint64]*fact{}, last: map[uint64]*fact{},
	}
}

func (l *ledger) bookOf(name string) *book {
	b := l.byName[name]
	if b == nil {
		key, _ := space.ParseKey(name)
		b = &book{key: key, name: name, received: map[string]*nodepb.Serial{}}
		l.byName[name], l.books = b, append(l.books, b)
	}
	return b
}

func (l *ledger) stored(name string, write nodepb.Append, _ uint64) {
	l.records++
	if l.wrongStore {
		l.fail(forked, "%s has written to it", name)
		return
	}
	if len(write.Record) == 0 && !write.Snapshot || name[0] == ':' {
		return
	}
	record := &nodepb.Record{}
	if err := record.UnmarshalVT(write.Record); err != nil {
		l.fail(malformed, "%s stored a record that cannot be read: %v", name, err)
		return
	}
	b := l.bookOf(name)
	if write.Snapshot {
		b.held, b.sent, b.promises = nil, nil, nil
		clear(b.received)
	}
	moved := l.enter(b, record) || write.Snapshot
	if moved {
		l.count()
	}
	if l.changed != nil && (moved || changesValues(record)) {
		l.changed()
	}
}

// changesValues is false for the many records that only note how far a sender has got.
func changesValues(record *nodepb.Record) bool {
	changes := func(e *nodepb.Entity) bool { return len(e.GetFields()) > 0 || e.GetHeader() != nil }
	return len(record.GetPromised())+len(record.GetKept()) > 0 || slices.ContainsFunc(record.GetEntities(), changes)
}

// reopen forgets everything, and starts again from what a store holds now.
func (l *ledger) reopen(store *simcluster.Cluster) {
	l.books, l.living = nil, nil
	clear(l.byName)
	clear(l.last)
	for _, name := range store.Journals() {
		records, _ := store.Journal(name)
		for _, record := range records {
			l.enter(l.bookOf(name), record)
		}
	}
	l.count()
	l.changed()
}

// promised returns the commands of the promises that have yet to be kept.
func (l *ledger) promised() []*clientpb.Command {
	var commands []*clientpb.Command
	for _, b := range l.books {
		for _, p := range b.promises {
			commands = append(commands, p.GetCommand())
		}
		for _, h := range b.sent {
			if h.promise != nil && grain.After(h.serial, l.byName[h.to].received[b.name]) {
				commands = append(commands, h.promise.GetCommand())
			}
		}
	}
	return commands
}

// enter reports whether the record may have changed who has what.
func (l *ledger) enter(b *book, record *nodepb.Record) bool {
	held, sent := len(b.held), len(b.sent)
	b.held = slices.DeleteFunc(b.held, func(f *fact) bool { return slices.Contains(record.GetRemoved(), f.id) })
	moved := len(b.held) != held || len(record.GetReceived()) > 0
	for _, entity := range record.GetEntities() {
		i := slices.IndexFunc(b.held, func(f *fact) bool { return f.id == entity.GetId() })
		switch {
		case entity.GetWhole() && i < 0:
			b.held, moved = append(b.held, l.newFact(entity, b.key)), true
		case i < 0:
			l.fail(malformed, "%s stored a change to %x, which it does not have", b.name, entity.GetId())
		default:
			l.change(b.held[i], entity)
		}
	}
	for _, letter := range record.GetPosted() {
		if promise := letter.GetPromise(); promise != nil {
			b.sent = append(b.sent, handOver{to: l.bookOf(letter.GetTo()).name, serial: letter.GetSerial(), promise: promise})
		}
		if entities := letter.GetHandover().GetEntities(); len(entities) > 0 {
			out := handOver{to: letter.GetTo(), serial: letter.GetSerial()}
			for _, entity := range entities {
				f := l.newFact(entity, l.bookOf(out.to).key)
				f.travelling, f.source = true, b.key
				out.facts = append(out.facts, f)
			}
			b.sent, moved = append(b.sent, out), true
			l.handOvers++
		}
	}
	for _, done := range record.GetDelivered() {
		b.sent = slices.DeleteFunc(b.sent, func(h handOver) bool { return h.to == done.GetPeer() && !grain.After(h.serial, done.GetSerial()) })
	}
	b.promises = append(b.promises, record.GetPromised()...)
	b.promises = slices.DeleteFunc(b.promises, func(p *nodepb.Promise) bool { return slices.Contains(record.GetKept(), p.GetKey()) })
	for _, taken := range record.GetReceived() {
		b.received[taken.GetPeer()] = taken.GetSerial()
	}
	return moved || len(b.sent) != sent
}

func (l *ledger) newFact(entity *nodepb.Entity, group space.Key) *fact {
	typ, _ := l.types.Type(entity.GetHeader().GetType())
	f := &fact{id: entity.GetId(), typ: typ, values: typ.Defaults(), group: group}
	l.change(f, entity)
	return f
}

func (l *ledger) change(f *fact, entity *nodepb.Entity) {
	f.at = schema.Steps{entity.GetX(), entity.GetY(), entity.GetZ()}
	if entity.GetHeader() != nil {
		f.header = entity.GetHeader()
	}
	for _, field := range entity.GetFields() {
		value := &f.values[f.typ.FieldByTag(field.GetTag()).Index]
		var err error
		if *value, err = wire.Resolve(*value, field.GetNumber(), field.GetData(), field.GetPatch()); err != nil {
			l.fail(malformed, "a stored patch to %x does not fit: %v", f.id, err)
		}
	}
}

func (l *ledger) count() {
	found := make(map[uint64]*fact, len(l.living)+1)
	note := func(facts []*fact) {
		for _, f := range facts {
			if other := found[f.id]; other != nil {
				l.fail(doubled, "%x is stored for both %v and %v", f.id, other.group, f.group)
			} else if l.last[f.id] != nil {
				l.fail(resurrected, "%x was gone, and is stored again for %v", f.id, f.group)
			}
			found[f.id] = f
		}
	}
	for _, b := range l.books {
		note(b.held)
		for _, h := range b.sent {
			if grain.After(h.serial, l.byName[h.to].received[b.name]) {
				note(h.facts)
			}
		}
	}
	for _, id := range sortedKeys(l.living) {
		if f := l.living[id]; found[id] == nil {
			if l.last[id] = f; !l.mayEnd(f) {
				l.fail(lost, "%x was in %v, and is in no journal now", id, f.group)
			}
		}
	}
	l.living = found
}

// latest returns an entity as it is stored, or last was, or nil.
func (l *ledger) latest(id uint64) *fact {
	if f := l.living[id]; f != nil {
		return f
	}
	return l.last[id]
}
