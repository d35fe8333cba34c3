package predict_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
)

func TestAShooterSeesItsArrowAtOnceAndTheRealOneTakesOverWithNoJump(t *testing.T) {
	for seed, link := range []ambittest.Link{{}, faraway, faraway, faraway} {
		for _, kind := range []string{"plain", "owned"} {
			a := newArchery(t, uint64(seed), "lawn", link)
			drawables := a.shoot(shot{30, 60, []string{kind}}, 0)
			if !slices.Contains(slices.Collect(a.ann.manager.Drawables()), drawables[0]) || drawables[0].At() != bow {
				t.Fatalf("in the frame of the click the arrow is not shown, or is at %v", drawables[0].At())
			}
			a.Run(3 * time.Second)
			f := a.only(a.ann)
			a.wantEnd(f, client.Point{60, 1, 1})
			wantSpeeds(t, f.drawn[:len(f.drawn)-3], 30, 0.65, 1.1)
			if apart := f.removedIn - a.ann.frames - (a.only(a.bob).removedIn - a.bob.frames); apart < -3 || apart > 3 {
				t.Errorf("the shooter saw the hit %d frames after the onlooker", apart)
			}
		}
	}
}

func TestAPredictedArrowIsShownOnceWhenTheFrameComesBeforeTheReply(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	// With the reply lost for good, only the frame can say which entity the prediction stood for.
	drawable := a.ann.manager.PredictWithoutReply(
		client.Call{ID: a.ann.archer.ID(), Method: "Fire", Args: shot{30, 60, []string{"plain"}}},
		predict.Spawn{Type: "Arrow", Path: func(seconds float64) client.Point { return client.Point{1 + 30*seconds, 1, 1} }})
	a.Run(3 * time.Second)
	if f := a.only(a.ann); f.Drawable != drawable || f.ending != predict.Destroyed {
		t.Errorf("the predicted arrow was not the one that hit: its ending is %q", f.ending)
	}
}

func TestEachArrowOfRapidVolleysTakesOverItsOwnPrediction(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	for i := range 20 {
		a.shoot(shot{20 + float64(i), 40, []string{"plain", "hidden", "plain"}}, 0, 2)
		a.Run(2 * frame)
	}
	a.Run(3 * time.Second)
	if len(a.ann.flights) != 40 {
		t.Fatalf("%d arrows were shown, want 40", len(a.ann.flights))
	}
	for i, f := range a.ann.flights {
		a.wantEnd(f, client.Point{40, 1 + 2*float64(i%2), 1})
		wantSpeeds(t, f.drawn[:len(f.drawn)-4], 20+float64(i/2), 0.65, 1.1)
	}
	for _, f := range a.bob.flights {
		if e, _ := f.Entity(); first(e.Prediction()) != 0 {
			t.Fatal("an onlooker was told the shooter's prediction")
		}
	}
}

func first[A, B any](a A, _ B) A { return a }

func TestAPredictedArrowThatHitsBeforeTheNewsComesEndsAtTheHit(t *testing.T) {
	for _, end := range []float64{3.5, 12} {
		a := newArchery(t, 1, "lawn", faraway)
		a.shoot(shot{120, end, []string{"plain"}}, 0)
		a.Run(time.Second)
		f := a.only(a.ann)
		wantSpeeds(t, f.drawn, 120, 0, 1.1)
		if f.ending != predict.Destroyed || distance(f.At(), client.Point{end, 1, 1}) > 0.01 {
			t.Errorf("the arrow hit at %v, and ended as %q at %v", end, f.ending, f.At())
		}
	}
}

func TestAPredictedArrowThatSticksComesToRestThere(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	drawables := a.shoot(shot{20, 6, []string{"sticky"}}, 0)
	a.Run(time.Second)
	if at := drawables[0].At(); at != (client.Point{6, 1, 1}) {
		t.Errorf("it is drawn at %v", at)
	}
}

func TestAPredictedArrowIsWithdrawnIfNoneComes(t *testing.T) {
	for name, c := range map[string]struct {
		arrows []string
		cut    bool
		within time.Duration
	}{
		"refused":      {arrows: []string{"refused"}, within: 300 * time.Millisecond},
		"not spawned":  {within: 600 * time.Millisecond},
		"hidden":       {arrows: []string{"hidden"}, within: 600 * time.Millisecond},
		"disconnected": {arrows: []string{"plain"}, cut: true, within: 2 * frame},
	} {
		a := newArchery(t, 1, "lawn", faraway)
		a.shoot(shot{20, 40, c.arrows}, 0)
		if c.cut {
			a.Cut(a.ann.Client, 5*time.Second)
		}
		a.Run(c.within)
		if f := a.only(a.ann); f.ending != predict.Withdrawn || len(slices.Collect(a.ann.manager.Drawables())) != 0 {
			t.Errorf("%s: after %v the arrow's ending is %q", name, c.within, f.ending)
		}
	}
}

func TestPredictedSpawnsAreBoundedInTimeAndInNumber(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	still := predict.Spawn{Type: "Arrow", Path: func(float64) client.Point { return bow }}
	a.ann.manager.PredictWithoutReply(client.Call{ID: a.ann.archer.ID(), Method: "Fire"}, slices.Repeat([]predict.Spawn{still}, 1030)...)
	a.Run(2900 * time.Millisecond)
	if shown := len(slices.Collect(a.ann.manager.Drawables())); shown != 1024 {
		t.Errorf("%d are shown, want 1024", shown)
	}
	a.Run(200 * time.Millisecond)
	if shown := len(slices.Collect(a.ann.manager.Drawables())); shown != 0 {
		t.Errorf("%d are still shown", shown)
	}
}

func TestAPlayersOwnSpawnCanBePredicted(t *testing.T) {
	a, at := newArchery(t, 1, "lawn", faraway), client.Point{4, 4, 1}
	var id client.ID
	drawables := must(a.ann.manager.Spawn(
		client.WithKey("post", client.Spawn{Type: "Post", Map: "lawn", At: at}), func(reply client.Reply, _ error) { id = reply.ID },
		predict.Spawn{Type: "Post", Path: func(float64) client.Point { return at }}))
	for range 90 {
		if shown := slices.Collect(a.ann.manager.Drawables()); !slices.Equal(shown, drawables) || drawables[0].At() != at {
			t.Fatalf("%d drawables are shown, and the post is at %v", len(shown), drawables[0].At())
		}
		a.Run(frame)
	}
	if e, real := drawables[0].Entity(); !real || e.ID() != id {
		t.Errorf("the drawable has not become the post %s", id)
	}
}

func TestASpawnThatCannotBePredictedSaysWhy(t *testing.T) {
	a, path := newArchery(t, 1, "lawn", faraway), func(float64) client.Point { return bow }
	for _, spawn := range []predict.Spawn{{Type: "Archer", Path: path}, {Type: "Arrow"}} {
		call := client.Call{ID: a.ann.archer.ID(), Method: "Fire", Args: shot{20, 40, []string{"plain"}}}
		if _, err := a.ann.manager.Spawn(call, nil, spawn); err == nil {
			t.Errorf("%+v was accepted", spawn)
		}
	}
	var refusal error
	must(a.ann.manager.Spawn(client.Ping{}, func(_ client.Reply, err error) { refusal = err }, predict.Spawn{Type: "Arrow", Path: path}))
	a.Run(time.Second)
	if !errors.Is(refusal, client.ErrInvalid) || a.only(a.ann).ending != predict.Withdrawn || len(a.bob.flights) != 0 {
		t.Errorf("a ping that spawns gave %v, and %d arrows flew", refusal, len(a.bob.flights))
	}
}
