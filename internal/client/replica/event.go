package replica

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Kind is a kind of event.
type Kind uint8

// The kinds of event, each with the members of Event that it sets.
const (
	Ready        Kind = iota // the first Welcome
	Add                      // Entity
	Level                    // Entity
	Owner                    // Entity
	Parent                   // Entity
	Move                     // Entity, Teleport, NewMap
	Change                   // Entity, Field, Value
	Remove                   // Entity, Destroyed
	Called                   // Call, and Entity if it is held
	Joined                   // Text, the user
	Left                     // Text, the user
	Replied                  // Reply, Tag
	Refused                  // Reply, to a quiet command
	Synced                   // nothing
	Disconnected             // Reason, Retrying, Text
	Resumed                  // nothing
	Wrote                    // Entity; only a shell makes these
	Stalled                  // Stalled
	Switched                 // Text, the transport; only a shell makes these
	Carried                  // Entity
	Origin                   // Shift
	Image                    // Entity
	Teams                    // Teams
	Share                    // Entity
	Gateway                  // Text, the URL
)

// Event is something that a client's user is told.
type Event struct {
	Kind      Kind
	Teleport  bool
	NewMap    bool
	Destroyed bool
	Retrying  bool
	Stalled   bool
	Reason    clientpb.Reason

	Entity *Entity
	Field  *schema.Field
	Value  schema.Value
	Call   *clientpb.Called
	Reply  *clientpb.Reply
	Teams  *clientpb.TeamList
	Shift  *[3]float64
	// Tag is what Submit was given.
	Tag  any
	Text string
}

// batch sorts the events of one frame into the order in which they are reported.
type batch struct {
	adds, headers, moves, changes, removes []Event
	// written holds the fields for which the message has a Written event.
	written map[entityField]bool
	// places counts the entities that have been given a place, and earlierPlaces those of earlier messages.
	places, earlierPlaces uint64
	// repeats is set if the frame has more than one state for some entity.
	repeats bool
}

type entityField struct {
	id    uint64
	field int
}

func (b *batch) begin(events []*clientpb.Event) {
	clear(b.written)
	b.earlierPlaces, b.repeats = b.places, false
	for _, e := range events {
		if w := e.GetWritten(); w != nil {
			b.written[entityField{w.Id, int(w.Field)}] = true
		}
	}
}

// drain appends the events of each list to out, and empties the list.
func drain(out []Event, lists ...*[]Event) []Event {
	for _, list := range lists {
		out = append(out, *list...)
		clear(*list)
		*list = (*list)[:0]
	}
	return out
}
