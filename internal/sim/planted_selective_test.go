package sim

import "github.com/ambit-net/ambit/internal/proto/nodepb"

func bugsInSelectiveFeeds() []plantedBug {
	// The map acknowledges a change of interests that it has not made.
	changesAreIgnored := inMessages(func(envelope *nodepb.Envelope) {
		if follow := envelope.GetFollow(); follow.GetSelection() != nil && !follow.GetNeedsSnapshot() {
			follow.Selection.Wanted = nil
		}
	})
	return []plantedBug{
		{"a map ignores a gateway's new users", "yard", changesAreIgnored, []error{diverged}},
		{"a map ignores what a group has begun to look for", "pasture", changesAreIgnored, []error{miscounted}},
	}
}
