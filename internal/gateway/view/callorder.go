package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A call is not stored, so a group that fails over does not know which it has published. Its sender may have it
// published a second time, and a replaced shard may publish it long after later ones. A sender numbers its
// commands, so the gateway lets a call through only if it comes later than the last from that sender.

// streamsKept and maxStreams bound each of the two generations of streams.
const (
	streamsKept = 3 * time.Minute
	maxStreams  = 1 << 17
)

// callOrder holds the seq of each stream's last call. The older generation is dropped when the newer is full or old.
type callOrder struct {
	newer, older map[callStream]uint64
	newerSince   time.Time
}

// callStream is one sender's calls to one entity. Those to its owner or a server also come by a way of their
// own, which may be quicker, so each target has its own stream.
type callStream struct {
	entity, sender uint64
	target         schema.Target
}

// admit reports whether a call is neither a copy nor overtaken.
func (o *callOrder) admit(now time.Time, call *nodepb.Event, target schema.Target) bool {
	stream := callStream{call.GetId(), call.GetSender(), target}
	if stream.sender == 0 {
		// The entity's own group made the call, and never repeats it. Only an owner's can come by two ways.
		if target != schema.ToOwner {
			return true
		}
		stream.sender = call.GetNumber()
	}
	last, known := o.newer[stream]
	if !known {
		last, known = o.older[stream]
	}
	if known && call.GetSeq() <= last {
		return false
	}
	o.age(now)
	o.newer[stream] = call.GetSeq()
	return true
}

func (o *callOrder) age(now time.Time) {
	if o.newer == nil || len(o.newer) >= maxStreams || now.Sub(o.newerSince) >= streamsKept {
		o.older, o.newer, o.newerSince = o.newer, map[callStream]uint64{}, now
	}
}
