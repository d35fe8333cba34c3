package archive

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/schema"
	"github.com/ambit-net/ambit/internal/space"
)

const (
	// journalsAtOnce bounds the journals that are read, or written, together.
	journalsAtOnce = 8
	// maxPursuits bounds how often the scan goes after entities that have moved out of its way.
	maxPursuits = 200
)

// Journals is a stored world, which may be changing.
type Journals interface {
	Keys(ctx context.Context) ([]string, error)
	Load(ctx context.Context, key string) (records []*nodepb.Record, lastSeq uint64, err error)
}

// sighting is an entity as one group, or a letter to that group, had it.
type sighting struct {
	id, parent, generation uint64
	group                  *space.Key
	name                   string
	// encoded is the nodepb.Entity, in a tenth of the memory.
	encoded []byte
}

// pointer is the newest word of where an entity is.
type pointer struct {
	group     string
	revision  uint64
	destroyed bool
}

type letter struct {
	from string
	*nodepb.Letter
}

type receipt struct {
	group *space.Key
	*nodepb.Receipt
}

// scan finds each entity of a world once, as it was at some moment of the scan.
//
// Until the directory has stored where an entity is, a group holds it or has a letter about it. So
// once the groups and then the directory are read, every entity has been seen or pointed to. Those
// that were only pointed to moved from a group not yet read to one already read, and are pursued.
type scan struct {
	journals Journals
	types    *schema.Schema

	mu      sync.Mutex
	lastSeq map[string]uint64
	// changes counts the readings that found a journal to be new, or longer than before.
	changes int
	// received is what each group had taken when it was first read. Any later letter holds an entity
	// as it was during the scan, and any earlier one may be stale.
	received map[string]map[string]*nodepb.Serial
	letters  []letter
	// cleared holds the cells of a dropped instance that have yet to hear of it.
	cleared map[space.Key]bool

	entities map[uint64]*sighting
	pointers map[uint64]pointer
	receipts map[string]receipt
	promises map[string][]*nodepb.Promise
	placed   map[string][]uint64
	listings [space.Partitions][]*nodepb.Listing
	sessions map[string]*nodepb.Session
}

func scanWorld(ctx context.Context, journals Journals, types *schema.Schema) (*scan, error) {
	s := &scan{
		journals: journals, types: types, lastSeq: map[string]uint64{},
		received: map[string]map[string]*nodepb.Serial{}, cleared: map[space.Key]bool{},
		entities: map[uint64]*sighting{}, pointers: map[uint64]pointer{}, receipts: map[string]receipt{},
		promises: map[string][]*nodepb.Promise{}, placed: map[string][]uint64{}, sessions: map[string]*nodepb.Session{},
	}
	names, err := journals.Keys(ctx)
	if err != nil {
		return nil, err
	}
	keys := map[space.Key]bool{}
	for partition := range space.Partitions {
		keys[space.PartitionKey(partition)] = true
	}
	for _, name := range names {
		key, err := space.ParseKey(name)
		if err != nil {
			return nil, err
		}
		keys[key] = true
	}
	if err := s.read(ctx, keys); err != nil {
		return nil, err
	}
	if err := s.pursue(ctx); err != nil {
		return nil, err
	}
	maps.DeleteFunc(s.entities, func(id uint64, e *sighting) bool { return s.pointers[id].destroyed || s.cleared[*e.group] })
	return s, nil
}

// pursue ends early if nothing changes any more: what is then still pointed to does not exist.
func (s *scan) pursue(ctx context.Context) error {
	for round := 0; ; round++ {
		keys := map[space.Key]bool{}
		for id, p := range s.pointers {
			if group, err := space.ParseKey(p.group); s.entities[id] == nil && !p.destroyed && err == nil {
				keys[group], keys[space.MapKey(group.Map)], keys[space.DirectoryOfID(id)] = true, true, true
			}
		}
		if len(keys) > 0 && round == maxPursuits {
			return fmt.Errorf("some entities changed groups faster than they could be read, %d times over; try again, or stop the shards first", round)
		}
		before := s.changes
		if err := s.read(ctx, keys); err != nil || s.changes == before {
			return err
		}
	}
}

// read takes maps after cells, so that a placed entity that is seen is also known to have been created.
func (s *scan) read(ctx context.Context, keys map[space.Key]bool) error {
	for _, kind := range []space.Kind{space.CellGrain, space.MapGrain, space.DirectoryGrain} {
		readers, ctx := errgroup.WithContext(ctx)
		readers.SetLimit(journalsAtOnce)
		for key := range keys {
			if key.Kind == kind {
				readers.Go(func() error { return s.readJournal(ctx, key) })
			}
		}
		if err := readers.Wait(); err != nil {
			return err
		}
	}
	sources := map[string]*holdings{}
	for _, l := range s.letters {
		underWay, err := s.underWay(ctx, l, sources)
		if err != nil {
			return err
		}
		s.open(l, underWay)
	}
	s.letters = nil
	return nil
}

