package predict_test

import (
	"math"
	"os"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
)

const (
	speed     = 6.0
	tick      = 50 * time.Millisecond
	frame     = ambittest.FrameLength
	smoothing = 100 * time.Millisecond
	// stride is how far a runner goes in a frame.
	stride = speed / 60
)

var faraway = ambittest.Link{RoundTrip: 150 * time.Millisecond, Jitter: 30 * time.Millisecond}

type stick struct{ X, Y float64 }

type body struct {
	At [3]float64
	// Metres counts every step taken, so that one applied twice or never shows.
	Metres float64
}

var runner = predict.Model[stick, body]{
	Type: "Runner", Field: "motion",
	Step: func(b body, in stick, c predict.Context) body {
		b.At[0] += in.X * speed * c.Dt
		b.At[1] += in.Y * speed * c.Dt
		b.Metres += math.Hypot(in.X, in.Y) * speed * c.Dt
		return b
	},
	Position: func(b body) [3]float64 { return b.At },
	Place:    func(b body, at [3]float64) body { b.At = at; return b },
	Equal:    func(a, b body) bool { return a == b },
	Blend: func(a, b body, t float64) body {
		for axis := range b.At {
			b.At[axis] = a.At[axis] + (b.At[axis]-a.At[axis])*t
		}
		return b
	},
}

type step struct {
	X float64 `json:"x"`
}

// scene is a world with a server and one player, whose game loop runs.
type scene struct {
	*ambittest.World
	t           testing.TB
	server, ann *client.Client
	manager     *predict.Manager
	runners     *predict.Instances[body]
	stick       stick
	// shovedAt is when the authority last ran a Shove.
	shovedAt time.Time
}

func newScene(t testing.TB, seed uint64, link ambittest.Link) *scene {
	t.Helper()
	return newSceneOn(t, 1, seed, link)
}

func newSceneOn(t testing.TB, gateways int, seed uint64, link ambittest.Link) *scene {
	t.Helper()
	s, rules := &scene{t: t}, &game.Logic{}
	steering := game.Predict(rules, runner)
	rules.Handle("Runner", "Shove", func(c game.Context, e game.Entity, call game.Call) (any, error) {
		var by step
		err := call.Args(&by)
		b := steering.State(e)
		b.At[0] += by.X
		steering.Push(e, b)
		s.shovedAt = c.Now()
		return by, err
	})
	rules.Remember("Hare")
	rules.Handle("Runner", "Aim", func(c game.Context, e game.Entity, call game.Call) (any, error) {
		for _, at := range c.WithinAsSeen(call, "Hare", e.At(), 12) {
			return step{at[0]}, nil
		}
		return nil, client.ErrNotFound
	})
	s.World = must(ambittest.New(ambittest.Config{World: os.DirFS("../../ambittest/testdata/meadow"), Logic: rules, Shards: 2, Gateways: gateways, Seed: seed}))
	s.server = must(s.Connect("server", client.Server, ambittest.Link{}))
	s.ann = must(s.Connect("ann", client.Player, link))
	s.manager = s.loop(s.ann)
	s.runners = must(predict.Register(s.manager, runner, func(client.Entity) stick { return s.stick }))
	return s
}

// loop gives a client a manager that runs in every frame.
func (s *scene) loop(c *client.Client) *predict.Manager {
	m := predict.NewManager(c, predict.Options{})
	s.OnFrame(func(now time.Time) {
		if err := m.Frame(now); err != nil {
			s.t.Errorf("a frame failed: %v", err)
		}
	})
	return m
}

func (s *scene) do(command client.Command) client.Reply {
	s.t.Helper()
	reply, err := s.Do(s.server, command)
	if err != nil {
		s.t.Fatalf("%+v: %v", command, err)
	}
	return reply
}

// enter gives ann an entity to look from, and lets the clocks settle.
func (s *scene) enter(typeName, onMap string) client.Entity {
	id := must(s.Do(s.ann, client.Spawn{Type: typeName, Map: onMap, At: client.Point{1, 1, 1}})).ID
	must(s.Do(s.ann, client.View{Follow: id}))
	e := s.await(s.ann, id)
	s.Run(3 * time.Second)
	return e
}

func (s *scene) spawn(typeName, onMap string, at client.Point) client.Entity {
	s.t.Helper()
	return s.await(s.ann, s.do(client.Spawn{Type: typeName, Map: onMap, At: at}).ID)
}

func (s *scene) await(c *client.Client, id client.ID) (e client.Entity) {
	s.t.Helper()
	if !s.Until(func() (ok bool) { e, ok = c.Entity(id); return ok }) {
		s.t.Fatalf("%s never came into view", id)
	}
	return e
}

// drive has the server move an entity once a tick, by a velocity along x that the test may change.
func (s *scene) drive(e client.Entity, velocity *float64) {
	at, frames := e.At(), 0
	s.OnFrame(func(time.Time) {
		if frames++; frames%3 == 0 && *velocity != 0 {
			at[0] += *velocity * tick.Seconds()
			s.server.Send(client.Set{ID: e.ID(), At: &at}, nil)
		}
	})
}

// film returns where an entity is drawn along x: now, and after each frame of a while.
func (s *scene) film(e client.Entity, d time.Duration) []float64 {
	xs := []float64{s.manager.At(e)[0]}
	for range d / frame {
		s.Run(frame)
		xs = append(xs, s.manager.At(e)[0])
	}
	return xs
}

// wantStrides checks how far the picture moves from each frame to the next.
func (s *scene) wantStrides(xs []float64, least, most float64) {
	s.t.Helper()
	for i := 1; i < len(xs); i++ {
		if moved := xs[i] - xs[i-1]; moved < least-1e-9 || moved > most+1e-9 {
			s.t.Fatalf("frame %d moved the picture by %.4f m, want %.4f to %.4f", i, moved, least, most)
		}
	}
}

// wantAgreement lets the player come to rest, and checks that it is drawn where the authority has it.
func (s *scene) wantAgreement(e client.Entity) client.Record {
	s.t.Helper()
	s.stick = stick{}
	s.Run(3 * time.Second)
	actual := s.do(client.Get{ID: e.ID()}).Entities[0]
	if drawn := s.manager.At(e); distance(drawn, actual.At()) > e.Precision() {
		s.t.Fatalf("it is drawn at %v, and is at %v", drawn, actual.At())
	}
	return actual
}

func distance(a, b client.Point) float64 {
	return math.Hypot(math.Hypot(a[0]-b[0], a[1]-b[1]), a[2]-b[2])
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
