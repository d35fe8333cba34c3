package view

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/space"
)

// directPatience is how long a direct copy waits for the state that was written before it.
const directPatience = 2 * time.Second

type callID struct{ entity, number uint64 }

type directCopy struct {
	happening
	until time.Time
}

// direct deals with calls to an owner or a server. Each comes twice: in its group's feed, in order with
// the state, and straight to the gateway, whose client may not hold the entity.
type direct struct {
	waiting []directCopy
	// heard has the time at which each call to an owner first came.
	heard map[callID]time.Time
}

func (g *Gateway) directCall(envelope *nodepb.Envelope, event *nodepb.Event) {
	key, _ := space.ParseKey(envelope.GetFrom())
	h := happening{event: event, mapName: cmp.Or(event.GetErrand().GetMap(), key.Map), owner: envelope.GetTo(), direct: true}
	g.direct.waiting = append(g.direct.waiting, directCopy{h, g.now.Add(directPatience)})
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

// lags reports whether viewers hold an entity whose feed has yet to reach an event.
func (sub *subject) lags(event *nodepb.Event) bool {
	return sub != nil && sub.holders > 0 && !sub.Removed && !sub.Slow() && sub.LastEvent() < event.GetNumber()
}

func (d *direct) firstCopy(now time.Time, event *nodepb.Event) bool {
	id := callID{event.GetId(), event.GetNumber()}
	if _, heard := d.heard[id]; heard {
		return false
	}
	if d.heard == nil {
		d.heard = map[callID]time.Time{}
	}
	d.heard[id] = now
	return true
}

func (d *direct) forgetOld(now time.Time) {
	maps.DeleteFunc(d.heard, func(_ callID, at time.Time) bool { return now.Sub(at) > callsRemembered })
}
