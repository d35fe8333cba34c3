package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/store/outline"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// journalsAtOnce bounds the journals that are read, or written, together.
const journalsAtOnce = 8

// Journals is a stored world at one moment.
type Journals interface {
	Keys(ctx context.Context) ([]string, error)
	// Load returns what remains of a journal if its error is journal.ErrDamaged.
	Load(ctx context.Context, key string) (journal.Journal, error)
}

// Source is a stored world to export.
type Source struct {
	World    string
	Outline  *outline.Outline
	Journals Journals
}

// foundEntity is an entity as one group, or a letter to that group, had it.
type foundEntity struct {
	id, parent, generation uint64
	group                  *space.Key
	name                   string
	// arriving means that it is on its way from another map.
	arriving bool
	// attaching means that parent is the one that it has left, for an attach that is still under way.
	attaching bool
	// sealed means that its group is being dropped.
	sealed bool
	// nonce is that of its lock, or zero.
	nonce uint64
	// encoded is the nodepb.Entity, in a tenth of the memory.
	encoded []byte
}

// location is the newest report of where an entity is.
type location struct {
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

// Contents is what a stored world holds. Each entity is in one group, or in a letter that hands it to one.
type Contents struct {
	// Losses says what the store is known to have lost. Unless it is empty, the contents are not the whole world.
	Losses []string
	// Recovered names the grains that an earlier release began anew, and whose older records were read too.
	Recovered []string

	source Source
	mu     sync.Mutex
	grains map[string]*grainLinks
	// letters are those that their senders have not seen acknowledged.
	letters []letter
	// dropping holds the instances that are being dropped, and cleared the cells that a store of
	// cluster level 1 has yet to tell of a drop. The export is of the world once those drops have ended.
	dropping map[string]bool
	cleared  map[space.Key]bool
	// rescues holds those of the sealed groups.
	rescues map[space.Key]*nodepb.Rescue

	entities     map[uint64]*foundEntity
	locations    map[uint64]location
	receipts     map[string]receipt
	promises     map[string][]*nodepb.Promise
	placed       map[string][]uint64
	indexEntries []*nodepb.IndexEntry
	sessions     map[string]*nodepb.Session
	teams        map[string][]string
	sizes        sizes

	// committed holds the nonces of the locks of decided transactions.
	committed map[uint64]bool
	remains   map[uint64]*foundEntity
}

// grainLinks is what a grain has stored about other grains.
type grainLinks struct {
	key space.Key
	// received has the last letter that the grain took from each sender.
	received map[string]*nodepb.Serial
	// activity is what the grain last told its parent, and children what its own children last reported.
	activity nodepb.Activity
	children []*nodepb.Child
}

// Scan reads every journal of a world once. It does no I/O of its own.
func Scan(ctx context.Context, source Source) (*Contents, error) {
	s := &Contents{
		source: source, grains: map[string]*grainLinks{}, dropping: map[string]bool{}, cleared: map[space.Key]bool{},
		entities: map[uint64]*foundEntity{}, locations: map[uint64]location{}, receipts: map[string]receipt{},
		promises: map[string][]*nodepb.Promise{}, placed: map[string][]uint64{}, sessions: map[string]*nodepb.Session{},
		committed: map[uint64]bool{}, remains: map[uint64]*foundEntity{}, teams: map[string][]string{}, rescues: map[space.Key]*nodepb.Rescue{},
	}
	names, err := source.Journals.Keys(ctx)
	if err != nil {
		return nil, err
	}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(journalsAtOnce)
	for _, name := range names {
		readers.Go(func() error { return s.readJournal(ctx, name) })
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(s.letters, func(a, b letter) int {
		return cmp.Or(strings.Compare(a.from, b.from), strings.Compare(a.GetTo(), b.GetTo()))
	})
	for _, l := range s.letters {
		s.addLetter(l)
	}
	s.findLostJournals()
	s.findLostEntities()
	if err := s.commitLocks(); err != nil {
		return nil, err
	}
	maps.DeleteFunc(s.entities, func(id uint64, _ *foundEntity) bool { return s.locations[id].destroyed })
	if err := s.endDrops(); err != nil {
		return nil, err
	}
	slices.Sort(s.Losses)
	slices.Sort(s.Recovered)
	return s, nil
}

// Entities counts the entities.
func (s *Contents) Entities() int { return len(s.entities) }

func (s *Contents) readJournal(ctx context.Context, name string) error {
	key, err := space.ParseKey(name)
	if err != nil {
		return err
	}
	stored, loss := s.source.Journals.Load(ctx, name)
	if loss != nil && !errors.Is(loss, journal.ErrDamaged) {
		return loss
	}
	dropPatches(stored.Records[len(stored.Records)-stored.AfterGap:])
	records := slices.Concat(stored.Buried, stored.Records)
	state, misfit := replay(key, s.source.Outline.Schema, records)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case loss != nil:
		s.Losses = append(s.Losses, fmt.Sprintf("a part of the journal of %s cannot be read, so what it holds may be missing or out of date", name))
	case misfit != nil:
		s.Losses = append(s.Losses, fmt.Sprintf("the journal of %s has a change that does not fit (%v)", name, misfit))
	case len(records) == 0:
		// The journal was begun after the moment.
		return nil
	}
	if len(stored.Buried) > 0 {
		s.Recovered = append(s.Recovered, name)
	}
	s.addGrain(&key, state)
	return nil
}

// replay has the grain's own code read its journal, so an export holds just what a shard would load.
func replay(key space.Key, types *schema.Schema, records []*nodepb.Record) (*nodepb.Record, error) {
	if key.Kind == space.DirectoryGrain {
		return directory.Replay(key, records), nil
	}
	return group.Replay(key, types, records)
}

// dropPatches is for the records after a gap, where the value that a patch applies to may be missing.
func dropPatches(records []*nodepb.Record) {
	for _, record := range records {
		for _, e := range record.GetEntities() {
			e.Fields = slices.DeleteFunc(e.Fields, (*nodepb.Field).GetPatch)
		}
	}
}

// addGrain adds one grain's state to the contents.
func (s *Contents) addGrain(key *space.Key, state *nodepb.Record) {
	name := key.String()
	links := &grainLinks{key: *key, received: map[string]*nodepb.Serial{}, activity: state.GetActivity(), children: state.GetChildren()}
	for _, last := range state.GetReceived() {
		links.received[last.GetPeer()] = last.GetSerial()
	}
	s.grains[name] = links
	for _, l := range state.GetPosted() {
		s.letters = append(s.letters, letter{name, l})
	}

	for _, e := range state.GetEntities() {
		s.addEntity(key, e, false)
		if found := s.entities[e.GetId()]; found.group == key {
			found.sealed = state.GetSeal() == nodepb.Seal_SEAL_CLOSED
		}
	}
	if rescue := state.GetRescue(); rescue != nil {
		s.rescues[*key] = rescue
	}
	s.addTransactions(key, state)
	s.addReceipts(key, state.GetReceipts())
	s.promises[name] = state.GetPromised()
	switch {
	case key.Kind != space.MapGrain:
	case state.GetSeal() == nodepb.Seal_SEAL_CLOSED:
		s.dropping[key.Map] = true
	default:
		s.placed[key.Map] = state.GetPlacedEntities().GetNames()
	}

	for _, location := range state.GetLocations() {
		s.addLocation(location)
	}
	s.indexEntries = append(s.indexEntries, state.GetIndexEntries()...)
	for _, session := range state.GetSessions() {
		s.sessions[session.GetUser()] = session
	}
	for _, team := range state.GetTeams() {
		s.teams[team.GetTeam()] = team.GetAdd()
		for _, user := range team.GetAdd() {
			s.sizes.NameBytes = max(s.sizes.NameBytes, len(user))
		}
	}
}

// addLetter counts what a letter holds, unless the receiver has taken the letter already. A receiver forgets a letter
// only after the sender has stored the acknowledgement. So at any one moment, a letter that the sender still holds
// and the receiver does not remember is under way.
func (s *Contents) addLetter(l letter) {
	if at := l.GetLocation(); at != nil {
		s.addLocation(at)
	}
	var taken *nodepb.Serial
	if target := s.grains[l.GetTo()]; target != nil {
		taken = target.received[l.from]
	}
	to, err := space.ParseKey(l.GetTo())
	if err != nil || !grain.After(l.GetSerial(), taken) {
		return
	}
	for _, e := range l.GetHandover().GetEntities() {
		// A placed entity is born where it arrives.
		if h := e.GetHeader(); h != nil && h.GetGeneration() == 0 {
			h.AwaitsSpawnHooks = true
		}
		s.addEntity(&to, e, s.grains[l.from].key.Map != to.Map)
	}
	s.addReceipts(&to, l.GetHandover().GetReceipts())
	if p := l.GetPromise(); p != nil {
		s.promises[l.GetTo()] = append(s.promises[l.GetTo()], p)
	}
	s.addTransactionLetter(&to, l.Letter)
	if l.GetClear() {
		s.cleared[to] = true
	}
}

// addEntity keeps the copy that has been handed over most often. Only a damaged store has two.
func (s *Contents) addEntity(group *space.Key, e *nodepb.Entity, arriving bool) {
	h := e.GetHeader()
	if old := s.entities[e.GetId()]; old != nil && old.generation >= h.GetGeneration() {
		return
	}
	if prior := h.GetPriorAttachment(); prior != nil {
		// An attach is under way that has not taken effect, so the entity still belongs to its old parent.
		h.Parent = prior.GetParent()
		h.Offset, h.RelativeHeading = prior.GetOffset(), prior.GetRelativeHeading()
	}
	s.sizes.cover(e)
	s.entities[e.GetId()] = &foundEntity{
		id: e.GetId(), parent: h.GetParent(), generation: h.GetGeneration(), group: group, name: h.GetName(),
		arriving: arriving, attaching: h.GetPriorAttachment() != nil, nonce: e.GetLock().GetNonce(), encoded: encodeEntity(e),
	}
}

func (s *Contents) addLocation(at *nodepb.Location) {
	old, known := s.locations[at.GetId()]
	if at.GetTransient() || old.destroyed || known && at.GetRevision() <= old.revision && !at.GetDestroyed() {
		return
	}
	s.locations[at.GetId()] = location{at.GetGroup(), at.GetRevision(), at.GetDestroyed()}
}

func (s *Contents) addReceipts(group *space.Key, receipts []*nodepb.Receipt) {
	for _, r := range receipts {
		if id := receiptID(group, r); s.receipts[id].GetExpires() < r.GetExpires() {
			s.receipts[id] = receipt{group, r}
		}
	}
}

// receiptID has the group in it, since one key may have been used for spawns in several places, each with its own reply.
func receiptID(group *space.Key, r *nodepb.Receipt) string {
	id := string(r.GetKey()) + schema.FormatID(r.GetEntity())
	if r.GetEntity() == 0 {
		id += group.String()
	}
	return id
}
