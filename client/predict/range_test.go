package predict_test

import (
	"os"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
)

const (
	gravity = 20.0
	wallAtX = 5.0
)

type orders struct {
	X, Y       float64
	Jump, Fire bool
	Aim        [3]float64
}

type stance struct {
	At    [3]float64
	Climb float64
	Paces int32
}

type salvo struct {
	Aim   [3]float64 `json:"aim"`
	Paces int32      `json:"paces"`
}

// soldier walks, jumps and falls. It stays put while it is seated, and the yard has a wall.
var soldier = predict.Model[orders, stance]{
	Type: "Soldier", Field: "motion",
	Step: func(s stance, in orders, c predict.Context) stance {
		if c.Field("seated").Bool() {
			return s
		}
		if in.X != 0 || in.Y != 0 {
			s.Paces++
		}
		s.At[0] += in.X * speed * c.Dt
		s.At[1] += in.Y * speed * c.Dt
		if c.Map == "yard" {
			s.At[0] = min(s.At[0], wallAtX)
		}
		if in.Jump && s.At[2] == 0 {
			s.Climb = 8
		}
		s.Climb -= gravity * c.Dt
		s.At[2] += s.Climb * c.Dt
		if s.At[2] <= 0 {
			s.At[2], s.Climb = 0, 0
		}
		return s
	},
	Aim:      func(s stance, in orders) (from, direction [3]float64, shoots bool) { return s.At, in.Aim, in.Fire },
	Position: func(s stance) [3]float64 { return s.At },
	Place:    func(s stance, at [3]float64) stance { s.At = at; return s },
	Equal:    func(a, b stance) bool { return a == b },
	Blend: func(a, b stance, t float64) stance {
		for axis := range b.At {
			b.At[axis] = a.At[axis] + (b.At[axis]-a.At[axis])*t
		}
		return b
	},
}

// rifleRange is a scene at 30 Hz in which ann is a soldier.
type rifleRange struct {
	*scene
	me       client.Entity
	soldiers *predict.Instances[stance]
	orders   orders
}

// newRange lets declare add to the rules, and puts ann on a map.
func newRange(t testing.TB, seed uint64, link ambittest.Link, onMap string, declare func(*game.Logic, *game.Steering[stance])) *rifleRange {
	t.Helper()
	r, rules := &rifleRange{scene: &scene{t: t}}, &game.Logic{}
	steering := game.Predict(rules, soldier)
	if declare != nil {
		declare(rules, steering)
	}
	r.World = must(ambittest.New(ambittest.Config{World: os.DirFS("testdata/range"), Logic: rules, Shards: 2, Seed: seed}))
	r.server = must(r.Connect("server", client.Server, ambittest.Link{}))
	r.ann = must(r.Connect("ann", client.Player, link))
	r.manager = r.loop(r.ann)
	r.soldiers = must(predict.Register(r.manager, soldier, func(client.Entity) orders {
		// A trigger is pulled for one input.
		given := r.orders
		r.orders.Fire, r.orders.Aim = false, [3]float64{}
		return given
	}))
	id := must(r.Do(r.ann, client.Spawn{Type: "Soldier", Map: onMap, At: client.Point{1, 1, 0}})).ID
	must(r.Do(r.ann, client.View{Follow: id}))
	r.me = r.await(r.ann, id)
	r.Run(3 * time.Second)
	return r
}

func (r *rifleRange) actual() client.Record { return r.do(client.Get{ID: r.me.ID()}).Entities[0] }
