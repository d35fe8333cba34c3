package calls

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A call is not stored, so a group that fails over does not know which it has published. The sender may have a call
// published a second time, and a replaced shard may publish a call long after later ones. A sender numbers its
// commands, so the gateway lets a call through only if it comes later than the last from that sender.

// streamsKept and maxStreams bound each of the two generations of streams.
const (
	streamsKept = 3 * time.Minute
	maxStreams  = 1 << 17
)

// order holds the seq of each stream's last call. The older generation is dropped when the newer is full or old.
type order struct {
	newer, older map[stream]uint64
	newerSince   time.Time
}

// stream is one sender's calls to one entity. Those to its owner, a team or a server also come by a way of their
// own, which may be quicker, so each target has its own stream. So has each kind of team, since the calls to one kind
// may wait for its members to be known.
type stream struct {
	entity, sender uint64
	target         schema.Target
	teamKind       string
}

// admit notes a call, and reports whether it is neither a repeat nor overtaken.
func (o *order) admit(now time.Time, call *nodepb.Event, target schema.Target) bool {
	key := stream{call.GetId(), call.GetSender(), target, schema.KindOf(call.GetTeam())}
	if key.sender == 0 {
		// The entity's own group made the call, and never repeats it. Only an owner's or a team's can come by two ways.
		if target != schema.ToOwner && target != schema.ToTeam {
			return true
		}
		key.sender = call.GetNumber()
	}
	last, known := o.newer[key]
	if !known {
		last, known = o.older[key]
	}
	if known && call.GetSeq() <= last {
		return false
	}
	o.age(now)
	o.newer[key] = call.GetSeq()
	return true
}

func (o *order) age(now time.Time) {
	if o.newer == nil || len(o.newer) >= maxStreams || now.Sub(o.newerSince) >= streamsKept {
		o.older = o.newer
		o.newer, o.newerSince = map[stream]uint64{}, now
	}
}
