package predict_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/internal/test/testrace"
)

func TestAPlayerRespondsOnTheSameFrameWhereverInATickItFalls(t *testing.T) {
	s := newScene(t, 1, faraway)
	me := s.enter("Runner", "meadow")
	for frames := range 6 {
		s.Run(time.Second + time.Duration(frames)*frame)
		s.stick = stick{X: 1}
		s.wantStrides(s.film(me, 20*frame), stride/3, stride*1.1)
		// Letting go slows the picture at once, and never pulls it back.
		s.stick = stick{}
		s.wantStrides(s.film(me, frame), 0, stride*0.9)
		s.wantStrides(s.film(me, 20*frame), 0, stride)
	}
}

func TestAPlayerCrossesBordersWithNoCorrection(t *testing.T) {
	for seed := range uint64(testrace.Rounds(5)) {
		link := faraway
		link.Loss = float64(seed%2) * 0.02
		s := newScene(t, seed, link)
		me := s.enter("Runner", "meadow")
		s.stick = stick{X: -1, Y: 0.5}
		// The picture eases up to speed over the first ticks, by how far into one the key was pressed.
		s.Run(10 * tick)
		s.wantStrides(s.film(me, 15*time.Second), -stride*1.06, -stride*0.94)
		if actual := s.wantAgreement(me); actual.HandOvers < 10 || s.runners.Corrections() != 0 {
			t.Errorf("seed %d: %d corrections in %d hand-overs", seed, s.runners.Corrections(), actual.HandOvers)
		}
	}
}

func TestAPushIsSmoothedAwayWithinARoundTripAndTheSmoothingTime(t *testing.T) {
	// A handler's push waits for the next tick to be published. A system's is made in that tick.
	var fromTick, fromHandler time.Duration
	for seed := range uint64(testrace.Rounds(10)) {
		s := newScene(t, seed, faraway)
		me := s.enter("Runner", "meadow")
		s.stick = stick{Y: 1}
		for shove := 1; shove <= 10; shove++ {
			s.Run(time.Second + 7*time.Millisecond)
			sentAt := s.Now()
			s.server.Send(client.Call{ID: me.ID(), Method: "Shove", Args: step{3}}, nil)
			for x, want := s.manager.At(me)[0], float64(1+3*shove); math.Abs(x-want) > 1e-9; x = s.manager.At(me)[0] {
				s.Run(time.Millisecond)
				s.wantStrides([]float64{x, s.manager.At(me)[0]}, 0, 3*1.01*float64(frame)/float64(smoothing))
				if s.Now().Sub(sentAt) > time.Second {
					t.Fatalf("seed %d: the picture stays at %v, want %v", seed, x, want)
				}
			}
			fromHandler = max(fromHandler, s.Now().Sub(s.shovedAt))
			fromTick = max(fromTick, s.Now().Sub(s.shovedAt.Truncate(tick).Add(tick)))
		}
		if s.wantAgreement(me); s.runners.Corrections() != 10 {
			t.Errorf("seed %d: 10 pushes made %d corrections", seed, s.runners.Corrections())
		}
	}
	t.Logf("the slowest push took %v from its tick, and %v from its handler", fromTick, fromHandler)
	if fromTick > faraway.RoundTrip+smoothing {
		t.Errorf("want at most %v from the tick", faraway.RoundTrip+smoothing)
	}
}

func TestATeleportSnapsAndIsNoCorrection(t *testing.T) {
	s := newScene(t, 1, faraway)
	me := s.enter("Runner", "meadow")
	s.stick = stick{Y: 1}
	for _, to := range []client.Teleport{{At: client.Point{3, 1, 1}}, {Map: "burrow/1", At: client.Point{-500, 0, 0}}} {
		from := s.manager.At(me)[0]
		to.ID = me.ID()
		s.server.Send(to, nil)
		xs := s.film(me, time.Second)
		for _, x := range xs {
			if x != from && x != to.At[0] || xs[len(xs)-1] != to.At[0] {
				t.Fatalf("from %v to %v it was drawn at %v", from, to.At[0], xs)
			}
		}
	}
	if s.wantAgreement(me); s.runners.Corrections() != 0 {
		t.Errorf("%d corrections", s.runners.Corrections())
	}
}

