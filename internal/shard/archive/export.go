package archive

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	hashesPerLine = 1000
	phasePrefix   = "SESSION_PHASE_"
	newerWorld    = "name the folder of the newest world that has used this store"
)

// Write writes the contents as an export. Keys that have expired by now are left out, unless a promise awaits them.
func (s *Contents) Write(ctx context.Context, now time.Time, out io.Writer) error {
	awaited := awaitedReceipts(s.promises)
	maps.DeleteFunc(s.receipts, func(_ string, r receipt) bool { return r.GetExpires() < now.Unix() && !awaited[string(r.GetKey())] })
	buffer := bufio.NewWriterSize(out, 256<<10)
	x := &exporter{Contents: s, lines: json.NewEncoder(buffer)}
	x.lines.SetEscapeHTML(false)
	x.breakCycles()
	x.write(headerLine{
		Kind: kindHeader, Format: format, World: s.source.World, Time: now.UTC().Truncate(time.Second),
		Partial: len(s.Losses) > 0, Largest: x.largest(), History: x.source.Outline.History,
	})
	x.writeEntities(ctx)
	x.writeRemains()
	x.writePlaced()
	x.writePromises()
	x.writeKeys()
	x.writeSessions()
	x.writeTeams()
	x.write(endLine{kindEnd})
	return cmp.Or(x.err, buffer.Flush())
}

// exporter writes nothing after its first error, so an export that failed has no end.
type exporter struct {
	*Contents
	lines *json.Encoder
	err   error
}

func (x *exporter) write(line any) {
	if x.err == nil {
		x.err = x.lines.Encode(line)
	}
}

func (x *exporter) largest() sizes {
	largest := x.sizes
	for _, e := range x.entities {
		depth := 0
		for carried := e; x.isAttached(carried); carried = x.entities[carried.parent] {
			depth++
		}
		largest.AttachDepth = max(largest.AttachDepth, depth)
	}
	return largest
}

func (x *exporter) writeEntities(ctx context.Context) {
	sorted := slices.SortedFunc(maps.Values(x.entities), func(a, b *foundEntity) int {
		return cmp.Or(strings.Compare(a.group.Map, b.group.Map), cmp.Compare(a.id, b.id))
	})
	shadowed := x.shadowed(sorted)
	for _, e := range sorted {
		x.err = cmp.Or(x.err, ctx.Err())
		if x.err != nil {
			return
		}
		if !x.isAttached(e) {
			e.parent = 0
		}
		var line entityLine
		line, x.err = x.describe(e)
		line.Shadowed = shadowed[e.id]
		x.write(line)
	}
}

// breakCycles leaves an entity loose whose attach is under way, if its old parent has since been attached below it.
// Putting the entity back would close a cycle, and that later attach has been acknowledged.
func (x *exporter) breakCycles() {
	var loose []*foundEntity
	for _, e := range x.entities {
		if e.attaching && !x.isAttached(e) {
			loose = append(loose, e)
		}
	}
	for _, e := range loose {
		e.parent = 0
	}
}

// isAttached is false if the parent was transient, or has been lost.
func (x *exporter) isAttached(e *foundEntity) bool {
	parent := x.entities[e.parent]
	if parent == nil || parent.group.Map != e.group.Map {
		return false
	}
	for steps := 0; parent != nil && parent != e && steps < len(x.entities); steps++ {
		parent = x.entities[parent.parent]
	}
	return parent != e
}

func (x *exporter) describe(found *foundEntity) (entityLine, error) {
	e := &nodepb.Entity{}
	if err := e.UnmarshalVT(found.encoded); err != nil {
		return entityLine{}, err
	}
	h := e.GetHeader()
	typ, err := x.source.Outline.Type(h.GetType())
	if err != nil {
		return entityLine{}, fmt.Errorf("the store has entities of an unknown type, %s; %s", h.GetType(), newerWorld)
	}
	at := typ.Metres(schema.Steps{e.GetX(), e.GetY(), e.GetZ()})
	line := entityLine{
		Kind: kindEntity, ID: schema.FormatID(found.id), Type: typ.Name, Map: found.group.Map, At: numbersOf(at),
		Name: h.GetName(), Owner: h.GetOwner(), Spawned: h.GetSpawned(), Hidden: h.GetHidden(), Asleep: h.GetAsleep(), Parked: h.GetParked(),
		Teams: h.GetTeams(), New: h.GetAwaitsSpawnHooks(), Fields: make(map[string]json.RawMessage, len(typ.Fields)),
	}
	line.Remainders = describeRemainders(typ, e.GetRemainders())
	if found.parent != 0 {
		line.Parent = schema.FormatID(found.parent)
		line.Offset, line.RelativeHeading = numbersOf(h.GetOffset().Metres()), h.GetRelativeHeading()
	}
	if born := e.GetLogicState().GetBornAt(); born != 0 {
		line.Born = time.UnixMicro(born).UTC()
	}
	for _, t := range e.GetLogicState().GetTimers() {
		line.Timers = append(line.Timers, timer{t.GetName(), time.UnixMicro(t.GetDue()).UTC(), []byte(t.GetData())})
	}
	describeFields(typ, e.GetFields(), &line)
	return line, nil
}

