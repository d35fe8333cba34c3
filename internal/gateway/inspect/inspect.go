// Package inspect answers the inspector and ambit explain: who is connected, what a viewer sees and why, what the
// bytes are spent on, and what a group knows of an entity. It changes nothing that a client can see.
package inspect

import (
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// MaxUsers bounds the names in an Inspection.
	MaxUsers = 200
	// MaxDots bounds the entities of a Sight.
	MaxDots = 4000
)

// Inspector reads the other parts of one gateway.
type Inspector struct {
	world    *world.World
	up       *uplink.Uplink
	table    *table.Table
	sessions *session.Registry
	// traffic is the last that was worked out. The meter has been counting since meterAt, when meterBytes had been sent.
	traffic    Traffic
	meterAt    time.Time
	meterBytes uint64
}

// New returns an inspector, which costs nothing until it is asked.
func New(w *world.World, up *uplink.Uplink, t *table.Table, sessions *session.Registry) *Inspector {
	return &Inspector{world: w, up: up, table: t, sessions: sessions}
}

// Inspection is what a gateway tells the inspector.
type Inspection struct {
	Clients int      `json:"clients"`
	Users   []string `json:"users"`
	Traffic Traffic  `json:"traffic"`
	// Sight and Explanation are nil unless the chosen viewer is here.
	Sight       *Sight       `json:"sight"`
	Explanation *Explanation `json:"explanation"`
}

// Sight is what one connection sees.
type Sight struct {
	Views []View `json:"views"`
	// Levels counts all that is in view, from the foreground on. Dots holds the nearer levels first.
	Levels [schema.Levels]int `json:"levels"`
	Dots   []Dot              `json:"dots"`
}

type View struct {
	Map string     `json:"map"`
	At  [3]float64 `json:"at"`
	// Active is the lowest and the highest cell of the buffer, or nil if there is none. On a looping map, it and
	// Leaving may reach past either end of a period.
	Active *[2]space.Cell `json:"active"`
	// Leaving holds earlier buffers. Their cells outside Active are pending removal.
	Leaving [][2]space.Cell `json:"leaving"`
}

// Dot is an entity on the inspector's map.
type Dot struct {
	ID    string     `json:"id"`
	Type  string     `json:"type"`
	Name  string     `json:"name,omitempty"`
	Owner string     `json:"owner,omitempty"`
	Map   string     `json:"map"`
	At    [3]float64 `json:"at"`
	Level string     `json:"level,omitempty"`
}

// Inspect describes the gateway, and a user and an entity if they are named. It keeps the meter running.
func (in *Inspector) Inspect(user, entity string) Inspection {
	users := in.sessions.Users()
	out := Inspection{Clients: in.sessions.Clients, Users: users[:min(len(users), MaxUsers)], Traffic: in.readMeter()}
	if sessions := in.sessions.OfUser(user); len(sessions) > 0 {
		out.Sight = sightOf(&sessions[len(sessions)-1].Viewer)
		if entity != "" {
			explanation, _ := in.Explain(user, entity)
			out.Explanation = &explanation
		}
	}
	return out
}

func sightOf(of *viewer.Viewer) *Sight {
	out := &Sight{Views: []View{}, Dots: []Dot{}}
	for _, v := range of.Views {
		if v.On == nil {
			continue
		}
		view := View{Map: v.On.Name, At: v.Point, Leaving: [][2]space.Cell{}}
		if v.HasBox {
			view.Active = &[2]space.Cell{v.Box.Min, v.Box.Max}
		}
		for _, l := range v.Leaving {
			left := v.On.Rules.Grid.Nearest(l.Box, v.Box)
			view.Leaving = append(view.Leaving, [2]space.Cell{left.Min, left.Max})
		}
		out.Views = append(out.Views, view)
	}
	var byLevel [schema.Levels][]*table.Entry
	of.EachSeen(func(e *table.Entry, level schema.Level) {
		out.Levels[level]++
		if out.Levels[level] <= MaxDots && !e.Removed {
			byLevel[level] = append(byLevel[level], e)
		}
	})
	for level, entries := range byLevel {
		for _, e := range entries[:min(len(entries), MaxDots-len(out.Dots))] {
			out.Dots = append(out.Dots, Dot{
				ID: schema.FormatID(e.ID), Type: e.Type.Name, Name: e.Name, Owner: e.Owner,
				Map: e.Home.Key.Map, At: e.Metres(), Level: schema.Level(level).String(),
			})
		}
	}
	return out
}
