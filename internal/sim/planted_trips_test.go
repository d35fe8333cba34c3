package sim

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func bugsInWaiting() []plantedBug {
	return []plantedBug{
		{
			"a call is answered before its continuation has run", "trips",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, outcome := range envelope.GetOutcomes().GetOutcomes() {
					if outcome.GetPendingReceipt() != nil {
						outcome.PendingReceipt, outcome.Result = nil, "{}"
					}
				}
			}),
			[]error{unstored},
		},
		{
			"a pending receipt stays behind in a hand-over", "trips",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, letter := range envelope.GetLetters().GetLetters() {
					if handover := letter.GetHandover(); handover != nil {
						handover.Receipts = slices.DeleteFunc(handover.Receipts, (*nodepb.Receipt).GetPending)
					}
				}
			}),
			[]error{repeated},
		},
		{
			"the end of a request or a continuation is not stored", "trips",
			inRecords(func(record *nodepb.Record) { record.Kept = nil }),
			[]error{repeated},
		},
		{
			"an outcome is not stored", "trips",
			inRecords(func(record *nodepb.Record) {
				record.Promised = slices.DeleteFunc(record.Promised, func(p *nodepb.Promise) bool { return p.GetOutcome() != nil })
			}),
			[]error{unkept},
		},
	}
}
