package sim

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// inPartialFeeds tampers with the deltas of partial feeds.
func inPartialFeeds(tamper func(*nodepb.Delta)) Options {
	return inMessages(func(envelope *nodepb.Envelope) {
		if delta := envelope.GetDelta(); delta.GetPartial() != 0 {
			tamper(delta)
		}
	})
}

// inFeedHeaders tampers with the headers that gateways are sent.
func inFeedHeaders(tamper func(*nodepb.Header)) Options {
	return inMessages(func(envelope *nodepb.Envelope) {
		for _, e := range envelope.GetDelta().GetEntities() {
			if e.GetHeader() != nil {
				tamper(e.GetHeader())
			}
		}
	})
}

func bugsInTeams() []plantedBug {
	return []plantedBug{
		{
			"a team's index is not read", "party",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, index := range envelope.GetQueryResult().GetTeamIndexes().GetIndexes() {
					index.Ids = nil
				}
			}),
			[]error{diverged},
		},
		{
			"a partial feed leaves moves out", "party",
			inPartialFeeds(func(delta *nodepb.Delta) { delta.Moves = nil }),
			[]error{diverged},
		},
		{
			"a partial feed does not say that an entity is hidden", "party",
			inPartialFeeds(func(delta *nodepb.Delta) {
				for _, e := range delta.GetEntities() {
					if e.GetHeader() != nil {
						e.Header.Hidden = false
					}
				}
			}),
			[]error{leaked},
		},
		{
			"a partial feed does not say that an entity is attached", "party",
			inPartialFeeds(func(delta *nodepb.Delta) {
				for _, e := range delta.GetEntities() {
					if e.GetHeader() != nil {
						e.Header.Parent = 0
					}
				}
			}),
			[]error{diverged},
		},
		{
			"an entity is in no team while it is handed over", "party",
			inFeedHeaders(func(header *nodepb.Header) {
				if header.GetBoundFor() != "" {
					header.Teams = nil
				}
			}),
			[]error{flickered},
		},
		{
			"two parties are taken for one", "party",
			inFeedHeaders(func(header *nodepb.Header) {
				if i := slices.Index(header.GetTeams(), "party/1"); i >= 0 {
					header.Teams[i] = loyalTeam
				}
			}),
			[]error{leaked},
		},
		{
			"a call goes to the wrong party", "party",
			inMessages(func(envelope *nodepb.Envelope) {
				for _, event := range append(envelope.GetDelta().GetEvents(), envelope.GetCall()) {
					if event.GetMethod() != "" && event.GetTeam() != "" {
						event.Team = loyalTeam
					}
				}
			}),
			[]error{leaked},
		},
		{
			"a change of members is not stored", "party",
			inRecords(func(record *nodepb.Record) { record.Teams = nil }),
			[]error{diverged, unstored},
		},
	}
}
