package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/archive"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/store/outline"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// backups are taken in every kind of history, while it runs.
type backups struct {
	// export is the latest, and disk a copy of the store from when that began.
	export []byte
	disk   *simcluster.Store
	plant  func(map[string]journal.Journal)
}

// backUp marks a moment, and exports it a little later, when the world has moved on.
func (h *history) backUp() {
	if h.ledger.wrongStore {
		return
	}
	h.note("an export begins")
	read := h.BeginExport()
	h.backups.disk = h.Store().Copy()
	stored, dropped := map[uint64]*fact{}, map[uint64]bool{}
	for id, f := range h.ledger.living {
		stored[id] = h.asExported(f)
		// The map may have stored a drop that the entity's group has yet to hear of.
		dropped[id] = slices.Contains(instances, f.group.Map) && h.explainsEnd(f)
	}
	var finish func()
	finish = func() {
		journals, err := read()
		if err != nil {
			h.later(h.servers[0], 200*time.Millisecond, finish)
			return
		}
		h.backups.export = h.export(journals)
		h.checkExport(stored, dropped)
	}
	h.later(h.servers[0], h.between(0, 200*time.Millisecond), finish)
}

// journalSet is an archive.Journals.
type journalSet map[string]journal.Journal

func (s journalSet) Keys(context.Context) ([]string, error) { return slices.Sorted(maps.Keys(s)), nil }

func (s journalSet) Load(_ context.Context, key string) (journal.Journal, error) { return s[key], nil }

func (h *history) export(journals journalSet) []byte {
	if h.backups.plant != nil {
		h.backups.plant(journals)
	}
	contents, err := archive.Scan(context.Background(), archive.Source{World: h.world.Name, Outline: outline.Of(h.world), Journals: journals})
	must(err)
	if len(contents.Losses) > 0 {
		h.fail(miscopied, "the store is sound, and the export says that %s", contents.Losses[0])
	}
	var out bytes.Buffer
	must(contents.Write(context.Background(), h.Now(), &out))
	return out.Bytes()
}

func (h *history) checkExport(stored map[uint64]*fact, dropped map[uint64]bool) {
	exported, promised := h.parseExport(h.backups.export)
	accounts := newAccounts()
	accounts.reckon(exported, promised)
	accounts.check(h.verdict, "an export")
	for _, id := range sortedKeys(exported) {
		if got, want := exported[id], stored[id]; want == nil || !got.looksLike(want) {
			h.fail(miscopied, "the export has %+v, and the store had %+v", got, want)
		}
	}
	for _, id := range sortedKeys(stored) {
		if exported[id] == nil && !dropped[id] {
			h.fail(miscopied, "the export lacks %x, which was stored for %v", id, stored[id].group)
		}
	}
}

// asExported returns a copy of an entity. One that has left its parent for an attach that is still under way is put back.
func (h *history) asExported(f *fact) *fact {
	copied := *f
	copied.values = slices.Clone(f.values)
	if parent := h.ledger.living[f.header.GetPriorAttachment().GetParent()]; parent != nil && parent.group.Map == f.group.Map {
		copied.header = f.header.CloneVT()
		copied.header.Parent = parent.id
	}
	return &copied
}

// looksLike compares what an export says of an entity.
func (f *fact) looksLike(other *fact) bool {
	a, b := f.header, other.header
	sameHeader := a.GetName() == b.GetName() && a.GetOwner() == b.GetOwner() && a.GetParent() == b.GetParent() &&
		a.GetHidden() == b.GetHidden() && a.GetParked() == b.GetParked()
	return sameHeader && f.typ == other.typ && f.group.Map == other.group.Map && f.at == other.at && slices.Equal(f.values, other.values)
}

// exportLine is the members of an export's lines that are checked, as docs/storage.md gives them.
type exportLine struct {
	Kind, ID, Type, Map, Name, Owner, Parent string
	Hidden, Parked                           bool
	At                                       [3]float64
	Fields                                   map[string]json.RawMessage
	Command                                  json.RawMessage
}

func (h *history) parseExport(export []byte) (facts map[uint64]*fact, promised []*clientpb.Command) {
	facts = map[uint64]*fact{}
	for text := range strings.Lines(string(export)) {
		switch {
		case strings.HasPrefix(text, `{"kind":"entity"`):
			f := h.factOf(fromJSON[exportLine](text))
			if facts[f.id] != nil {
				h.fail(miscopied, "the export has %x twice", f.id)
			}
			facts[f.id] = f
		case strings.HasPrefix(text, `{"kind":"promise"`):
			command := &clientpb.Command{}
			must(protojson.Unmarshal(fromJSON[exportLine](text).Command, command))
			promised = append(promised, command)
		}
	}
	return facts, promised
}

func (h *history) factOf(line exportLine) *fact {
	f := &fact{header: &nodepb.Header{Name: line.Name, Owner: line.Owner, Hidden: line.Hidden, Parked: line.Parked}}
	f.group.Map = line.Map
	f.id = valueOf(schema.ParseID(line.ID))
	if line.Parent != "" {
		f.header.Parent = valueOf(schema.ParseID(line.Parent))
	}
	f.typ = valueOf(h.world.Schema.Type(line.Type))
	f.at = valueOf(f.typ.Quantise(line.At))
	for _, field := range f.typ.Fields {
		f.values = append(f.values, valueOf(field.FromJSON(string(line.Fields[field.Name]))))
	}
	return f
}

// restore takes the world back to its last backup, while no node runs. The clients stay, and must follow.
func (h *history) restore() {
	if h.backups.export == nil {
		return
	}
	if h.chance(0.5) {
		h.waitADay()
	}
	if h.chance(0.3) {
		h.note("fault: the store goes back to a copy of its disk")
		h.SwapStore(h.backups.disk)
	} else {
		h.note("fault: the last export is imported")
		h.SwapStore(h.imported())
	}
	h.ledger.reopen(h.Cluster)
	clear(h.counts)
	for _, w := range h.witnesses() {
		clear(w.destroyed)
	}
}

func (h *history) imported() *simcluster.Store {
	read := valueOf(archive.Read(context.Background(), h.world, "the export", bytes.NewReader(h.backups.export)))
	writes := &gatheredWrites{byKey: map[string]nodepb.Append{}}
	must(read.Store(context.Background(), h.Now(), writes))
	store := h.NewStore()
	for _, key := range sortedKeys(writes.byKey) {
		store.Put(key, writes.byKey[key])
	}
	return store
}

// gatheredWrites is an archive.Appender. An import writes in parallel, and a history needs one order.
type gatheredWrites struct {
	mu    sync.Mutex
	byKey map[string]nodepb.Append
}

func (g *gatheredWrites) Append(_ context.Context, key string, write nodepb.Append) (uint64, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byKey[key] = write
	return uint64(len(g.byKey)), nil
}
