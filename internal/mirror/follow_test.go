package mirror

import (
	"log/slog"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/testworld"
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
	if len(m.Send) != 1 || !m.Send[0].GetFollow().GetSure() {
		t.Fatalf("the mirror sent %v, not one question that asks for proof", m.Send)
	}
}
