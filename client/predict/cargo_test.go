package predict_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
)

func TestWhatAPredictedPlayerCarriesIsDrawnOnIt(t *testing.T) {
	// On the moor most of the cargo is at a lower level than its carrier. The manager does not move a Snail.
	for _, onMap := range []string{"meadow", "moor"} {
		s, me := watching(t, onMap, "Hare")
		carried, parent := map[client.Entity]client.Point{}, me
		for i, typeName := range []string{"Hare", "Snail", "Hare"} {
			offset := client.Point{0.5 * float64(i+1), 0, 1}
			e := s.spawn(typeName, onMap, client.Point{1 + offset[0], 1, 2})
			s.do(client.Attach{ID: e.ID(), Parent: parent.ID()})
			carried[e], parent = offset, e
		}
		s.Run(time.Second)
		s.stick = stick{X: 1}
		for range 180 {
			s.Run(frame)
			for e, offset := range carried {
				at := s.manager.At(me)
				if want := (client.Point{at[0] + offset[0], at[1], at[2] + offset[2]}); distance(s.manager.At(e), want) > 1e-6 {
					t.Fatalf("on the %s, a %s is drawn at %v, want %v", onMap, e.Type(), s.manager.At(e), want)
				}
			}
		}
		if s.manager.At(me)[0] < 15 {
			t.Fatalf("the player got only to %v", s.manager.At(me))
		}
	}
}

func TestPickingUpAndDroppingDoNotJump(t *testing.T) {
	s, me := watching(t, "meadow", "Hare")
	hare := s.spawn("Hare", "meadow", client.Point{4, 2, 1})
	s.stick = stick{X: 1}
	s.Run(time.Second)
	for _, parent := range []client.ID{me.ID(), 0} {
		s.server.Send(client.Attach{ID: hare.ID(), Parent: parent}, nil)
		s.wantStrides(s.film(hare, time.Second), -0.5, 0.5)
		if _, known := hare.Offset(); known != (parent != 0) {
			t.Fatalf("with the parent %s, whether its offset is known is %v", hare.Parent(), known)
		}
	}
	if s.manager.At(hare) != hare.At() {
		t.Errorf("it lies at %v, and is drawn at %v", hare.At(), s.manager.At(hare))
	}
}

func TestWhatAPlayerWithClientAuthorityCarriesMovesAndTurnsWithIt(t *testing.T) {
	a := newArchery(t, 1, "lawn", faraway)
	id := a.plant(client.Point{2, 1, 1})
	must(a.Do(a.server, client.Attach{ID: id, Parent: a.ann.archer.ID()}))
	post := a.await(a.ann, id)
	for _, cut := range []bool{false, true} {
		if cut {
			a.Cut(a.ann.Client, time.Second)
		}
		a.Run(4 * time.Second)
		for range 90 {
			at := a.ann.archer.At()
			at[0] += 0.08
			if err := a.ann.Move(a.ann.archer.ID(), at, client.Number{Field: "facing", Value: 90}); err != nil {
				t.Fatal(err)
			}
			if want := (client.Point{at[0], 2, 1}); distance(a.ann.manager.At(post), want) > 1e-6 {
				t.Fatalf("it is drawn at %v, want %v", a.ann.manager.At(post), want)
			}
			a.Run(frame)
		}
	}
	if _, known := a.await(a.bob, id).Offset(); known {
		t.Error("an onlooker was told the offset")
	}
}
