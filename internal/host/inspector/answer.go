package inspector

import (
	"cmp"
	"encoding/json"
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
	askFindings   = "findings"
	// findingsPatience is short, since a gateway answers one question at a time.
	findingsPatience = 600 * time.Millisecond
)

// Findings is what a gateway has read from the groups on the inspector's behalf.
type Findings struct {
	Entity  *inspect.Details `json:"entity"`
	Members []inspect.Dot    `json:"members"`
	// Late means that a group did not answer in time, so that a nil above proves nothing.
	Late bool `json:"late"`
}

// errand goes to every gateway, and the one that it names runs it.
type errand struct {
	Choice
	Gateway string `json:"gateway"`
}

// Answer makes a gateway answer every inspector of its cluster.
func Answer(conn *relay.Conn, g *gateway.Gateway) {
	conn.Answer(askInspection, func(data []byte) []byte {
		var choice Choice
		if json.Unmarshal(data, &choice) != nil {
			return nil
		}
		var inspection inspect.Inspection
		g.WithCore(func(now time.Time, core *view.Gateway) {
			inspection = core.Inspector(now).Inspect(choice.Viewer, choice.Entity)
		})
		answer, _ := json.Marshal(inspection)
		return answer
	})
	conn.Answer(askFindings, func(data []byte) []byte {
		var e errand
		if json.Unmarshal(data, &e) != nil || e.Gateway != conn.Name() {
			return nil
		}
		answer, _ := json.Marshal(find(g, e.Choice))
		return answer
	})
}

func find(g *gateway.Gateway, choice Choice) (found Findings) {
	entity, members, awaited := make(chan *inspect.Details, 1), make(chan []inspect.Dot, 1), 0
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
	for deadline := time.After(findingsPatience); awaited > 0 && !found.Late; awaited-- {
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
