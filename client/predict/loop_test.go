package predict_test

import (
	"encoding/json"
	"math"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
)

const (
	period     = 1024
	loopingMap = "name: meadow\nmaps:\n  meadow: {chunk_size: 2, group_chunks: 4, buffer: 2, loop: {x: 1024}}\n" +
		"  moor: {chunk_size: 4, group_chunks: 4, loop: {x: 1024}, levels: {foreground: {count: 1}, midground: {count: 1}}}\n"
)

// newLoopingScene is newScene on maps that loop along x. The player's origin moves every few metres.
func newLoopingScene(t *testing.T) *scene {
	s, rules := &scene{t: t}, &game.Logic{}
	wrapped := runner
	wrapped.Step = func(b body, in stick, c predict.Context) body {
		if b.At[0] < 0 || b.At[0] >= period {
			t.Errorf("a step starts from %v, which is not in the map's coordinates", b.At)
		}
		return runner.Step(b, in, c)
	}
	steering := game.Predict(rules, wrapped)
	rules.Handle("Runner", "Shove", func(_ game.Context, e game.Entity, call game.Call) (any, error) {
		var by step
		err := call.Args(&by)
		b := steering.State(e)
		b.At[0] += by.X
		steering.Push(e, b)
		return by, err
	})
	rules.Remember("Hare")
	rules.Handle("Runner", "Aim", func(c game.Context, e game.Entity, call game.Call) (any, error) {
		for _, at := range c.WithinAsSeen(call, "Hare", e.At(), 12) {
			return step{at[0]}, nil
		}
		return nil, client.ErrNotFound
	})
	files := fstest.MapFS{
		"world.yaml":   {Data: []byte(loopingMap)},
		"meadow.proto": {Data: must(os.ReadFile("../../ambittest/testdata/meadow/meadow.proto"))},
	}
	s.World = must(ambittest.New(ambittest.Config{World: files, Logic: rules, Shards: 2, Seed: 1}))
	s.server = must(s.Connect("server", client.Server, ambittest.Link{}))
	s.ann = must(s.Connect("ann", client.Player, faraway))
	must(0, s.ann.KeepOriginWithin(2))
	s.manager = s.loop(s.ann)
	s.runners = must(predict.Register(s.manager, wrapped, func(client.Entity) stick { return s.stick }))
	return s
}

// filmOnGround is film for a game that allows for the origin's moves.
func (s *scene) filmOnGround(at func() client.Point, d time.Duration) (xs []float64) {
	for range d / frame {
		s.Run(frame)
		xs = append(xs, at()[0]+s.ann.Coordinates().Origin()[0])
	}
	return xs
}

func (s *scene) drawn(e client.Entity) func() client.Point {
	return func() client.Point { return s.manager.At(e) }
}

func (s *scene) wantCrossing(xs []float64) {
	s.t.Helper()
	if first, last := xs[0], xs[len(xs)-1]; first*last >= 0 {
		s.t.Fatalf("the picture went from %v to %v, and not over the seam at 0", first, last)
	}
}

func TestAPredictedPlayerRunsOverASeamAndBackWithNoCorrection(t *testing.T) {
	s := newLoopingScene(t)
	e := s.enter("Runner", "meadow")
	s.stick = stick{X: 1}
	s.Run(time.Second)
	for _, way := range []float64{-1, 1} {
		s.stick = stick{X: way}
		s.Run(300 * time.Millisecond)
		xs := s.filmOnGround(func() client.Point { b, _ := s.runners.State(e); return b.At }, 2*time.Second)
		s.wantCrossing(xs)
		s.wantStrides(xs, way*stride-stride/4, way*stride+stride/4)
	}
	if s.runners.Corrections() != 0 || s.ann.Coordinates().Origin()[0] == 0 {
		t.Errorf("%d corrections, and the origin is %v", s.runners.Corrections(), s.ann.Coordinates().Origin())
	}
}

func TestAPushOverASeamIsOneSmoothCorrection(t *testing.T) {
	s := newLoopingScene(t)
	e := s.enter("Runner", "meadow")
	s.server.Send(client.Call{ID: e.ID(), Method: "Shove", Args: step{-3}}, nil)
	xs := s.filmOnGround(s.drawn(e), 2*time.Second)
	s.wantStrides(xs, -3*float64(frame)/float64(smoothing)*1.1, 0)
	if last := xs[len(xs)-1]; last != -2 || s.runners.Corrections() != 1 {
		t.Errorf("it ends at %v after %d corrections", last, s.runners.Corrections())
	}
}

