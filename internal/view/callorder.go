package view

import (
	"maps"
	"time"

	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/schema"
)

// A call is not stored, so a group that fails over does not know which it has published. Its sender may have it
// published a second time, and a replaced shard may publish it long after later ones. A sender numbers its
// commands, so the gateway lets a call through only if it comes later than the last from that sender.

// callOrder holds the last call of each stream.
type callOrder map[callStream]lastCall

// callStream is one sender's calls to one entity. Those to its owner or a server also come by a way of their
// own, which may be quicker, so each target has its own stream.
type callStream struct {
	entity, sender uint64
	target         schema.Target
}

type lastCall struct {
	seq uint64
	at  time.Time
}

// admit reports whether a call is neither a copy nor overtaken.
func (o callOrder) admit(now time.Time, call *nodepb.Event, target schema.Target) bool {
	stream := callStream{call.GetId(), call.GetSender(), target}
	if stream.sender == 0 {
		// The entity's own group made the call, and never repeats it. Only an owner's can come by two ways.
		if target != schema.ToOwner {
			return true
		}
		stream.sender = call.GetNumber()
	}
	last, known := o[stream]
	if known && call.GetSeq() <= last.seq {
		return false
	}
	o[stream] = lastCall{call.GetSeq(), now}
	return true
}

func (o callOrder) forgetBefore(t time.Time) {
	maps.DeleteFunc(o, func(_ callStream, last lastCall) bool { return last.at.Before(t) })
}
