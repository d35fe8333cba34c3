package sim

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func bugsInWhatIsNotStored() []plantedBug {
	var renumbered uint64
	forgetsBirth := inRecords(func(record *nodepb.Record) {
		for _, e := range record.GetEntities() {
			e.LogicState = nil
		}
	})
	forgetsBirth.Disaster = "blackout"
	return append(bugsInSavedAppends(), []plantedBug{
		{
			"a target does not remember the unstored hand-overs that it took", "range",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, letter := range envelope.GetLetters().GetLetters() {
					if letter.GetInvitation() != nil {
						renumbered++
						letter.Serial.Count += renumbered << 32
					}
				}
				if serial := envelope.GetDelivered(); serial != nil {
					serial.Count &= 1<<32 - 1
				}
			}),
			[]error{doubled, resurrected},
		},
		{
			"a target does not know its own invitations", "range",
			inMessages(func(envelope *nodepb.Envelope) {
				if invitation := envelope.GetInvitation(); invitation != nil {
					invitation.Since.Count += 1 << 32
				}
			}),
			[]error{lost},
		},
		{
			"the receipts of calls never reach the journal", "range",
			inRecords(func(record *nodepb.Record) {
				record.Receipts = nil
				for _, e := range record.GetEntities() {
					e.Marks = nil
				}
			}),
			[]error{repeated},
		},
		{"a restart begins each lifetime anew", "range", forgetsBirth, []error{outlived}},
		{
			"a hand-over shortens a lifetime", "range",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, letter := range envelope.GetLetters().GetLetters() {
					for _, e := range letter.GetHandover().GetEntities() {
						if e.GetLogicState().GetBornAt() != 0 {
							e.LogicState.BornAt -= (200 * time.Millisecond).Microseconds()
						}
					}
				}
			}),
			[]error{outlived},
		},
	}...)
}
