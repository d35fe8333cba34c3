package sim

import (
	"encoding/binary"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/store/journal"
)

func bugsInTransactions() []plantedBug {
	return slices.Concat(bugsInCommits(), bugsInReplies(), bugsInExportedTransactions())
}

func bugsInCommits() []plantedBug {
	return []plantedBug{
		{
			"a hand-over leaves the lock behind", "market",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, letter := range envelope.GetLetters().GetLetters() {
					for _, moved := range letter.GetHandover().GetEntities() {
						moved.Lock = nil
					}
				}
			}),
			[]error{torn, unlocked},
		},
		{
			"a group gives a lock up by itself", "market",
			inMessages(func(envelope *nodepb.Envelope) {
				if verdict := envelope.GetQuery().GetVerdict(); verdict != nil {
					verdict.Attempt = 0
				}
			}),
			[]error{unlocked},
		},
		{
			"a group never asks about a lock", "market",
			inMessages(func(envelope *nodepb.Envelope) {
				if result := envelope.GetQueryResult(); result != nil {
					result.Abandoned = false
				}
			}),
			[]error{lingering},
		},
		{
			"a commit that has to be repeated does nothing", "market",
			inCommands(func(command *nodepb.Command) {
				if command.GetStep() == nodepb.Step_STEP_COMMIT && command.GetAttempt() > 1 {
					command.Lock.Nonce = 0
				}
			}),
			[]error{torn},
		},
		{
			"a min is not checked", "market",
			inCommands(func(command *nodepb.Command) {
				for _, part := range command.GetBody().GetTransact().GetCommands() {
					for _, edit := range part.GetSet().GetEdits() {
						if edit.GetAdjust() != nil {
							edit.GetAdjust().Min = ""
						}
					}
				}
			}),
			[]error{torn},
		},
		{
			"an own is left out", "market",
			inCommands(func(command *nodepb.Command) {
				for _, part := range command.GetBody().GetTransact().GetCommands() {
					if part.GetOwn() != nil {
						part.Op = &clientpb.Command_Set{Set: &clientpb.Set{}}
					}
				}
			}),
			[]error{torn},
		},
		{
			"a hook that must wait is not stored", "market",
			inRecords(func(record *nodepb.Record) { record.Remains = nil }),
			[]error{minted},
		},
	}
}

func bugsInReplies() []plantedBug {
	var sendings uint64
	return []plantedBug{
		{
			"a transaction's key is ignored", "market",
			inCommands(func(command *nodepb.Command) {
				if t := command.GetTransaction(); command.GetStep() == nodepb.Step_STEP_RUN && t.GetKeySeconds() != 0 {
					sendings++
					t.Key = binary.BigEndian.AppendUint64(nil, sendings)
				}
			}),
			[]error{repeated},
		},
		{
			"an anchor is not told that its key has gone to a coordinator", "market",
			inCommands(func(command *nodepb.Command) {
				if command.GetStep() != nodepb.Step_STEP_RUN {
					command.Transaction = nil
				}
			}),
			[]error{repeated, confused},
		},
		{
			"a reply does not wait for the commits", "market",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, outcome := range envelope.GetOutcomes().GetOutcomes() {
					if !envelope.GetFromGateway() && envelope.GetTo()[0] == ':' && outcome.GetRedirect() == nodepb.Redirect_REDIRECT_MOVED {
						outcome.Redirect = 0
					}
				}
			}),
			[]error{unstored, torn},
		},
		{
			"a refusal names another command", "market",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, outcome := range envelope.GetOutcomes().GetOutcomes() {
					if failure := outcome.GetReceipt().GetFailure(); failure != nil {
						outcome.Receipt.Failure = failure.At(0)
					}
				}
			}),
			[]error{misreported},
		},
		{
			"a transaction that was committed is said to be refused", "market",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, outcome := range envelope.GetOutcomes().GetOutcomes() {
					if receipt := outcome.GetReceipt(); receipt != nil && receipt.GetFailure() == nil && envelope.GetRoute() == nodepb.Route_ROUTE_GATEWAY {
						receipt.Failure = clientpb.Failf(clientpb.Code_CODE_CONFLICT, "lost the race").At(0)
					}
				}
			}),
			[]error{misreported},
		},
	}
}

func bugsInExportedTransactions() []plantedBug {
	return []plantedBug{
		{
			"an export leaves out decisions", "market",
			inExportedRecords(func(record *nodepb.Record) { record.Decided = nil }),
			[]error{torn},
		},
		{
			"an export leaves out what a transaction is about to spawn", "market",
			inExportedRecords(func(record *nodepb.Record) {
				record.Posted = slices.DeleteFunc(record.Posted, func(letter *nodepb.Letter) bool { return letter.GetBirth() != nil })
			}),
			[]error{minted},
		},
	}
}

func inExportedRecords(change func(*nodepb.Record)) Options {
	return Options{PlantInExport: func(journals map[string]journal.Journal) {
		for _, j := range journals {
			for _, record := range j.Records {
				change(record)
			}
		}
	}}
}
