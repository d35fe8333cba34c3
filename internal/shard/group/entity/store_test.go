package entity

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

func newStore() *Store {
	w := testworld.Load()
	k := grain.NewKernel(space.Key{Kind: space.CellGrain, Map: w.Maps[0].Name}, grain.Env{World: w}, nil)
	k.Now = time.Unix(2e9, 0)
	return NewStore(k, w.Maps[0], dedup.New(k))
}

// started returns a store with one entity, whose fast feed and journal have taken all changes.
func started(typeName string) (*Store, *Entity) {
	s := newStore()
	e := add(s, 1, typeName)
	s.Start()
	s.Enable(&s.FastFeed)
	return s, e
}

func add(s *Store, id uint64, typeName string) *Entity {
	e := s.New(id, typeName)
	s.Insert(e)
	return e
}

func write(t *testing.T, s *Store, e *Entity, name string, value schema.Value) {
	field, err := e.Type().Field(name)
	if err != nil {
		t.Fatal(err)
	}
	s.Write(e, field, value)
}

func collect(s *Store, scope grain.Scope) *nodepb.Record {
	record := &nodepb.Record{}
	if scope == grain.Changes {
		record = s.k.Unsaved
	}
	s.k.Unsaved = &nodepb.Record{}
	s.Collect(record, scope)
	return record
}

func TestEachReaderTakesChangesAtItsOwnPace(t *testing.T) {
	s, barrel := started("Barrel")
	write(t, s, barrel, "stock", schema.Value{N: 1})
	s.FastFeed.Reset()
	write(t, s, barrel, "serial", schema.Value{N: 2})

	if fields := s.FastFeed.Change(barrel).GetFields(); len(fields) != 1 {
		t.Errorf("the feed gets %v, want the second write alone", fields)
	}
	if fields := collect(s, grain.Changes).GetEntities()[0].GetFields(); len(fields) != 2 {
		t.Errorf("the journal gets %v, want both writes", fields)
	}
	if len(s.SlowFeed.Entities) != 0 || len(collect(s, grain.Changes).GetEntities()) != 0 {
		t.Error("a reader that is disabled, or has taken everything, has changes")
	}
}

func TestASnapshotAndTheChangesAfterItRestoreTheStore(t *testing.T) {
	s, barrel := started("Barrel")
	long := strings.Repeat("x", 200)
	write(t, s, barrel, "mark", schema.Value{Data: long})
	whale := add(s, 2, "Whale")
	snapshot := collect(s, grain.Snapshot)

	write(t, s, barrel, "mark", schema.Value{Data: long + "y"})
	s.Move(barrel, schema.Steps{1, 2, 3})
	s.Remove(whale)
	add(s, 3, "Ripple")
	changes := collect(s, grain.Changes)
	if !changes.GetEntities()[0].GetFields()[0].GetPatch() {
		t.Error("a small change to a long value is not a patch")
	}

	restored := newStore()
	restored.Apply(snapshot)
	restored.Apply(changes)
	if got := restored.Get(1); restored.Len() != 1 || got.At != barrel.At || !slices.Equal(got.Values, barrel.Values) {
		t.Errorf("restored %d entities and %v, want only %v", restored.Len(), got.Whole(), barrel.Whole())
	}
}

func TestRollingBackUndoesTheRulesThatRanInside(t *testing.T) {
	s, barrel := started("Barrel")
	outer := s.Undo.Begin()
	write(t, s, barrel, "stock", schema.Value{N: 1})
	s.Move(barrel, schema.Steps{1, 2, 3})
	s.Undo.Begin()
	add(s, 2, "Whale")
	s.Remove(barrel)
	s.Undo.Commit()
	s.Undo.RollBack(outer)

	if s.Get(1) != barrel || s.Get(2) != nil || barrel.At != (schema.Steps{}) || barrel.Values[0].N != 0 {
		t.Errorf("%d entities are left, and the barrel is %v", s.Len(), barrel.Whole())
	}
	if record := collect(s, grain.Changes); len(record.GetRemoved()) != 0 || len(record.GetEntities()) != 1 {
		t.Errorf("the journal gets %v", record)
	}
}

func TestAParentCarriesAndRotatesItsChildren(t *testing.T) {
	s, ferry := started("Ferry")
	barrel := add(s, 2, "Barrel")
	s.Move(barrel, schema.Steps{1000, 0, 0})
	s.Attach(barrel, ferry)

	bearing, err := ferry.Type().Heading.FromNumber(180)
	if err != nil {
		t.Fatal(err)
	}
	write(t, s, ferry, "bearing", bearing)
	s.Move(ferry, schema.Steps{0, 0, 500})
	s.SyncAttachments(ferry, true)
	if want := (schema.Steps{-1000, 0, 500}); barrel.At != want {
		t.Errorf("the barrel is at %v, want %v", barrel.At, want)
	}
}

func TestOnlyAUsersOwnEntityMayConcealAnotherOfTheirs(t *testing.T) {
	s, ferry := started("Ferry")
	ann, bob := add(s, 2, "Sailor"), add(s, 3, "Sailor")
	ann.Owner, bob.Owner = "ann", "bob"
	s.Attach(ann, ferry)
	s.Attach(bob, ferry)
	ferry.Owner, ferry.Hidden = "ann", true
	if wrong := s.WronglyConcealed(ferry, nil); !slices.Equal(wrong, []*Entity{bob}) {
		t.Errorf("got %v, want bob's sailor alone", wrong)
	}
}

func TestATombstoneLastsUntilItsEntityComesBack(t *testing.T) {
	s, barrel := started("Barrel")
	s.Remove(barrel)
	s.Tombstones.Add(1, 0, "elsewhere")
	if s.Tombstones.Get(1).GetMovedTo() != "elsewhere" {
		t.Errorf("the tombstone is %v", s.Tombstones.Get(1))
	}
	s.Restore(barrel.Whole())
	if s.Tombstones.Get(1) != nil {
		t.Error("an entity that is here has a tombstone")
	}
}

func TestATombstoneExpiresThoughNoOtherEntityLeaves(t *testing.T) {
	s := newStore()
	s.Tombstones.Add(1, 0, "elsewhere")
	s.k.Now = s.k.Now.Add(tombstoneLifetime + 1)
	if tombstone := s.Tombstones.Get(1); tombstone != nil {
		t.Errorf("the tombstone is still %v", tombstone)
	}
}
