package mirror

import (
	"log/slog"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func TestAReplacedActivationCannotSetOffAStormOfSnapshots(t *testing.T) {
	m, now := New(testworld.Load(), nil, slog.New(slog.DiscardHandler)), time.Unix(1000, 0)
	m.SetTime(now)
	m.Watch("coast")
	probe := m.Send[0].GetFollow().GetProbe()
	m.Send = nil

	m.Receive("coast:map", &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_TICK, Epoch: 9, Seq: 3})
	for range 10 {
		m.Receive("coast:map", &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, Epoch: 5, Seq: 2, Probe: probe})
	}
	m.SetTime(now.Add(firstPatience))
	m.Advance()
	if len(m.Send) != 1 || !m.Send[0].GetFollow().GetFenceCheck() {
		t.Fatalf("the mirror sent %v, not one question that asks for proof", m.Send)
	}
}

func TestAnOlderSnapshotWithTheSameNumberTakesNothingBack(t *testing.T) {
	m := New(testworld.Load(), nil, slog.New(slog.DiscardHandler))
	m.SetTime(time.Unix(1000, 0))
	on, probe := m.Watch("coast"), m.Send[0].GetFollow().GetProbe()
	snapshot := func(number uint64, occupied ...string) *nodepb.Delta {
		return &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, Epoch: 5, Seq: 2, Probe: probe, PageNumber: number, Occupied: occupied}
	}
	m.Receive("coast:map", snapshot(2, "coast:1,1,0"))
	m.Receive("coast:map", &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_TICK, Epoch: 5, Seq: 4})
	if m.Receive("coast:map", snapshot(1)); len(on.occupied) != 1 {
		t.Error("the older snapshot was applied")
	}
	if m.Receive("coast:map", snapshot(3)); len(on.occupied) != 0 {
		t.Error("a newer snapshot was not applied")
	}
}
