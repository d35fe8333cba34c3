// Package entity is a group's store of entities. It notes each change for the journal and the feeds,
// and can undo the changes of a rule that fails. It checks nobody's right to make a change, and sends nothing.
package entity

import (
	"runtime"

	"github.com/ambit-net/ambit/internal/proto/nodefield"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Entity is an entity in the group that owns it. Change its position and values through the Store, and
// call Store.TouchHeader after changing anything else that Header encodes.
type Entity struct {
	ID    uint64
	Table *Table
	At    schema.Steps
	// remainder is what rounding has left over of the position, in metres.
	remainder [3]float64

	Values []schema.Value
	// changed has, for each field, the readers that have yet to take its value.
	changed []readers

	// Name never changes: the directory reserves it at the spawn, and viewers are sent it only once.
	Name  string
	Owner string
	Marks []dedup.Mark
	extra *Extra

	bookkeeping
	// Generation counts hand-overs, and Revision the changes that the directory is told of. A new Grant
	// voids the moves that the owner sent before it knew of the grant.
	Generation, Revision, Teleports, Grant uint32

	// Spawned means that the owner spawned the entity, and Parked that the owner is offline.
	Spawned, Hidden, Asleep, Parked bool
	// Tracked is set for a transient entity whose existence is stored.
	Tracked bool
}

// bookkeeping is an entity's place in the group's lists, which is no part of its state.
type bookkeeping struct {
	// index is the place in Table.All. awakeIndex is one more than the place in Table.Awake, or zero.
	index, awakeIndex int32
	// These are the readers that have the entity on their dirty list, that have never taken the
	// entity, and that have yet to take its header.
	listed, fresh, headerChanged readers
	gone                         bool
	// watched is set while the entity has a log in Store.Watches.
	watched bool
	// stirred is set while the entity is among those whose models the next tick looks at.
	stirred bool
	// AwaitsCheck is set while package handover has yet to see whether the entity belongs in another group.
	AwaitsCheck bool
}

// Extra is the state that most entities never need.
type Extra struct {
	Attachment
	Children []*Entity
	// Prior says how the entity was attached, while it is away to be attached in another group.
	// Prior and Fences are replaced and never changed, so headers may share them.
	Prior  *nodepb.PriorAttachment
	Fences []*nodepb.Fence

	// LastEvent is the number of the newest event, and ArrivalEvent is what that was on arrival.
	LastEvent, ArrivalEvent uint64
	// TravelledBy is the Unix microsecond up to which moves have used up the time that max_speed allows.
	TravelledBy int64
	// BoundFor is the group to which the entity is being handed over.
	BoundFor string
	// Logic holds timers, inputs, and what validators last saw.
	Logic *nodepb.LogicState
	// Destination is the map to which a rule has sent the entity, until the entity leaves.
	Destination      string
	AwaitsSpawnHooks bool
	// Outlived is set once the lifetime has ended. The entity stays only while its OnDestroy hooks are obstructed.
	Outlived bool
	// Origin is set if a client predicted the spawn.
	Origin *nodepb.Origin
	// Teams is the teams that the entity is shared with.
	Teams schema.Teams
	// remainders is nil, or has for each field what rounding has left over.
	remainders []float64
	// lock is set while a transaction has the entity.
	lock *nodepb.Lock
	// foreign holds the fields that only a newer version of the world has.
	foreign   []*nodepb.Field
	originals nodefield.Originals
}

// noExtra is never written.
var noExtra Extra

// Extra returns the rare state, for reading only.
func (e *Entity) Extra() *Extra {
	if e.extra == nil {
		return &noExtra
	}
	return e.extra
}

// MutableExtra returns the rare state, and allocates it if need be.
func (e *Entity) MutableExtra() *Extra {
	if e.extra == nil {
		e.extra = &Extra{}
	}
	return e.extra
}

// MutableLogic returns the state of game logic, and allocates it if need be.
func (e *Entity) MutableLogic() *nodepb.LogicState {
	extra := e.MutableExtra()
	if extra.Logic == nil {
		extra.Logic = &nodepb.LogicState{}
	}
	return extra.Logic
}

func (e *Entity) Type() *schema.Type { return e.Table.Type }
func (e *Entity) Metres() [3]float64 { return e.Type().Metres(e.At) }

// Gone reports whether the entity has been destroyed or handed over.
func (e *Entity) Gone() bool { return e.gone }

// Awake reports whether systems run for the entity.
func (e *Entity) Awake() bool { return e.awakeIndex != 0 }

func (e *Entity) heading() float64 {
	if field := e.Type().Heading; field != nil {
		return field.Float(e.Values[field.Index])
	}
	return 0
}

// Prefetch brings entities into the processor's cache. Loads in a tight loop wait for memory together,
// where the loads of one rule after another would each wait alone.
func Prefetch(entities []*Entity) {
	var sum int64
	for _, e := range entities {
		sum += int64(e.ID) + int64(e.awakeIndex)
		if e.extra != nil {
			sum += e.extra.Logic.GetTick() + int64(len(e.extra.Children)+len(e.extra.remainders))
		}
		if len(e.Values) > 0 {
			sum += e.Values[0].N + int64(e.changed[0])
		}
	}
	runtime.KeepAlive(sum)
}
