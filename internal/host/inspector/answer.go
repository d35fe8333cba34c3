package inspector

import (
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/gateway"
	"github.com/ambit-net/ambit/internal/gateway/inspect"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/relay"
)

const (
	askInspection = "inspection"
	// askLookup keeps the name by which nodes of earlier releases know it.
	askLookup = "findings"
	// lookupTimeout is short, since a gateway answers one question at a time.
	lookupTimeout = 600 * time.Millisecond
)

// Lookup is what a gateway has read from the groups on the inspector's behalf.
type Lookup struct {
	Entity  *inspect.Details `json:"entity"`
	Members []inspect.Dot    `json:"members"`
	// Late means that a group did not answer in time, so that a nil above proves nothing.
	Late bool `json:"late"`
}

// lookupQuestion reaches every gateway, but only the one that it names asks the groups.
type lookupQuestion struct {
	Choice
	Gateway string `json:"gateway"`
}

// Answer makes a gateway answer every inspector of its cluster.
func Answer(conn *relay.Conn, g *gateway.Gateway) {
	relay.Answer(conn, askInspection, func(choice Choice) (inspection inspect.Inspection, ok bool) {
		g.WithCore(func(now time.Time, core *view.Gateway) {
			inspection = core.Inspector(now).Inspect(choice.Viewer, choice.Entity)
		})
		return inspection, true
	})
	relay.Answer(conn, askLookup, func(q lookupQuestion) (Lookup, bool) {
		if q.Gateway != conn.Name() {
			return Lookup{}, false
		}
		return lookUp(g, q.Choice), true
	})
}

func lookUp(g *gateway.Gateway, choice Choice) (found Lookup) {
	entity, members := make(chan *inspect.Details, 1), make(chan []inspect.Dot, 1)
	awaited := 0
	g.WithCore(func(now time.Time, core *view.Gateway) {
		if choice.Entity != "" {
			awaited++
			core.Inspector(now).LookUp(choice.Map, choice.Entity, func(d *inspect.Details) { entity <- d })
		}
		if key, err := space.ParseKey(choice.Group); err == nil {
			awaited++
			core.Inspector(now).LookInto(key, func(dots []inspect.Dot) { members <- dots })
		}
	})
	for deadline := time.After(lookupTimeout); awaited > 0 && !found.Late; awaited-- {
		select {
		case found.Entity = <-entity:
		case found.Members = <-members:
			slices.SortFunc(found.Members, func(a, b inspect.Dot) int { return cmp.Compare(a.ID, b.ID) })
		case <-deadline:
			found.Late = true
		}
	}
	return found
}
