package group

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// edit applies one set to entity 1, and runs the tick that publishes it.
func (b *bench) edit(tb testing.TB, edits []*clientpb.Edit) {
	b.sent++
	body := &clientpb.Command{Id: 1, Op: &clientpb.Command_Set{Set: &clientpb.Set{Edits: edits}}}
	batch := &nodepb.Commands{Sender: 1, Commands: []*nodepb.Command{{Seq: b.sent, Expires: b.now.Unix() + 60, Role: clientpb.Role_ROLE_SERVER, Body: body}}}
	b.k.Receive(b.now, &nodepb.Envelope{From: "gateway", FromGateway: true, Body: &nodepb.Envelope_Commands{Commands: batch}})
	before := b.deltas
	b.flush()
	b.tick(0)
	if b.deltas == before {
		tb.Fatal("the edits changed nothing")
	}
}

func putAll(keys int) *clientpb.Edit {
	entries := make([]string, keys)
	for i := range entries {
		entries[i] = fmt.Sprintf(`"item%d":0`, i)
	}
	return &clientpb.Edit{Field: "kit.rations", Change: &clientpb.Edit_Put{Put: "{" + strings.Join(entries, ",") + "}"}}
}

func puts(keys, count, value int) []*clientpb.Edit {
	edits := make([]*clientpb.Edit, count)
	for i := range edits {
		put := fmt.Sprintf(`{"item%d":%d}`, (value*7919+i*keys/count)%keys, value)
		edits[i] = &clientpb.Edit{Field: "kit.rations", Change: &clientpb.Edit_Put{Put: put}}
	}
	return edits
}

// The time is that of the whole command, with its record and its delta.
func BenchmarkGrowthOfAnEdit(b *testing.B) {
	for _, keys := range []int{1000, 10_000} {
		for _, count := range []int{1, 1000} {
			b.Run(fmt.Sprintf("entries=%d/puts=%d", keys, count), func(b *testing.B) {
				group := newBench(b, testworld.Load(), map[string]int{"Sailor": 1})
				group.edit(b, []*clientpb.Edit{putAll(keys)})
				value := 0
				b.ReportAllocs()
				for b.Loop() {
					value++
					group.edit(b, puts(keys, count, value))
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/put")
			})
		}
	}
}
