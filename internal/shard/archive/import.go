package archive

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// maxKeyCopies bounds the new groups that get the key of a spawn in one old group.
	maxKeyCopies = 64
	// appendLimit is how long the store may take over one journal.
	appendLimit = 2 * time.Minute
	// awaitedGrace is the least that a receipt lasts after an import, if a promise awaits it.
	awaitedGrace = time.Hour
)

const (
	active = nodepb.Activity_ACTIVITY_ACTIVE
	idle   = nodepb.Activity_ACTIVITY_IDLE
)

// Appender is an empty store.
type Appender interface {
	Append(ctx context.Context, key string, a nodepb.Append) (seq uint64, err error)
}

// Store gives each grain a journal of one snapshot, as if the world had gone idle in its present geometry.
func (a *Archive) Store(ctx context.Context, now time.Time, store Appender) error {
	l := &layout{Archive: a, parts: map[space.Key][][]byte{}, activities: map[space.Key]nodepb.Activity{}}
	l.addEntities()
	l.addRemains()
	l.addKeys(now)
	l.addMaps()
	l.addTeams()
	for user, session := range a.sessions {
		l.add(space.DirectoryOf(space.OwnerIndex(user)), &nodepb.Record{Sessions: []*nodepb.Session{session}})
	}
	l.addActivities()

	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(journalsAtOnce)
	for key, parts := range l.parts {
		writers.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, appendLimit)
			defer cancel()
			_, err := store.Append(ctx, key.String(), nodepb.Append{Record: bytes.Join(parts, nil), Snapshot: true})
			return err
		})
	}
	return writers.Wait()
}

// layout is the journals that an archive comes to. The world's groups may differ from those that it was exported from.
type layout struct {
	*Archive
	// parts are encoded records, which protobuf merges when they are joined.
	parts map[space.Key][][]byte
	// activities has the groups that their parents must know of.
	activities map[space.Key]nodepb.Activity
}

func encode(record *nodepb.Record) []byte {
	// Marshalling cannot fail: these messages have no required fields.
	data, _ := record.MarshalVT()
	return data
}

func (l *layout) add(to space.Key, record *nodepb.Record) {
	l.parts[to] = append(l.parts[to], encode(record))
}

func (l *layout) addEntities() {
	for _, e := range l.entities {
		l.parts[e.group] = append(l.parts[e.group], e.record)
		l.occupy(e.group)
		if e.isNew || e.typ.Lifetime > 0 || e.typ.KeepsRunning {
			// Only a group that is active starts by itself, and may run a hook as it does.
			l.activities[e.group], l.activities[space.MapKey(e.group.Map)] = active, active
		}
		l.locate(&nodepb.Location{Id: e.id, Group: e.group.String(), Type: e.typ.StoredName(), Owner: e.owner})
		if e.owner != "" {
			l.list(space.OwnerIndex(e.owner), e)
		}
		for _, team := range e.indexedTeams {
			l.list(space.TeamIndex(team), e)
		}
	}
	// The first in an index answers to the name.
	for _, shadowed := range []bool{false, true} {
		for _, e := range l.entities {
			if e.name != "" && e.shadowed == shadowed {
				l.list(space.NameIndex(e.group.Map, e.name), e)
			}
		}
	}
}

func (l *layout) locate(location *nodepb.Location) {
	l.add(space.DirectoryOfID(location.GetId()), &nodepb.Record{Locations: []*nodepb.Location{location}})
}

func (l *layout) list(index string, e *entity) {
	entry := &nodepb.IndexEntry{Index: index, Id: e.id, Type: e.typ.StoredName(), Spawned: e.spawned}
	l.add(space.DirectoryOf(index), &nodepb.Record{IndexEntries: []*nodepb.IndexEntry{entry}})
}

func (l *layout) occupy(key space.Key) {
	if _, known := l.activities[key]; known {
		return
	}
	activity := idle
	if rules, err := l.world.Map(key.Map); err == nil && rules.AlwaysOn {
		activity = active
	}
	l.activities[key], l.activities[space.MapKey(key.Map)] = activity, activity
}