// underWay reports whether a letter's target had yet to take it. A target with no note of the source may
// have taken it and since forgotten, but only if the source, when it is read again, no longer has it.
func (s *scan) underWay(ctx context.Context, l letter, sources map[string]*holdings) (bool, error) {
	if taken := s.received[l.GetTo()][l.from]; taken != nil || l.GetTransfer() == nil && !l.GetClear() {
		return grain.After(l.GetSerial(), taken), nil
	}
	if sources[l.from] == nil {
		records, _, err := s.journals.Load(ctx, l.from)
		if err != nil {
			return false, err
		}
		if sources[l.from], err = fold(s.types, records); err != nil {
			return false, fmt.Errorf("the journal of %s is damaged: %w", l.from, err)
		}
	}
	pending := sources[l.from].letters[l.GetTo()]
	return len(pending) > 0 && !grain.After(pending[0].GetSerial(), l.GetSerial()), nil
}

func (s *scan) readJournal(ctx context.Context, key space.Key) error {
	name := key.String()
	records, lastSeq, err := s.journals.Load(ctx, name)
	if err != nil {
		return err
	}
	h, err := fold(s.types, records)
	if err != nil {
		return fmt.Errorf("the journal of %s is damaged: %w", name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if before, read := s.lastSeq[name]; read && before == lastSeq {
		return nil
	}
	s.lastSeq[name] = lastSeq
	s.changes++
	if key.Kind == space.DirectoryGrain {
		s.noteDirectory(key, records)
	} else {
		s.noteGroup(&key, h)
	}
	return nil
}

func (s *scan) noteGroup(key *space.Key, h *holdings) {
	name := key.String()
	if s.received[name] == nil {
		s.received[name] = h.received
	}
	for id, e := range h.entities {
		if old := s.entities[id]; old == nil || old.generation <= e.GetHeader().GetGeneration() {
			s.see(key, e)
		}
	}
	for _, pending := range h.letters {
		for _, l := range pending {
			s.letters = append(s.letters, letter{name, l})
		}
	}
	s.noteReceipts(key, h.receipts)
	s.promises[name] = h.promises
	if key.Kind == space.MapGrain {
		s.placed[key.Map] = h.placed
	}
}

func (s *scan) noteDirectory(key space.Key, records []*nodepb.Record) {
	s.listings[key.Partition] = nil
	maps.DeleteFunc(s.sessions, func(user string, _ *nodepb.Session) bool { return space.DirectoryOf(space.OwnerIndex(user)) == key })
	for _, record := range records {
		for _, l := range record.GetLocations() {
			s.point(l.GetId(), pointer{l.GetGroup(), l.GetRevision(), l.GetDestroyed()})
		}
		s.listings[key.Partition] = append(s.listings[key.Partition], record.GetListings()...)
		for _, session := range record.GetSessions() {
			if s.sessions[session.GetUser()] = session; session.GetPhase() == nodepb.SessionPhase_SESSION_PHASE_GONE {
				delete(s.sessions, session.GetUser())
			}
		}
	}
}

func (s *scan) open(l letter, underWay bool) {
	if at := l.GetLocation(); at != nil {
		s.point(at.GetId(), pointer{at.GetGroup(), at.GetRevision(), at.GetDestroyed()})
	}
	to, err := space.ParseKey(l.GetTo())
	if err != nil {
		return
	}
	for _, e := range l.GetTransfer().GetEntities() {
		s.point(e.GetId(), pointer{group: l.GetTo(), revision: e.GetHeader().GetRevision()})
		if old := s.entities[e.GetId()]; underWay && (old == nil || old.generation < e.GetHeader().GetGeneration()) {
			s.see(&to, e)
		}
	}
	if underWay {
		s.noteReceipts(&to, l.GetTransfer().GetReceipts())
	}
	if underWay && l.GetClear() {
		s.cleared[to] = true
	}
}

func (s *scan) see(group *space.Key, e *nodepb.Entity) {
	h := e.GetHeader()
	// Marshalling cannot fail: the message has no required fields.
	encoded, _ := e.MarshalVT()
	s.entities[e.GetId()] = &sighting{
		id: e.GetId(), parent: h.GetParent(), generation: h.GetGeneration(), group: group, name: h.GetName(), encoded: encoded,
	}
}

func (s *scan) point(id uint64, p pointer) {
	if old, known := s.pointers[id]; !known || p.revision > old.revision || p.destroyed {
		s.pointers[id] = p
	}
}

func (s *scan) noteReceipts(group *space.Key, receipts []*nodepb.Receipt) {
	for _, r := range receipts {
		// One key may have been used for spawns in several places, and each group has its own reply.
		id := string(r.GetKey()) + schema.FormatID(r.GetEntity())
		if r.GetEntity() == 0 {
			id += group.String()
		}
		if s.receipts[id].GetExpires() < r.GetExpires() {
			s.receipts[id] = receipt{group, r}
		}
	}
}
