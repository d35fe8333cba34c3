// Package bench loads a server with bots over real sockets, and measures it from outside.
// The same movement and the same measuring serve for Ambit and for its peers.
//
// Measure moves the bots and reads the servers' CPU and memory, whatever the server. Run does that for Ambit:
// it starts processes that call Serve, joins full and light bots, and checks the replicas at the end.
package bench

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// GroupSide is the side of a group, in metres. A viewer of arena sees its own and the eight around it.
const GroupSide = 40

// Workload is a kind of load at one size.
type Workload struct {
	Name    string `json:"name"`
	Clients int    `json:"clients"`
	// Rate is how often clients write and are sent frames, in Hz.
	Rate int `json:"rate"`
	// Side is that of the square in which everyone stays, in metres.
	Side float64 `json:"side"`
	// Spread means that a viewer sees only the groups around it.
	Spread bool `json:"spread"`
	// TopSpeed is in metres a second. Clients that do not move are spectators.
	TopSpeed float64 `json:"top_speed"`
	// Things never change. Extras walk as clients do, but by game logic.
	Things int `json:"things"`
	Extras int `json:"extras"`
	// Quiet says how the workload managers holds its quiet things.
	Quiet Quiet `json:"quiet"`
}

// Quiet is a way to hold things that rarely change.
type Quiet string

const (
	// Absent leaves the things out, as the reference.
	Absent Quiet = "absent"
	// Compared is MapHeld, with a system that looks for changes in every tick.
	Compared Quiet = "compared"
	// Ordinary things live in cells.
	Ordinary Quiet = "ordinary"
	// MapHeld things live in the map's own group.
	MapHeld Quiet = "map"
)

// The things of managers.
const (
	busyThings  = 256
	quietThings = 720
)

// Names lists the workloads.
var Names = []string{"arena", "plains", "crowd", "stadium", "managers"}

// Named returns a workload for a number of clients, or for its usual number if that is zero.
// Arena, plains and stadium keep their density at every size.
func Named(name string, clients int) (Workload, error) {
	var w Workload
	switch name {
	case "arena":
		w = Workload{Name: name, Clients: cmp.Or(clients, 500), Rate: 20, TopSpeed: 5, Spread: true}
		w.Side = 6 * GroupSide * math.Sqrt(float64(w.Clients)/500)
		w.Things = 10 * w.Clients
	case "plains":
		w = Workload{Name: name, Clients: cmp.Or(clients, 500), Rate: 20, TopSpeed: 5, Spread: true}
		w.Side = 20 * GroupSide * math.Sqrt(float64(w.Clients)/500)
		w.Things = 10 * w.Clients
	case "crowd":
		w = Workload{Name: name, Clients: cmp.Or(clients, 500), Rate: 10, TopSpeed: 1.4, Side: 1.5 * GroupSide}
	case "stadium":
		w = Workload{Name: name, Clients: cmp.Or(clients, 1000), Rate: 20, TopSpeed: 1.4}
		w.Side = 10 * GroupSide * math.Sqrt(float64(w.Clients)/1000)
		w.Extras = 9 * w.Clients
	case "managers":
		w = Workload{Name: name, Clients: cmp.Or(clients, 100), Rate: 25, Side: 1.5 * GroupSide, Quiet: MapHeld}
	default:
		return w, fmt.Errorf("there is no workload %q; use %s", name, strings.Join(Names, ", "))
	}
	return w, nil
}
