package predict_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
)

// stroll has ann's game move her at 5 m/s, once in so many frames.
func (a *archery) stroll(every int) {
	frames := 0
	a.OnFrame(func(time.Time) {
		if frames++; frames%every == 0 {
			if err := a.ann.Move(a.ann.archer.ID(), client.Point{1 + 5*float64(frames)*frame.Seconds(), 1, 1}); err != nil {
				a.t.Error(err)
			}
		}
	})
}

// strollByModel does the same with an independent model, in a game loop that skips every seventh frame.
func (a *archery) strollByModel() {
	model, m, frames := runner, predict.NewManager(a.ann.Client, predict.Options{}), 0
	model.Type, model.Independent = "Archer", true
	var pushed stick
	must(predict.Register(m, model, func(client.Entity) stick { return pushed }))
	a.OnFrame(func(now time.Time) {
		if frames++; frames%7 != 0 {
			if err := m.Frame(now); err != nil {
				a.t.Error(err)
			}
		}
	})
	// A new manager's clock takes a few pings to settle.
	a.Run(3 * time.Second)
	pushed.X = 5 / speed
}

func TestAPlayerWhoMovesItselfSteadilyIsDrawnSteadilyThroughJitter(t *testing.T) {
	ways := map[string]func(*archery){
		"once a tick": func(a *archery) { a.stroll(2) }, "in every frame": func(a *archery) { a.stroll(1) }, "by a model": (*archery).strollByModel,
	}
	for name, start := range ways {
		for seed := range uint64(6) {
			jitter := time.Duration(1+seed%3) * 10 * time.Millisecond
			t.Run(fmt.Sprint(name, " with ", jitter), func(t *testing.T) {
				a := newArchery(t, seed, "lawn", ambittest.Link{RoundTrip: time.Duration(150+9*seed) * time.Millisecond, Jitter: jitter})
				if err := a.bob.manager.Interpolate("Archer"); err != nil {
					t.Fatal(err)
				}
				ann := a.await(a.bob, a.ann.archer.ID())
				start(a)
				// The gateway has to learn the link's jitter first.
				a.Run(2 * time.Second)
				var drawn []client.Point
				for range 600 {
					a.Run(frame)
					drawn = append(drawn, a.bob.manager.At(ann))
				}
				// Positions are rounded to a centimetre, which is 6% of a tick's move, and a clock may be 5% off.
				least, most := speeds(drawn)
				t.Logf("drawn at %.2f to %.2f m/s", least, most)
				wantSpeeds(t, drawn, 5, 0.85, 1.15)
			})
		}
	}
}

func speeds(drawn []client.Point) (least, most float64) {
	least = math.Inf(1)
	for i := 1; i < len(drawn); i++ {
		speed := (drawn[i][0] - drawn[i-1][0]) / frame.Seconds()
		least, most = min(least, speed), max(most, speed)
	}
	return least, most
}

func TestAMovesDateBuysNoSpeed(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	var refusal error
	a.ann.Listen(client.Listener{Refused: func(err error) { refusal = err }})
	// Each move claims to be a second after the last, which would make it 2 m/s. It is 60.
	for i := range 120 {
		at := a.ann.archer.At()
		at[0] += 2
		if err := a.ann.MoveAgo(-time.Duration(i)*time.Second, a.ann.archer.ID(), at); err != nil {
			t.Fatal(err)
		}
		a.Run(2 * frame)
	}
	got := must(a.Do(a.server, client.Get{ID: a.ann.archer.ID()})).Entities[0].At()[0] - bow[0]
	if allowed := 10 * (4.0 + 5); !errors.Is(refusal, client.ErrForbidden) && !errors.Is(refusal, client.ErrConflict) || got > allowed {
		t.Errorf("she got %v m of the %v that max_speed allows, and heard %v", got, allowed, refusal)
	}
}
