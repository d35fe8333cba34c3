package predict_test

import (
	"encoding/json"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
)

func watching(t testing.TB, onMap string, types ...string) (*scene, client.Entity) {
	s := newScene(t, 1, faraway)
	if err := s.manager.Interpolate(types...); err != nil {
		t.Fatal(err)
	}
	return s, s.enter("Runner", onMap)
}

// crowdOut fills the moor's foreground and midground.
func (s *scene) crowdOut() (near []client.Entity) {
	for range 2 {
		near = append(near, s.spawn("Hare", "moor", client.Point{1, 1, 1}))
	}
	return near
}

func TestOthersGlideEvenlyThroughJitterAndStopWhereTheyStopped(t *testing.T) {
	for _, typeName := range []string{"Hare", "Snail"} {
		s, _ := watching(t, "meadow", typeName)
		e, velocity := s.spawn(typeName, "meadow", client.Point{-8, 1, 1}), 3.0
		s.Run(2 * time.Second)
		s.drive(e, &velocity)
		s.wantStrides(s.film(e, 2*time.Second), 0, 0.3)
		s.wantStrides(s.film(e, 4*time.Second), 0.05*0.93, 0.05*1.07)
		velocity = 0
		s.wantStrides(s.film(e, time.Second), 0, 0.05*1.07)
		if s.manager.At(e) != e.At() {
			t.Errorf("the %s rests at %v, and is drawn at %v", typeName, e.At(), s.manager.At(e))
		}
	}
}

func TestAnotherEntitysTeleportSnaps(t *testing.T) {
	s, _ := watching(t, "meadow", "Hare")
	hare := s.spawn("Hare", "meadow", client.Point{2, 1, 1})
	s.server.Send(client.Teleport{ID: hare.ID(), At: client.Point{5, 1, 1}}, nil)
	for range 60 {
		if s.Run(frame); s.manager.At(hare) != hare.At() {
			t.Fatalf("it is at %v, and is drawn at %v", hare.At(), s.manager.At(hare))
		}
	}
	if hare.At()[0] != 5 {
		t.Error("it never jumped")
	}
}

func TestAnEntityIsDrawnStillWhenItGetsOrLosesAParent(t *testing.T) {
	s, _ := watching(t, "meadow", "Hare")
	child, parent := s.spawn("Hare", "meadow", client.Point{2, 1, 1}), s.spawn("Hare", "meadow", client.Point{-5, 3, 1})
	for _, to := range []client.ID{parent.ID(), 0} {
		s.server.Send(client.Attach{ID: child.ID(), Parent: to}, nil)
		for range 60 {
			if s.Run(frame); s.manager.At(child) != (client.Point{2, 1, 1}) {
				t.Fatalf("with the parent %s it is drawn at %v", child.Parent(), s.manager.At(child))
			}
		}
		if child.Parent() != to {
			t.Fatalf("its parent is %s, want %s", child.Parent(), to)
		}
	}
}

func TestTheBackgroundIsExtrapolatedAndAChangeOfLevelDoesNotJump(t *testing.T) {
	s, _ := watching(t, "moor", "Hare")
	near := s.crowdOut()
	hare, velocity := s.spawn("Hare", "moor", client.Point{10, 1, 1}), 3.0
	s.drive(hare, &velocity)
	s.Run(3 * time.Second)
	led := false
	for range 120 {
		s.wantStrides(s.film(hare, frame), 0.05*0.9, 0.05*1.1)
		led = led || s.manager.At(hare)[0] > hare.At()[0]+0.5
	}
	if hare.Level() != client.Background || !led {
		t.Fatalf("in the %s, it never got ahead of its newest state", hare.Level())
	}

	velocity = 0
	s.Run(2 * time.Second)
	if s.manager.At(hare) != hare.At() {
		t.Fatalf("it rests at %v, and is drawn at %v", hare.At(), s.manager.At(hare))
	}

	velocity = 3
	s.Run(2 * time.Second)
	for _, e := range near {
		s.server.Send(client.Destroy{ID: e.ID()}, nil)
	}
	s.wantStrides(s.film(hare, 4*time.Second), 0, 0.15)
	if hare.Level() == client.Background || s.manager.At(hare)[0] > hare.At()[0] {
		t.Errorf("in the %s at %v, it is drawn at %v", hare.Level(), hare.At(), s.manager.At(hare))
	}
}