// shadowed finds the entities that do not answer to their names. A teleport can bring an entity to a map where
// another has its name, and then the one that the directory heard of first answers.
func (x *exporter) shadowed(sorted []*foundEntity) map[uint64]bool {
	type named struct {
		index string
		id    uint64
	}
	// Ranks are below zero, so that an entity whose letter is still under way comes last.
	rank := map[named]int{}
	for i, entry := range x.indexEntries {
		if !entry.GetRemoved() {
			rank[named{entry.GetIndex(), entry.GetId()}] = i - len(x.indexEntries)
		}
	}
	shadowed, first := map[uint64]bool{}, map[string]uint64{}
	for _, e := range sorted {
		if e.name == "" {
			continue
		}
		index := space.NameIndex(e.group.Map, e.name)
		switch other := first[index]; {
		case other == 0:
			first[index] = e.id
		case rank[named{index, e.id}] < rank[named{index, other}]:
			first[index], shadowed[other] = e.id, true
		default:
			shadowed[e.id] = true
		}
	}
	return shadowed
}

func (x *exporter) writePlaced() {
	for _, name := range slices.Sorted(maps.Keys(x.placed)) {
		slices.Sort(x.placed[name])
		for hashes := range slices.Chunk(slices.Compact(x.placed[name]), hashesPerLine) {
			line := placedLine{Kind: kindPlaced, Map: name}
			for _, hash := range hashes {
				line.Hashes = append(line.Hashes, schema.FormatID(hash))
			}
			x.write(line)
		}
	}
}

func (x *exporter) writePromises() {
	for _, group := range slices.Sorted(maps.Keys(x.promises)) {
		name, _, _ := strings.Cut(group, ":")
		for _, p := range x.promises[group] {
			x.write(x.describePromise(name, p))
		}
	}
}

func (x *exporter) writeKeys() {
	for _, r := range grain.InKeyOrder(x.receipts) {
		line := keyLine{
			Kind: kindKey, Map: r.group.Map, Hash: r.GetKey(), Expires: time.Unix(r.GetExpires(), 0).UTC(), Long: r.GetLong(),
			Digest: optionalID(r.GetDigest()), Entity: optionalID(r.GetEntity()), Spawned: optionalID(r.GetSpawned()), Result: r.GetResult(), Failure: x.message(r.GetFailure()),
			Pending: r.GetPending(), TeamKind: r.GetTeamKind(),
		}
		line.Coordinator, line.Coordinated = r.group.Kind == space.DirectoryGrain, r.GetCoordinated()
		for _, id := range r.GetSpawns() {
			line.Spawns = append(line.Spawns, schema.FormatID(id))
		}
		if e := x.entities[r.GetEntity()]; e != nil {
			line.Map = e.group.Map
		} else if r.GetEntity() == 0 && r.group.Kind == space.CellGrain {
			line.Area = &area{Side: x.source.Outline.Side(*r.group), Tier: r.group.Tier}
			for axis, cell := range r.group.Cell {
				line.Area.Centre[axis] = (float64(cell) + 0.5) * line.Area.Side
			}
		}
		x.write(line)
	}
}

func (x *exporter) writeSessions() {
	for _, s := range grain.InKeyOrder(x.sessions) {
		phase := strings.ToLower(strings.TrimPrefix(s.GetPhase().String(), phasePrefix))
		x.write(sessionLine{kindSession, s.GetUser(), phase, optionalID(s.GetLogin()), s.GetAttempt(), optionalID(s.GetVisit())})
	}
}

// message gives nothing for nil. The encoder takes out the spaces that protojson adds at random.
func (x *exporter) message(m proto.Message) json.RawMessage {
	if !m.ProtoReflect().IsValid() {
		return nil
	}
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
	x.err = cmp.Or(x.err, err)
	return text
}

func optionalID(id uint64) string {
	if id == 0 {
		return ""
	}
	return schema.FormatID(id)
}
