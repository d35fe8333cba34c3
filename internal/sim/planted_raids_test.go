package sim

import (
	"strconv"
	"sync/atomic"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func inLetters(change func(*nodepb.Letter)) Options {
	return inMessages(func(envelope *nodepb.Envelope) {
		for _, letter := range envelope.GetLetters().GetLetters() {
			change(letter)
		}
	})
}

func inOccupancy(change func(*nodepb.Occupancy)) Options {
	return inMessages(func(envelope *nodepb.Envelope) {
		if found := envelope.GetQueryResult().GetOccupancy(); found != nil {
			change(found)
		}
	})
}

func bugsInDrops() []plantedBug {
	var copies atomic.Int64
	return []plantedBug{
		{
			"a drop with if_empty destroys an owned entity that comes after its survey", "raid",
			inLetters(func(letter *nodepb.Letter) {
				if letter.GetSeal() != 0 && letter.GetRescue().GetMap() == "" {
					letter.Rescue = nil
				}
			}),
			[]error{lost},
		},
		{
			"a drop destroys an owned entity between two groups", "raid",
			inLetters(func(letter *nodepb.Letter) {
				if letter.GetSourceSealed() {
					letter.Rescue = nil
				}
			}),
			[]error{lost},
		},
		{
			"a cell that wakes during a drop does not hear of the rescue", "raid",
			inMessages(func(envelope *nodepb.Envelope) { envelope.Rescue = nil }),
			[]error{lost},
		},
		{
			"a rescue is not stored", "raid",
			inRecords(func(record *nodepb.Record) { record.Rescue = nil }),
			[]error{lost, miscopied},
		},
		{
			"owned entities are not evicted", "raid",
			inLetters(func(letter *nodepb.Letter) {
				if letter.GetRescue() != nil {
					letter.Rescue = &nodepb.Rescue{}
				}
			}),
			[]error{survived},
		},
		{
			"if_empty sees no owner", "raid",
			inOccupancy(func(found *nodepb.Occupancy) {
				for _, instance := range found.GetInstances() {
					if instance.GetName() == plainInstance {
						instance.Owners = nil
					}
				}
			}),
			[]error{unoccupied},
		},
		{
			"a late copy of a refused drop takes effect", "raid",
			inMessages(func(envelope *nodepb.Envelope) {
				if query := envelope.GetQuery(); query.GetIfEmpty() {
					query.Key = strconv.FormatInt(copies.Add(1), 10)
				}
			}),
			[]error{misreported},
		},
		{
			"an instance drops itself under an online player", "raid",
			inOccupancy(func(found *nodepb.Occupancy) { found.Online = nil }),
			[]error{unoccupied},
		},
		{
			"an instance never finds itself empty", "raid",
			inOccupancy(func(found *nodepb.Occupancy) { found.LeftAgo = new(int64(0)) }),
			[]error{survived},
		},
		{
			"a dropped instance stays listed", "raid",
			inLetters(func(letter *nodepb.Letter) { letter.Opened = letter.GetActivity() != 0 }),
			[]error{unlisted},
		},
	}
}