func TestPredictionRecoversFromLostInputsAndANumberThatGoesBack(t *testing.T) {
	for name, mishap := range map[string]func(*scene){
		"a short outage": func(s *scene) { s.Cut(s.ann, 0) },
		"a long outage":  func(s *scene) { s.Cut(s.ann, 4*time.Second) },
		"a fail-over":    func(s *scene) { s.CrashShard(0); s.CrashShard(1) },
		"both":           func(s *scene) { s.CrashShard(0); s.CrashShard(1); s.Cut(s.ann, time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1, faraway)
			me := s.enter("Runner", "meadow")
			s.stick = stick{X: 1}
			s.Run(2700 * time.Millisecond)
			var last uint64
			wentBack := false
			s.ann.Listen(client.Listener{Change: func(_ client.Entity, _ string, value client.Value) {
				field, raw := client.UnwrapValue(value)
				applied := field.Report(raw).Applied
				last, wentBack = applied, wentBack || applied < last
			}})
			mishap(s)
			if s.Run(12 * time.Second); name == "a fail-over" && !wentBack {
				t.Error("the number never went back, so the test shows nothing")
			}
			corrections := s.runners.Corrections()
			s.wantStrides(s.film(me, 2*time.Second), stride*0.94, stride*1.06)
			if s.wantAgreement(me); s.runners.Corrections() != corrections {
				t.Errorf("corrections went on, from %d to %d", corrections, s.runners.Corrections())
			}
		})
	}
}

func TestAPredictionWaitsForAnAuthorityThatIsSilent(t *testing.T) {
	s := newScene(t, 1, faraway)
	me := s.enter("Runner", "meadow")
	s.OnFrame(func(time.Time) { s.CrashShard(0); s.CrashShard(1) })
	s.Run(tick)
	s.stick = stick{X: 1}
	s.Run(5 * time.Second)
	if ahead := s.manager.At(me)[0] - me.At()[0]; ahead < 1.5*speed || ahead > 2*speed+0.01 {
		t.Errorf("it has run %v m ahead, want two seconds' worth", ahead)
	}
}

func TestANewOwnerNumbersOnAndTheOldOneInterpolates(t *testing.T) {
	s := newScene(t, 1, faraway)
	me := s.enter("Runner", "meadow")
	s.stick = stick{X: 1}
	s.Run(time.Second)
	s.wantAgreement(me)
	lookout := s.do(client.Spawn{Type: "Hare", Map: "meadow", At: me.At(), Owner: "ann"}).ID
	must(s.Do(s.ann, client.View{Follow: lookout}))

	bob := must(s.Connect("bob", client.Player, faraway))
	bobs := must(predict.Register(s.loop(bob), runner, func(client.Entity) stick { return stick{X: -1} }))
	s.do(client.Own{ID: me.ID(), Owner: "bob"})
	bob.Send(client.View{Follow: me.ID()}, nil)
	xs := s.film(me, 2*time.Second)
	if s.wantStrides(xs, -3*stride, 0); xs[0]-xs[len(xs)-1] < speed || bobs.Corrections() != 0 {
		t.Errorf("bob ran from %v to %v with %d corrections", xs[0], xs[len(xs)-1], bobs.Corrections())
	}
}

