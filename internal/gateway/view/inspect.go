package view

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// MaxUsers bounds the names in an Inspection.
	MaxUsers = 200
	// MaxDots bounds the entities of a Sight.
	MaxDots = 4000
)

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
	Views []Vantage `json:"views"`
	// Levels counts all that is in view, from the foreground on. Dots holds the nearer levels first.
	Levels [schema.Levels]int `json:"levels"`
	Dots   []Dot              `json:"dots"`
}

// Vantage is one view.
type Vantage struct {
	Map string     `json:"map"`
	At  [3]float64 `json:"at"`
	// Active is the lowest and the highest cell of the buffer, or nil if there is none.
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
func (g *Gateway) Inspect(now time.Time, user, entity string) Inspection {
	g.setTime(now)
	users := slices.Sorted(maps.Keys(g.byUser))
	out := Inspection{Clients: g.clients, Users: users[:min(len(users), MaxUsers)], Traffic: g.readMeter()}
	if sessions := g.byUser[user]; len(sessions) > 0 {
		out.Sight = g.sightFor(sessions[len(sessions)-1])
		if entity != "" {
			explanation, _ := g.Explain(now, user, entity)
			out.Explanation = &explanation
		}
	}
	return out
}

func (g *Gateway) sightFor(s *Session) *Sight {
	out := &Sight{Views: []Vantage{}, Dots: []Dot{}}
	for _, v := range s.views {
		if v.on == nil {
			continue
		}
		vantage := Vantage{Map: v.on.Name, At: v.point, Leaving: [][2]space.Cell{}}
		if v.hasBox {
			vantage.Active = &[2]space.Cell{v.box.Min, v.box.Max}
		}
		for _, l := range v.lingering {
			vantage.Leaving = append(vantage.Leaving, [2]space.Cell{l.box.Min, l.box.Max})
		}
		out.Views = append(out.Views, vantage)
	}
	var byLevel [schema.Levels][]*subject
	s.eachSeen(&g.stage, func(h *holding, sub *subject) {
		level := h.level(bitOf(sub.Slot))
		if out.Levels[level]++; out.Levels[level] <= MaxDots && !sub.Removed {
			byLevel[level] = append(byLevel[level], sub)
		}
	})
	for level, subjects := range byLevel {
		for _, sub := range subjects[:min(len(subjects), MaxDots-len(out.Dots))] {
			out.Dots = append(out.Dots, Dot{
				ID: schema.FormatID(sub.ID), Type: sub.Type.Name, Name: sub.Name, Owner: sub.Owner,
				Map: sub.Home.Key.Map, At: sub.Metres(), Level: schema.Level(level).String(),
			})
		}
	}
	return out
}
