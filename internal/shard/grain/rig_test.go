package grain

import (
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

const east, west, caves = "caves:1,0,0", "caves:0,0,0", "caves:map"

// story is a store, a network and a clock for some grains. Nothing happens in it until a test says so.
type story struct {
	t        *testing.T
	world    *world.World
	now      time.Time
	journals map[string][]*nodepb.Append
	// running has the activation that gets each grain's messages.
	running map[string]*box
	// network holds what has been sent and not yet delivered.
	network []*nodepb.Envelope
}

func newStory(t *testing.T) *story {
	return &story{
		t: t, world: testworld.Load(), now: time.Unix(1_900_000_000, 0),
		journals: map[string][]*nodepb.Append{}, running: map[string]*box{},
	}
}

// box is an activation of the simplest grain: it holds entities, and hands them over.
type box struct {
	*Kernel
	story    *story
	entities []uint64
	// stored is the entities as of the last record.
	stored []uint64
	// outstanding is the append that the store has yet to answer.
	outstanding *nodepb.Append
	// last is the result of the last Flush.
	last Effects
}

func (b *box) Apply(record *nodepb.Record) {
	b.entities = slices.DeleteFunc(b.entities, func(id uint64) bool { return slices.Contains(record.GetRemoved(), id) })
	for _, entity := range record.GetEntities() {
		b.entities = append(b.entities, entity.GetId())
	}
	b.stored = slices.Clone(b.entities)
}

func (b *box) Collect(record *nodepb.Record, _ Scope) {
	record.Removed, b.stored = b.stored, slices.Clone(b.entities)
	for _, id := range b.entities {
		record.Entities = append(record.Entities, &nodepb.Entity{Id: id})
	}
}

func (b *box) ReceiveLetter(letter *nodepb.Letter) bool {
	b.entities = append(b.entities, letter.GetHandover().GetEntities()[0].GetId())
	return true
}

func (b *box) Activity() nodepb.Activity {
	if len(b.entities) == 0 {
		return vacant
	}
	return nodepb.Activity_ACTIVITY_IDLE
}

func (*box) Start()                         {}
func (*box) Handle(*nodepb.Envelope)        {}
func (*box) LetterDelivered(*nodepb.Letter) {}
func (*box) Advance(bool) time.Time         { return time.Time{} }
func (*box) Stats() Stats                   { return Stats{} }

// load begins a new activation from the journal. An older one may go on, but gets no more messages.
func (s *story) load(name string) *box {
	var records []*nodepb.Record
	for _, stored := range s.journals[name] {
		if stored.Snapshot {
			records = nil
		}
		record := &nodepb.Record{}
		s.want("a record decodes", record.UnmarshalVT(stored.Record) == nil)
		records = append(records, record)
	}
	return s.restore(name, records, uint64(len(s.journals[name])))
}

func (s *story) restore(name string, records []*nodepb.Record, lastSeq uint64) *box {
	key, err := space.ParseKey(name)
	s.want("a grain's key parses", err == nil)
	b := &box{story: s}
	b.Kernel = NewKernel(key, Env{World: s.world, Log: slog.New(slog.DiscardHandler)}, b)
	b.Restore(s.now, records, lastSeq)
	s.running[name] = b
	return b
}

// start returns an active grain that has stored some entities.
func (s *story) start(name string, entities ...uint64) *box {
	b := s.load(name)
	s.run()
	b.EnsureActive()
	b.entities = entities
	b.Commit()
	s.run()
	return b
}

func (s *story) crash(name string) { delete(s.running, name) }

// flush puts what the grain sends on the network, and returns that.
func (b *box) flush() []*nodepb.Envelope {
	b.last = b.Flush(b.story.now)
	if b.last.Append != nil {
		b.outstanding = b.last.Append
	}
	b.story.network = append(b.story.network, b.last.Send...)
	return slices.Clone(b.last.Send)
}

// store answers the outstanding append, and returns false if the journal refuses it.
func (b *box) store() bool {
	s, next := b.story, b.outstanding
	s.want("an append is outstanding", next != nil)
	if next.After != uint64(len(s.journals[b.Name])) {
		return false
	}
	s.journals[b.Name] = append(s.journals[b.Name], next)
	b.outstanding = nil
	b.Stored(s.now, next.After+1)
	return true
}

// checkFence answers the last Flush's fence check, and returns false if the journal has gone on without the grain.
func (b *box) checkFence() bool {
	current := b.journal.lastSeq == uint64(len(b.story.journals[b.Name]))
	if current {
		b.FenceChecked(b.last.FenceCheck)
	}
	return current
}

func (b *box) handOver(id uint64, to string) {
	b.entities = slices.DeleteFunc(b.entities, func(held uint64) bool { return held == id })
	b.SendLetter(&nodepb.Letter{To: to, Body: &nodepb.Letter_Handover{Handover: &nodepb.Handover{Entities: []*nodepb.Entity{{Id: id}}}}})
}

// deliver empties the network, and loads the grains that are not running.
func (s *story) deliver() {
	messages := s.network
	s.network = nil
	for _, envelope := range messages {
		if envelope.GetRoute() != nodepb.Route_ROUTE_GRAIN {
			continue
		}
		if s.running[envelope.GetTo()] == nil {
			s.load(envelope.GetTo())
		}
		s.running[envelope.GetTo()].Receive(s.now, envelope.CloneVT())
	}
}

// run stores and delivers everything, until nothing more happens at this time.
func (s *story) run() {
	for busy := true; busy; {
		s.deliver()
		busy = false
		for _, name := range slices.Sorted(maps.Keys(s.running)) {
			b := s.running[name]
			b.flush()
			if b.last.Stopped {
				delete(s.running, name)
			}
			if b.last.FenceCheck != 0 {
				s.want("the running activation of "+name+" is not fenced", b.checkFence())
				busy = true
			}
			if b.outstanding != nil {
				s.want("the running activation of "+name+" is not fenced", b.store())
				busy = true
			}
		}
		busy = busy || len(s.network) > 0
	}
}

func (s *story) runFor(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.now = s.now.Add(100 * time.Millisecond)
		s.run()
	}
}

func (s *story) want(what string, holds bool) {
	s.t.Helper()
	if !holds {
		s.t.Fatalf("it is not so that %s", what)
	}
}

// wantHeld looks at a grain's running activation, or else at its journal.
func (s *story) wantHeld(name string, entities ...uint64) {
	s.t.Helper()
	b := s.running[name]
	if b == nil {
		b = s.load(name)
	}
	if !slices.Equal(b.entities, entities) {
		s.t.Fatalf("%s holds %v, want %v", name, b.entities, entities)
	}
}