func TestOthersGlideOverASeamAtEveryLevel(t *testing.T) {
	s := newLoopingScene(t)
	must(0, s.manager.Interpolate("Hare"))
	s.enter("Runner", "moor")
	velocity, levels := 2.0, map[client.Level]bool{}
	var hares []client.Entity
	for y := range 2 {
		id := s.do(client.Spawn{Type: "Hare", Map: "moor", At: client.Point{-9, 1 + 14*float64(y), 1}}).ID
		hare, at, frames := s.await(s.ann, id), client.Point{-9, 1 + 14*float64(y), 1}, 0
		hares = append(hares, hare)
		s.OnFrame(func(time.Time) {
			if frames++; frames%3 == 0 {
				at[0] += velocity * tick.Seconds()
				s.server.Send(client.Set{ID: id, At: &at}, nil)
			}
		})
	}
	s.Run(3 * time.Second)
	films := make([][]float64, len(hares))
	for range 3 * time.Second / frame {
		s.Run(frame)
		for i, hare := range hares {
			films[i], levels[hare.Level()] = append(films[i], s.manager.At(hare)[0]), true
		}
	}
	for _, xs := range films {
		s.wantCrossing(xs)
		s.wantStrides(xs, velocity/60/2, velocity/60*1.5)
	}
	if !levels[client.Midground] || !levels[client.Background] {
		t.Errorf("the hares were at %v, so interpolation and extrapolation were not both used", levels)
	}
}

func TestAnOwnerCarriesItsCargoOverASeamAndOthersSeeAnEvenMotion(t *testing.T) {
	s := newLoopingScene(t)
	kite := runner
	kite.Type, kite.Field, kite.Independent = "Kite", "", true
	kites := must(predict.Register(s.manager, kite, func(client.Entity) stick { return s.stick }))
	e := s.enter("Kite", "meadow")
	hare := s.await(s.ann, s.do(client.Spawn{Type: "Hare", Map: "meadow", At: client.Point{-1, 1, 1}}).ID)
	s.do(client.Attach{ID: hare.ID(), Parent: e.ID()})
	bob := must(s.Connect("bob", client.Spectator, faraway))
	must(s.Do(bob, client.View{Map: "meadow"}))
	bobs := s.loop(bob)
	must(0, bobs.Interpolate("Kite"))
	seen := s.await(bob, e.ID())
	s.stick = stick{X: 1}
	s.Run(1500 * time.Millisecond)
	s.stick = stick{X: -1}
	s.Run(time.Second)

	var seenXs []float64
	xs := s.filmOnGround(func() client.Point {
		if gap := s.manager.At(e)[0] - s.manager.At(hare)[0]; math.Abs(gap-2) > 1e-6 {
			t.Fatalf("the cargo is drawn %v m behind", gap)
		}
		seenXs = append(seenXs, bobs.At(seen)[0])
		return s.manager.At(e)
	}, 2*time.Second)
	s.wantCrossing(xs)
	s.wantStrides(xs, -stride*1.1, -stride*0.9)
	s.wantCrossing(seenXs)
	s.wantStrides(seenXs, -stride*1.25, -stride*0.75)
	if kites.Corrections() != 0 {
		t.Errorf("%d corrections", kites.Corrections())
	}
}

func TestAShotOverASeamIsJudgedByWhereItsTargetWasDrawn(t *testing.T) {
	s := newLoopingScene(t)
	must(0, s.manager.Interpolate("Hare"))
	must(0, s.ann.KeepOriginWithin(0))
	must(0, s.ann.SetOrigin(client.Point{100, 0, 0}))
	id := must(s.Do(s.ann, client.Spawn{Type: "Runner", Map: "meadow", At: client.Point{-99, 1, 1}})).ID
	must(s.Do(s.ann, client.View{Follow: id}))
	e, hare := s.await(s.ann, id), s.spawn("Hare", "meadow", client.Point{-1, 1, 1})
	at := client.Point{-1, 1, 1}
	s.OnFrame(func(time.Time) {
		at[0] -= 2 * frame.Seconds()
		s.server.Send(client.Set{ID: hare.ID(), At: &at}, nil)
	})
	s.Run(3 * time.Second)
	drawn := s.manager.At(hare)[0] + 100
	call := s.manager.Aim(client.Call{ID: id, Method: "Aim", Args: step{}}, s.manager.At(e), client.Point{-1, 0, 0})
	var judged step
	must(0, json.Unmarshal(must(s.Do(s.ann, call)).Result, &judged))
	if drawn > -2 || math.Abs(judged.X-drawn) > 0.011 {
		t.Errorf("the hare was drawn at %v, and judged at %v", drawn, judged.X)
	}
}

func TestAPredictedSpawnKeepsItsCourseOverASeamAndAMoveOfTheOrigin(t *testing.T) {
	s := newLoopingScene(t)
	must(0, s.manager.Interpolate("Kite"))
	s.enter("Runner", "meadow")
	must(0, s.ann.KeepOriginWithin(0))
	must(0, s.ann.SetOrigin(client.Point{50, 0, 0}))
	at := client.Point{-52, 1, 1}
	spawn := predict.Spawn{Type: "Kite", Path: func(float64) client.Point { return at }}
	d := must(s.manager.Spawn(client.Spawn{Type: "Kite", Map: "meadow", At: at}, nil, spawn))[0]
	must(0, s.ann.SetOrigin(client.Point{-7, 0, 0}))
	xs := s.filmOnGround(d.At, time.Second)
	s.wantStrides(xs, 0, 0)
	if _, arrived := d.Entity(); !arrived || xs[0] != -2 {
		t.Errorf("it is drawn at %v; arrived: %v", xs[0], arrived)
	}
}
