package viewer

import (
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/process/freelist"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/space"
)

// worker is the memory that the viewers on one processor use one after another, and what they leave to be done once
// the table may change again. Nothing in it may shape a later viewer's frame.
type worker struct {
	frame     wire.Writer
	message   []byte
	selection table.Selection
	fields    []wire.FieldValue
	track     wire.Track
	found     table.IntSet
	sorting   []*pendingState
	boxes     []space.Box
	contest   contest
	spareSets pendingPool

	gains, losses         []claim
	gainsPeak, lossesPeak freelist.Peak
	// These list viewers by their places in the round: those that wait for the second pass, and those that
	// have feeds to change or are too slow.
	wantStates, unfinished []int
	// These count what has been sent in the round.
	frames, updates uint64
	bytes, states   int
	meter           table.Meter
}

// claim is what a viewer has of an entry: a subscription in a lane, or with no lane, a hold on the entry's slot.
type claim struct {
	entry *table.Entry
	lane  table.Lane
}

const noLane = ^table.Lane(0)

func (c claim) gain() {
	if c.lane == noLane {
		c.entry.Holders++
	} else {
		c.entry.Subscribe(c.lane)
	}
}

func (c claim) lose() {
	if c.lane == noLane {
		c.entry.Holders--
	} else {
		c.entry.Unsubscribe(c.lane)
	}
}

func (c *client) gain(e *table.Entry, lane table.Lane) {
	if c.shared.inParallel {
		c.worker.gains = append(c.worker.gains, claim{e, lane})
	} else {
		claim{e, lane}.gain()
	}
}

func (c *client) lose(e *table.Entry, lane table.Lane) {
	if c.shared.inParallel {
		c.worker.losses = append(c.worker.losses, claim{e, lane})
	} else {
		claim{e, lane}.lose()
	}
}

// commitGains must be called for all workers before any commitLosses. A track is then reset only in a lane that had no
// subscriber when the round began, which is what the newcomers have told their clients.
func (w *worker) commitGains() { w.gains = commit(w.gains, &w.gainsPeak, claim.gain) }

func (w *worker) commitLosses() { w.losses = commit(w.losses, &w.lossesPeak, claim.lose) }

func commit(claims []claim, peak *freelist.Peak, apply func(claim)) []claim {
	for _, c := range claims {
		apply(c)
	}
	clear(claims)
	return freelist.Reuse(claims[:0], len(claims), peak)
}

// count tells the table's meter, if there is one, what the frame has gained since it had a length in bits.
func (v *Viewer) count(use table.Use, fields []wire.FieldValue, before int) {
	w := v.worker
	w.updates++
	if v.table.Meter != nil {
		w.meter.Count(use, fields, w.frame.Len()-before, 1)
	}
}

// feedHold keeps an entity's group on the fast feed, even if the group is beyond every buffer.
type feedHold struct {
	on    *mirror.Map
	group space.Key
}

// feedChange is a hold that has been taken or released, and of which the mirror has yet to hear.
type feedChange struct {
	feedHold
	holds int32
}

func (c *client) holdFeed(h *feedHold, on *mirror.Map, group space.Key) {
	if on != h.on || group != h.group {
		c.releaseFeed(h)
		h.on, h.group = on, group
		c.changeFeed(feedChange{*h, 1})
	}
}

func (c *client) releaseFeed(h *feedHold) {
	if h.on != nil {
		c.changeFeed(feedChange{*h, -1})
	}
	*h = feedHold{}
}

func (c *client) changeFeed(change feedChange) {
	if c.shared.inParallel {
		c.feedChanges = append(c.feedChanges, change)
	} else {
		change.on.WantGroup(change.group, change.holds)
	}
}

func (c *client) commitFeeds() {
	for _, change := range c.feedChanges {
		c.changeFeed(change)
	}
	c.feedChanges = nil
}
