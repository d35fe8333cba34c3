package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A direct copy waits for the state that was written before it, and for the calls that were made before it.
const (
	// ownerPatience is as long as a group keeps what a gateway has missed.
	ownerPatience = 15 * time.Second
	// serverPatience is shorter, since the caller awaits an answer.
	serverPatience = 2 * time.Second
)

type directCopy struct {
	happening
	until time.Time
}

// direct deals with calls to an owner or a server. Each comes twice: in its group's feed, in order with
// the state, and straight to the gateway, whose client may not hold the entity.
type direct struct {
	waiting []directCopy
}

func (g *Gateway) directCall(envelope *nodepb.Envelope, event *nodepb.Event) {
	key, _ := space.ParseKey(envelope.GetFrom())
	h := happening{event: event, mapName: cmp.Or(event.GetCallRoute().GetMap(), key.Map), owner: envelope.GetTo(), direct: true}
	patience := ownerPatience
	if event.GetCallRoute() != nil {
		patience = serverPatience
	}
	g.direct.waiting = append(g.direct.waiting, directCopy{h, g.now.Add(patience)})
}

// releaseDirectCalls adds to the round the direct copies that overtake nothing.
func (g *Gateway) releaseDirectCalls() {
	st := &g.stage
	fromFeeds := len(st.happenings)
	g.direct.waiting = slices.DeleteFunc(g.direct.waiting, func(c directCopy) bool {
		if st.byID[c.event.GetId()].lags(c.event) && g.now.Before(c.until) {
			return false
		}
		st.happenings = append(st.happenings, c.happening)
		return true
	})
	if len(st.happenings) > fromFeeds {
		slices.SortStableFunc(st.happenings, func(a, b happening) int { return cmp.Compare(a.event.GetNumber(), b.event.GetNumber()) })
	}
}

// lags reports whether an entity's feed has yet to reach an event. It does not ask whether anyone holds the entity,
// since a viewer may come to in this very round.
func (sub *subject) lags(event *nodepb.Event) bool {
	return sub != nil && !sub.Removed && !sub.Slow() && sub.LastEvent() < event.GetNumber()
}
