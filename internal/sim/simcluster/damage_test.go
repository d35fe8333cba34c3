package simcluster_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// What a seed's edits mean shifts when a message gains a field, so the fuzzers' finds are spelt out here too.
func TestDamageThatFuzzingFoundIsSurvived(t *testing.T) {
	records(t, &story{}, func(message proto.Message) {
		for _, entity := range message.(*nodepb.Record).GetEntities() {
			if entity.GetHeader() != nil {
				entity.Header.Parent = entity.GetId()
			}
		}
	})
	envelopes(toGroup)(t, &story{}, func(message proto.Message) {
		for _, letter := range message.(*nodepb.Envelope).GetLetters().GetLetters() {
			if transfer := letter.GetHandover(); len(transfer.GetEntities()) > 1 {
				child := transfer.Entities[1]
				transfer.Entities = append(transfer.Entities, child, child)
				transfer.Entities[0].X = 1 << 20
			}
		}
	})
	envelopes(toGateway)(t, &story{}, func(message proto.Message) {
		if e := message.(*nodepb.Envelope); len(e.GetQueryResult().GetIds()) > 0 {
			e.GetQueryResult().Cells = []string{e.GetFrom(), e.GetFrom()}
		}
	})
}
