// Package bench loads a server with bots over real WebSockets, and measures it from outside.
// The same movement and the same measuring serve for Ambit and for its peers.
package bench

import (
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
	// TopSpeed is in metres a second. Clients that do not move are spectators.
	TopSpeed float64 `json:"top_speed"`
	// Things never change. Extras walk as clients do, but by game logic.
	Things int `json:"things"`
	Extras int `json:"extras"`
	// Quiet says how managers runs its quiet things.
	Quiet Quiet `json:"quiet"`
}

// Quiet is a way to run things that rarely change.
type Quiet string

// The ways, of which the first is the reference.
const (
	Absent   Quiet = "absent"
	Compared Quiet = "compared"
	Ordinary Quiet = "ordinary"
	MapHeld  Quiet = "map"
)

// The things of managers.
const (
	busyThings  = 256
	quietThings = 720
)

// Names lists the workloads.
var Names = []string{"arena", "crowd", "stadium", "managers"}

// Named returns a workload for a number of clients, or for its usual number if that is zero.
// Arena and stadium keep their density at every size.
func Named(name string, clients int) (Workload, error) {
	w := Workload{Name: name, Clients: clients}
	usual := func(n int) float64 {
		if clients == 0 {
			w.Clients = n
		}
		return float64(w.Clients) / float64(n)
	}
	switch name {
	case "arena":
		w.Side = 6 * GroupSide * math.Sqrt(usual(500))
		w.Rate, w.TopSpeed, w.Things = 20, 5, 10*w.Clients
	case "crowd":
		usual(500)
		w.Side, w.Rate, w.TopSpeed = 1.5*GroupSide, 10, 1.4
	case "stadium":
		w.Side = 10 * GroupSide * math.Sqrt(usual(1000))
		w.Rate, w.TopSpeed, w.Extras = 20, 1.4, 9*w.Clients
	case "managers":
		usual(100)
		w.Side, w.Rate, w.Quiet = 1.5*GroupSide, 25, MapHeld
	default:
		return w, fmt.Errorf("there is no workload %q; use %s", name, strings.Join(Names, ", "))
	}
	return w, nil
}
