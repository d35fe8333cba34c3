package predict_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
)

func (a *archery) wantEnd(f *flight, hit client.Point) {
	a.t.Helper()
	if f.ending != predict.Destroyed || len(f.drawn) == 0 {
		a.t.Fatalf("the arrow was drawn in %d frames, and its ending is %q", len(f.drawn), f.ending)
	}
	if last := f.drawn[len(f.drawn)-1]; distance(last, hit) > 0.01 || distance(f.At(), hit) > 0.01 {
		a.t.Fatalf("the arrow hit at %v, was last drawn at %v, and ended at %v", hit, last, f.At())
	}
}

func TestAnArrowFliesFromItsFirstFrameAndIsLastDrawnWhereItHit(t *testing.T) {
	for seed := range uint64(4) {
		for _, speed := range []float64{20, 120} {
			a := newArchery(t, seed, "lawn", faraway)
			a.shoot(shot{speed, 42.7, []string{"plain"}})
			a.Run(3 * time.Second)
			for _, p := range []*player{a.bob, a.ann} {
				f := a.only(p)
				a.wantEnd(f, client.Point{42.7, 1, 1})
				// The last tick's step ends at the hit, and so is short.
				wantSpeeds(t, f.drawn[:len(f.drawn)-3], speed, 0.9, 1.1)
			}
		}
	}
}

func TestAnArrowIsSeenToHitJustInsideAGroupThatWasEmpty(t *testing.T) {
	for _, end := range []float64{17.5, 19, 22, 26, 34} {
		a := newArchery(t, 1, "lawn", faraway)
		for shots := 1; shots <= 3; shots++ {
			a.shoot(shot{120, end, []string{"plain"}})
			a.Run(time.Duration(shots*shots) * 3 * time.Second)
			if len(a.bob.flights) != shots {
				t.Fatalf("%d arrows were shown for %d shots", len(a.bob.flights), shots)
			}
			a.wantEnd(a.bob.flights[shots-1], client.Point{end, 1, 1})
		}
	}
}

func TestAnArrowsOwnerSeesWhereItHitToo(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	a.shoot(shot{120, 42.7, []string{"owned"}})
	a.Run(time.Second)
	a.wantEnd(a.only(a.ann), client.Point{42.7, 1, 1})
}

func TestAnArrowEndsWhereItHitAtEveryLevelOfDetail(t *testing.T) {
	for posts, level := range []client.Level{client.Midground, client.Background} {
		for _, speed := range []float64{20, 120} {
			a := newArchery(t, 1, "fair", faraway)
			must(a.Do(a.ann.Client, client.Destroy{ID: a.ann.archer.ID()}))
			for range posts {
				a.plant(a.bob.archer.At())
			}
			a.Run(time.Second)
			a.server.Send(client.Spawn{Type: "Arrow", Map: "fair", At: bow, Fields: client.Fields{"speed": speed, "end": 42.7}}, nil)
			a.Run(3 * time.Second)
			f := a.only(a.bob)
			if e, _ := f.Entity(); e.Level() != level {
				t.Fatalf("the arrow was in the %s, want the %s", e.Level(), level)
			}
			a.wantEnd(f, client.Point{42.7, 1, 1})
			wantSpeeds(t, f.drawn[:len(f.drawn)-3], speed, 0.7, 1.3)
		}
	}
}

func TestAnArrowThatLivesForLessThanATickIsSeenToHit(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	a.shoot(shot{120, 3.5, []string{"plain"}})
	a.Run(time.Second)
	a.wantEnd(a.only(a.bob), client.Point{3.5, 1, 1})
}

func TestAConcealedArrowIsNeverSeenHoweverShortItsLife(t *testing.T) {
	for _, kind := range []string{"hidden", "in a hidden quiver"} {
		for _, end := range []float64{3.5, 12} {
			a := newArchery(t, 1, "lawn", faraway)
			for _, p := range []*player{a.ann, a.bob} {
				p.Listen(client.Listener{Add: func(e client.Entity) { t.Errorf("an arrow that is %s showed a %s at %v", kind, e.Type(), e.At()) }})
			}
			must(a.Do(a.ann.Client, client.Call{ID: a.ann.archer.ID(), Method: "Fire", Args: shot{120, end, []string{kind}}}))
			a.Run(time.Second)
		}
	}
}

func TestAHitShowsInTheFrameInWhichTheArrowLands(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	a.post = a.plant(client.Point{12, 1, 1})
	a.Run(time.Second)
	var heard []string
	note := func(what string) {
		heard = append(heard, fmt.Sprint(what, " with the arrow at ", a.only(a.bob).At()[0]))
	}
	stop := a.bob.manager.Listen(predict.Listener{
		Change: func(_ client.Entity, field string, value client.Value) { note(fmt.Sprint(field, "=", value.Int())) },
		Call:   func(call client.Called) { note(call.Method) },
		Remove: func(*predict.Drawable, predict.Ending) { note("removal") },
	})
	a.shoot(shot{20, 11.9, []string{"plain"}})
	a.Run(2 * time.Second)
	want := []string{"hits=1 with the arrow at 11.9", "Thud with the arrow at 11.9", "removal with the arrow at 11.9"}
	if !slices.Equal(heard, want) {
		t.Errorf("heard %q, want %q", heard, want)
	}
	stop()
	a.shoot(shot{20, 11.9, []string{"plain"}})
	a.Run(2 * time.Second)
	if len(heard) != len(want) {
		t.Errorf("a listener that was stopped heard %q", heard[len(want):])
	}
}

func TestAnEntityThatIsHiddenAndShownAgainIsNeverDrawnTwice(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	post, posts, returns := a.plant(client.Point{5, 1, 1}), 0, 0
	a.bob.manager.Listen(predict.Listener{
		Add:    func(*predict.Drawable) { posts++; returns++ },
		Remove: func(*predict.Drawable, predict.Ending) { posts-- },
	})
	a.OnFrame(func(time.Time) {
		if posts > 1 {
			t.Fatalf("%d posts are drawn", posts)
		}
	})
	for range 5 {
		a.Run(300 * time.Millisecond)
		a.server.Send(client.Hide{ID: post}, nil)
		a.Run(40 * time.Millisecond)
		a.server.Send(client.Show{ID: post}, nil)
	}
	a.Run(time.Second)
	if posts != 1 || returns != 6 {
		t.Errorf("%d posts are drawn after %d arrivals, want 1 after 6", posts, returns)
	}
}

func TestAManagerThatRunsNoFramesKeepsLittleAndThenReportsThePresent(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	post, m := a.await(a.bob, a.plant(client.Point{5, 1, 1})), predict.NewManager(a.bob.Client, predict.Options{})
	var hits []int64
	m.Listen(predict.Listener{Change: func(e client.Entity, _ string, value client.Value) {
		if e == post {
			hits = append(hits, value.Int())
		}
	}})
	if kept := m.FloodWithChanges(post); kept != 0 {
		t.Fatalf("%d events are kept past the bound", kept)
	}
	must(a.Do(a.server, client.Set{ID: post.ID(), Fields: client.Fields{"hits": 7}}))
	a.Run(time.Second)
	if err := m.Frame(a.Now()); err != nil || !slices.Equal(hits, []int64{7}) {
		t.Errorf("the first frame reported %v (%v), want the present value alone", hits, err)
	}
}