func TestAModelMayChooseItsModes(t *testing.T) {
	s, _ := watching(t, "moor")
	s.crowdOut()
	for typeName, mode := range map[string]predict.Mode{"Snail": predict.Latest, "Hare": predict.Interpolated} {
		model := runner
		model.Type, model.Mode = typeName, func(bool, client.Level) predict.Mode { return mode }
		states := must(predict.Register(s.manager, model, nil))
		e, velocity := s.spawn(typeName, "moor", client.Point{10, 1, 1}), 3.0
		s.drive(e, &velocity)
		s.Run(4 * time.Second)
		for range 60 {
			s.Run(frame)
			state, _ := states.State(e)
			if behind := e.At()[0] - state.At[0]; e.Level() != client.Background || behind < 0 || (behind == 0) != (mode == predict.Latest) {
				t.Fatalf("a %s in the %s is drawn %v m behind", typeName, e.Level(), behind)
			}
		}
	}
}

func TestObservedFieldsAreBlendedToo(t *testing.T) {
	s, _ := watching(t, "meadow")
	model := runner
	model.Type = "Hare"
	model.Observe = func(b body, e client.Entity) body { b.Metres = e.Field("ears").Float(); return b }
	model.Blend = func(a, b body, t float64) body { b.Metres = a.Metres + (b.Metres-a.Metres)*t; return b }
	hares := must(predict.Register(s.manager, model, nil))
	hare := s.spawn("Hare", "meadow", client.Point{2, 1, 1})
	s.Run(time.Second)
	s.server.Send(client.Set{ID: hare.ID(), Fields: client.Fields{"ears": 90}}, nil)
	seen := map[float64]bool{}
	for range 60 {
		s.Run(frame)
		state, _ := hares.State(hare)
		seen[state.Metres] = true
	}
	if !seen[0] || !seen[90] || len(seen) < 4 {
		t.Errorf("the ears went through %v", seen)
	}

	s.do(client.Destroy{ID: hare.ID()})
	s.Run(time.Second)
	for e := range hares.All() {
		t.Errorf("%s outlives its entity", e.ID())
	}
}

func TestAHandlerSeesOthersWhereTheCallerDrewThem(t *testing.T) {
	s, me := watching(t, "meadow", "Hare")
	hare, velocity := s.spawn("Hare", "meadow", client.Point{-8, 1, 1}), 4.0
	s.drive(hare, &velocity)
	// The first look into a neighbouring group opens it.
	s.ann.Send(client.Call{ID: me.ID(), Method: "Aim"}, nil)
	s.Run(1500 * time.Millisecond)
	for range 8 {
		drawn := s.manager.At(hare)[0]
		var judged step
		reply := must(s.Do(s.ann, client.Call{ID: me.ID(), Method: "Aim", SeenAt: s.manager.SeenAt()}))
		if err := json.Unmarshal(reply.Result, &judged); err != nil || math.Abs(judged.X-drawn) > 0.02 {
			t.Errorf("drawn at %.3f and judged at %.3f (%v)", drawn, judged.X, err)
		}
	}
}

func TestAManagerThatMissesTooMuchCatchesUpFromTheReplica(t *testing.T) {
	s, _ := watching(t, "meadow")
	model, m := runner, predict.NewManager(s.ann, predict.Options{})
	model.Type = "Hare"
	hares := must(predict.Register(m, model, nil))
	gone, moved := s.spawn("Hare", "meadow", client.Point{2, 1, 1}), s.spawn("Hare", "meadow", client.Point{3, 1, 1})
	if err := m.Frame(s.Now()); err != nil {
		t.Fatal(err)
	}
	m.Flood(moved)
	s.do(client.Destroy{ID: gone.ID()})
	s.do(client.Set{ID: moved.ID(), At: &client.Point{4, 1, 1}})
	come := s.spawn("Hare", "meadow", client.Point{5, 1, 1})
	if err := m.Frame(s.Now()); err != nil {
		t.Fatal(err)
	}
	drawn := map[client.Entity]float64{}
	for e, state := range hares.All() {
		drawn[e] = state.At[0]
	}
	if want := map[client.Entity]float64{moved: 4, come: 5}; !maps.Equal(drawn, want) {
		t.Errorf("drew %v, want %v", drawn, want)
	}
}
