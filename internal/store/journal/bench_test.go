package journal

import (
	"fmt"
	"testing"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// BenchmarkLoad loads a group's snapshot, and as much again in records of ten entities. Time and memory should grow tenfold.
func BenchmarkLoad(b *testing.B) {
	entities := func(count int) []byte {
		record := &nodepb.Record{}
		for id := range uint64(count) {
			record.Entities = append(record.Entities, &nodepb.Entity{
				Id: id + 1, Whole: true, Header: &nodepb.Header{Type: "Barrel"}, X: 100, Fields: []*nodepb.Field{{Tag: 1, Number: 7}, {Tag: 2, Data: []byte("rum")}},
			})
		}
		data, _ := record.MarshalVT()
		return data
	}
	for _, count := range []int{2_000, 20_000} {
		b.Run(fmt.Sprint("entities=", count), func(b *testing.B) {
			s := fresh(b)
			last := put(b, s, nodepb.Append{Record: entities(count), Snapshot: true})
			for range count / 10 {
				last = put(b, s, nodepb.Append{After: last, Record: entities(10)})
			}
			b.ReportAllocs()
			for b.Loop() {
				_, _, err := s.Load(b.Context(), key)
				must(b, err)
			}
		})
	}
}
