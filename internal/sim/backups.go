package sim

import (
	"bytes"
	"cmp"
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
	if h.oracle.wrongStore {
		return
	}
	h.note("an export begins")
	read := h.BeginExport()
	h.backups.disk = h.Store().Copy()
	stored, dropped := map[uint64]*entity{}, map[uint64]bool{}
	decided, _ := h.oracle.asDecided()
	for id, ent := range decided {
		stored[id] = h.asExported(ent)
		// The map may have stored a drop that the entity's group has yet to hear of.
		dropped[id] = slices.Contains(instances, ent.group.Map) && h.explainsEnd(ent)
	}
	for _, load := range h.workloads {
		if r, isRaids := load.(*raids); isRaids {
			r.endDrops(stored)
			clear(dropped)
		}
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

func (h *history) checkExport(stored map[uint64]*entity, dropped map[uint64]bool) {
	exported, destroyed, promised := h.parseExport(h.backups.export)
	for _, load := range h.workloads {
		if m, isMarket := load.(*market); isMarket {
			m.exported(exported, destroyed, promised)
		}
	}
	if h.kind.name == "bank" {
		accounts := newAccounts()
		accounts.recount(exported, promised)
		accounts.check(h.verdict, "an export")
	}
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

// asExported returns a copy of an entity. One that has left its parent for an attach that is still under way is put back,
// unless that parent now hangs below it. One whose parent is transient is loose.
func (h *history) asExported(ent *entity) *entity {
	copied := *ent
	copied.values = slices.Clone(ent.values)
	if h.oracle.latest(ent.header.GetParent()) == nil {
		copied.header = ent.header.CloneVT()
		copied.header.Parent = 0
	}
	parent := h.oracle.living[ent.header.GetPriorAttachment().GetParent()]
	above := parent
	for steps := 0; above != nil && above != ent && steps < len(h.oracle.living); steps++ {
		above = h.oracle.living[cmp.Or(above.header.GetPriorAttachment().GetParent(), above.header.GetParent())]
	}
	if parent != nil && parent.group.Map == ent.group.Map && above != ent {
		copied.header = ent.header.CloneVT()
		copied.header.Parent = parent.id
	}
	return &copied
}

// looksLike compares what an export says of an entity.
func (ent *entity) looksLike(other *entity) bool {
	a, b := ent.header, other.header
	sameHeader := a.GetName() == b.GetName() && a.GetOwner() == b.GetOwner() && a.GetParent() == b.GetParent() &&
		a.GetHidden() == b.GetHidden() && a.GetParked() == b.GetParked()
	return sameHeader && ent.typ == other.typ && ent.group.Map == other.group.Map && ent.at == other.at && slices.Equal(ent.exported(), other.exported())
}

// exported returns an entity's values without the number of its model's last input, which an export leaves out.
func (ent *entity) exported() []schema.Value {
	values := slices.Clone(ent.values)
	if field := ent.typ.ModelField(); field != nil {
		values[field.Index] = field.Content(values[field.Index])
	}
	return values
}

// exportLine is the members of an export's lines that are checked, as docs/storage.md gives them.
type exportLine struct {
	Kind, ID, Type, Map, Name, Owner, Parent string
	Hidden, Parked                           bool
	At                                       [3]float64
	Fields                                   map[string]json.RawMessage
	Command                                  json.RawMessage
}

func (h *history) parseExport(export []byte) (entities map[uint64]*entity, destroyed []*entity, promised []*clientpb.Command) {
	entities = map[uint64]*entity{}
	for text := range strings.Lines(string(export)) {
		switch {
		case strings.HasPrefix(text, `{"kind":"entity"`):
			ent := h.entityOf(fromJSON[exportLine](text))
			if entities[ent.id] != nil {
				h.fail(miscopied, "the export has %x twice", ent.id)
			}
			entities[ent.id] = ent
		case strings.HasPrefix(text, `{"kind":"destroyed"`):
			destroyed = append(destroyed, h.entityOf(fromJSON[exportLine](text)))
		case strings.HasPrefix(text, `{"kind":"promise"`) && fromJSON[exportLine](text).Command != nil:
			command := &clientpb.Command{}
			must(protojson.Unmarshal(fromJSON[exportLine](text).Command, command))
			promised = append(promised, command)
		}
	}
	return entities, destroyed, promised
}

func (h *history) entityOf(line exportLine) *entity {
	ent := &entity{header: &nodepb.Header{Name: line.Name, Owner: line.Owner, Hidden: line.Hidden, Parked: line.Parked}}
	ent.group.Map = line.Map
	ent.id = valueOf(schema.ParseID(line.ID))
	if line.Parent != "" {
		ent.header.Parent = valueOf(schema.ParseID(line.Parent))
	}
	ent.typ = valueOf(h.world.Schema.Type(line.Type))
	ent.at = valueOf(ent.typ.Quantise(line.At))
	for _, field := range ent.typ.Fields {
		ent.values = append(ent.values, valueOf(field.FromJSON(string(line.Fields[field.Name]))))
	}
	return ent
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
	h.oracle.reopen(h.Cluster)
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
