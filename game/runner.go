package game

import (
	"log/slog"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// Runner runs a game's client systems over the entities that a client holds.
type Runner struct {
	client  *client.Client
	systems []clientSystem
	// byType holds a dense list for each type, and indexes says where in its list each entity is.
	byType     map[string][]client.Entity
	indexes    map[client.Entity]int
	stop       func()
	remainders map[client.Entity]*remainders

	dt      float64
	running string
	current client.Entity
}

type clientSystem struct {
	System
	// waited is the seconds since the system last ran. progress grows at the system's rate, and at 1 a run is due.
	waited, progress float64
	loggedAt         time.Time
}

// NewRunner starts to keep track of a client's entities, until Close.
func NewRunner(l *Logic, c *client.Client) *Runner {
	r := &Runner{client: c, byType: map[string][]client.Entity{}, indexes: map[client.Entity]int{}, remainders: map[client.Entity]*remainders{}}
	for _, system := range l.declarations().Client() {
		r.systems = append(r.systems, clientSystem{System: system.(System)})
	}
	c.Inspect(func() {
		for _, e := range c.Entities() {
			r.add(e)
		}
		r.stop = c.Listen(client.Listener{Add: r.add, Remove: r.remove})
	})
	return r
}

// Close stops the runner listening to its client.
func (r *Runner) Close() { r.stop() }

func (r *Runner) add(e client.Entity) {
	if _, known := r.indexes[e]; !known {
		r.indexes[e] = len(r.byType[e.Type()])
		r.byType[e.Type()] = append(r.byType[e.Type()], e)
	}
}

func (r *Runner) remove(e client.Entity, _ bool) {
	index, known := r.indexes[e]
	if !known {
		return
	}
	list := r.byType[e.Type()]
	last := len(list) - 1
	list[index] = list[last]
	r.indexes[list[index]] = index
	r.byType[e.Type()] = slices.Delete(list, last, last+1)
	delete(r.indexes, e)
	delete(r.remainders, e)
}

// Frame runs the systems that are due, dt seconds after the last frame. The replica stands still meanwhile.
func (r *Runner) Frame(dt float64) {
	r.client.Inspect(func() {
		for i := range r.systems {
			system := &r.systems[i]
			system.waited += dt
			system.progress += dt * system.Rate
			if system.progress < 1 && system.Rate > 0 {
				continue
			}
			r.dt, r.running = system.waited, system.Name
			system.waited, system.progress = 0, math.Mod(system.progress, 1)
			for _, typeName := range system.Types {
				for _, r.current = range r.byType[typeName] {
					r.run(system)
				}
			}
		}
	})
}

func (r *Runner) run(system *clientSystem) {
	defer func() {
		if cause := recover(); cause != nil && r.client.Now().Sub(system.loggedAt) >= logic.PanicLogEvery {
			system.loggedAt = r.client.Now()
			slog.Error("game logic panicked", "system", system.Name, "entity", r.current.ID(), "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	system.Run(Context{runner: r}, Entity{runner: r, seen: r.current})
}