func TestAPredictedPassengerIsDrawnOnTheDeck(t *testing.T) {
	s := newScene(t, 1, faraway)
	if err := s.manager.Interpolate("Cart"); err != nil {
		t.Fatal(err)
	}
	me, cart, velocity := s.enter("Runner", "meadow"), s.spawn("Cart", "meadow", client.Point{0, 1, 1}), 4.0
	s.do(client.Attach{ID: me.ID(), Parent: cart.ID()})
	s.Run(time.Second)
	s.drive(cart, &velocity)
	s.stick = stick{Y: 0.1}
	for range 300 {
		s.Run(frame)
		if along := s.manager.At(me)[0] - s.manager.At(cart)[0]; math.Abs(along-1) > 0.03 {
			t.Fatalf("the passenger is drawn %v m along the cart, want 1", along)
		}
	}
	if at := s.manager.At(me); at[0] < 15 || at[1] < 3.5 {
		t.Errorf("it has only come to %v", at)
	}
	velocity = 0
	s.wantAgreement(me)
}

func TestAnIndependentModelStepsEachFrameAndYieldsToTheServer(t *testing.T) {
	s := newScene(t, 1, faraway)
	kite := runner
	kite.Type, kite.Independent = "Kite", true
	kites := must(predict.Register(s.manager, kite, func(client.Entity) stick { return s.stick }))
	me := s.enter("Kite", "meadow")
	s.stick = stick{X: 1}
	s.wantStrides(s.film(me, 2*time.Second), stride*0.9999, stride*1.0001)
	if s.wantAgreement(me); kites.Corrections() != 0 {
		t.Errorf("%d corrections at an honest speed", kites.Corrections())
	}
	s.do(client.Teleport{ID: me.ID(), At: client.Point{-40, 0, 0}})
	if s.wantAgreement(me); s.manager.At(me)[0] != -40 {
		t.Errorf("after a teleport it is at %v", s.manager.At(me))
	}
	s.stick = stick{X: 10}
	s.Run(2 * time.Second)
	if s.wantAgreement(me); kites.Corrections() == 0 {
		t.Error("six times max_speed drew no correction")
	}
}

func TestAModelThatDoesNotFitIsToldWhy(t *testing.T) {
	for want, change := range map[string]func(*predict.Model[stick, body]){
		"needs a Type":       func(m *predict.Model[stick, body]) { m.Type = "" },
		"needs Step":         func(m *predict.Model[stick, body]) { m.Blend = nil },
		"needs Field":        func(m *predict.Model[stick, body]) { m.Field = "" },
		"registered already": func(m *predict.Model[stick, body]) { m.Type = "Hare" },
		"option input":       func(m *predict.Model[stick, body]) { m.Field = "notion" },
		"AUTHORITY_CLIENT":   func(m *predict.Model[stick, body]) { m.Independent = true },
		"server authority":   func(m *predict.Model[stick, body]) { m.Type = "Kite" },
		"cannot be sent":     func(*predict.Model[stick, body]) {},
	} {
		s := newScene(t, 1, ambittest.Link{})
		s.enter("Kite", "meadow")
		s.enter("Runner", "meadow")
		model, m := runner, predict.NewManager(s.ann, predict.Options{})
		change(&model)
		err := m.Interpolate("Hare")
		if err == nil {
			_, err = predict.Register(m, model, func(client.Entity) stick { return stick{X: math.NaN()} })
		}
		if err == nil {
			err = m.Frame(s.Now())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}

func TestAPlayerStillMovesAfterAServerClearsItsState(t *testing.T) {
	s := newScene(t, 1, faraway)
	me := s.enter("Runner", "meadow")
	s.stick = stick{X: 1}
	s.Run(10 * time.Second)
	s.wantAgreement(me)
	s.ann.Close()
	s.Run(2 * time.Second)
	s.do(client.Set{ID: me.ID(), Fields: map[string]any{"motion": nil}})

	again := must(s.Connect("ann", client.Player, faraway))
	must(predict.Register(s.loop(again), runner, func(client.Entity) stick { return stick{Y: 1} }))
	must(s.Do(again, client.View{Follow: me.ID()}))
	s.Run(2 * time.Second)
	if at := s.do(client.Get{ID: me.ID()}).Entities[0].At(); at[1] < 1+speed {
		t.Errorf("after two seconds of input it is at %v", at)
	}
}