func (l *layout) addKeys(now time.Time) {
	awaited := awaitedReceipts(l.promises)
	for _, k := range l.keys {
		if awaited[string(k.receipt.GetKey())] && k.receipt.GetExpires() < now.Add(awaitedGrace).Unix() {
			k.receipt = k.receipt.CloneVT()
			k.receipt.Expires = now.Add(awaitedGrace).Unix()
		}
		if k.receipt.GetExpires() < now.Unix() {
			continue
		}
		record := encode(&nodepb.Record{Receipts: []*nodepb.Receipt{k.receipt}})
		for _, key := range l.groupsOf(k) {
			l.parts[key] = append(l.parts[key], record)
		}
		if id := k.receipt.GetEntity(); id != 0 && l.byID[id] == nil {
			l.locate(&nodepb.Location{Id: id, Group: space.MapKey(k.mapName).String(), Destroyed: true, KeptUntil: k.receipt.GetExpires()})
		}
	}
}

// groupsOf returns the groups to which a repeat of a key's command may go. It stops once they are more than maxKeyCopies.
func (a *Archive) groupsOf(k key) (groups []space.Key) {
	if kind := k.receipt.GetTeamKind(); kind != "" {
		return []space.Key{space.DirectoryOfTeams(kind)}
	}
	if k.coordinator {
		return []space.Key{route.CoordinatorOf(k.receipt.GetKey())}
	}
	if e := a.byID[k.receipt.GetEntity()]; e != nil {
		return []space.Key{e.group}
	}
	if k.receipt.GetEntity() != 0 || k.area == nil {
		return []space.Key{space.MapKey(k.mapName)}
	}
	tier, spawned := k.area.Tier, a.byID[k.receipt.GetSpawned()]
	if spawned != nil {
		tier = k.rules.Tier(spawned.typ)
	}
	// A hair less than half, so that a group of the same size is covered by itself alone.
	half := k.area.Side / 2 * (1 - 1e-6)
	for cell := range k.rules.Grid.Tier(tier).Cells(space.Cover(k.area.Centre, [3]float64{half, half, half}, k.rules.Side(tier))) {
		groups = append(groups, space.Key{Kind: space.CellGrain, Map: k.mapName, Tier: tier, Cell: cell})
		if len(groups) > maxKeyCopies {
			break
		}
	}
	return groups
}

// addMaps counts a row as created if an entity has its name, so that no file can make it appear twice.
func (l *layout) addMaps() {
	rows := map[string]map[uint64]bool{}
	for _, m := range l.world.Maps {
		rows[m.Name] = map[uint64]bool{}
		for _, row := range m.Placed {
			rows[m.Name][group.PlacedName(row.Name)] = true
		}
	}
	placed := maps.Clone(l.placed)
	for _, e := range l.entities {
		if e.name == "" {
			continue
		}
		if rules, err := l.world.Map(e.group.Map); err == nil && rows[rules.Name][group.PlacedName(e.name)] {
			placed[e.group.Map] = append(placed[e.group.Map], group.PlacedName(e.name))
		}
	}
	for name, hashes := range placed {
		names := slices.Compact(slices.Sorted(slices.Values(hashes)))
		l.add(space.MapKey(name), &nodepb.Record{PlacedEntities: &nodepb.PlacedEntities{Names: names}})
		l.occupy(space.MapKey(name))
	}
	// Any group can keep a promise, and the map's is one that is sure to exist.
	for name, promises := range l.promises {
		l.add(space.MapKey(name), &nodepb.Record{Promised: promises})
		l.activities[space.MapKey(name)] = active
	}
}

// addActivities gives each child the earliest serial, so that whatever the child reports later counts.
func (l *layout) addActivities() {
	for key, activity := range l.activities {
		parent, _ := key.Parent()
		l.add(key, &nodepb.Record{Activity: activity})
		l.add(parent, &nodepb.Record{Children: []*nodepb.Child{{Grain: key.String(), Activity: activity}}})
	}
}
