package predict_test

import (
	"math"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
)

func TestAStepIsToldTheMapOnBothSides(t *testing.T) {
	for onMap, walled := range map[string]bool{"yard": true, "foreground": false} {
		r := newRange(t, 1, faraway, onMap, nil)
		r.orders.X = 1
		r.Run(2 * time.Second)
		r.orders.X = 0
		if x := r.wantAgreement(r.me).At()[0]; (x == wallAtX) != walled || r.soldiers.Corrections() != 0 {
			t.Errorf("on the map %s it came to %v, with %d corrections", onMap, x, r.soldiers.Corrections())
		}
	}
}

func TestASeatedPlayerStaysPutOnBothSides(t *testing.T) {
	r := newRange(t, 1, faraway, "foreground", nil)
	r.orders.X = 1
	r.Run(time.Second)
	r.do(client.Set{ID: r.me.ID(), Fields: client.Fields{"seated": true}})
	seatedAt := r.actual().At()
	r.Run(faraway.RoundTrip + smoothing + 50*time.Millisecond)
	r.wantStrides(r.film(r.me, 2*time.Second), -0.001, 0.001)
	if drawn := r.manager.At(r.me); r.actual().At() != seatedAt || distance(drawn, seatedAt) > 0.01 || r.soldiers.Corrections() != 1 {
		t.Errorf("seated at %v, it is at %v and drawn at %v, after %d corrections", seatedAt, r.actual().At(), drawn, r.soldiers.Corrections())
	}
	r.do(client.Set{ID: r.me.ID(), Fields: client.Fields{"seated": false}})
	if r.Run(time.Second); r.actual().At()[0] < seatedAt[0]+speed/2 {
		t.Errorf("a second after standing up it is at %v", r.actual().At())
	}
}

func TestAFallingPlayerLandsWithNoInput(t *testing.T) {
	for name, drop := range map[string]func(*rifleRange){
		"its client goes in mid-jump": func(r *rifleRange) {
			r.orders.Jump = true
			r.Until(func() bool { return r.me.At()[2] > 0.5 })
			r.ann.Close()
		},
		"it is teleported at rest": func(r *rifleRange) { r.do(client.Teleport{ID: r.me.ID(), At: client.Point{1, 1, 20}}) },
		"it is teleported offline, and falls through groups that nobody watches": func(r *rifleRange) {
			r.ann.Close()
			r.Run(time.Minute)
			r.do(client.Teleport{ID: r.me.ID(), At: client.Point{500, 1, 20}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRange(t, 1, faraway, "alley", nil)
			drop(r)
			if r.actual().At()[2] < 0.5 {
				t.Fatal("it is not in the air")
			}
			if r.Run(2 * time.Second); r.actual().At()[2] != 0 || r.soldiers.Corrections() != 0 {
				t.Errorf("it is at %v, after %d corrections", r.actual().At(), r.soldiers.Corrections())
			}
		})
	}
}

func TestAPushOnARestingPlayerIsOneCorrection(t *testing.T) {
	r := newRange(t, 1, faraway, "foreground", nil)
	for pushes := 1; pushes <= 3; pushes++ {
		r.do(client.Set{ID: r.me.ID(), Fields: client.Fields{"motion": map[string]any{"at": r.me.At(), "climb": 8}}})
		if !r.Until(func() bool { return r.manager.At(r.me)[2] > 1 }) {
			t.Fatal("it never left the ground")
		}
		if r.wantAgreement(r.me); r.soldiers.Corrections() != pushes {
			t.Errorf("%d pushes made %d corrections", pushes, r.soldiers.Corrections())
		}
	}
}

func TestJitterAndLossCauseNoIdleStep(t *testing.T) {
	for seed := range uint64(4) {
		link := faraway
		link.Loss = 0.05
		r := newRange(t, seed, link, "alley", nil)
		// It hops for a while and rests for a while, so that inputs start and stop.
		for i := range 24 {
			r.orders = orders{X: float64(i % 2), Jump: i%2 == 1}
			r.Run(time.Duration(100+i*i%13*130) * time.Millisecond)
		}
		r.orders = orders{}
		if r.wantAgreement(r.me); r.soldiers.Corrections() != 0 {
			t.Errorf("seed %d: %d corrections", seed, r.soldiers.Corrections())
		}
	}
}

// forward is the encoding of orders whose X is 1.
var forward = []byte{1<<3 | 1, 0, 0, 0, 0, 0, 0, 0xf0, 0x3f}

// puppet returns a soldier of a second player, whose inputs the test sends by itself.
func (r *rifleRange) puppet(at client.Point) (_ *client.Client, _ client.ID, send func(data []byte)) {
	bob := must(r.Connect("bob", client.Player, ambittest.Link{}))
	id, number := r.do(client.Spawn{Type: "Soldier", Map: "alley", At: at, Owner: "bob"}).ID, uint64(0)
	return bob, id, func(data []byte) {
		number++
		if err := bob.Input(client.Input{ID: id, Field: "motion", Number: number, Data: data}); err != nil {
			r.t.Fatal(err)
		}
	}
}

func TestAClientGainsNoTime(t *testing.T) {
	for name, pause := range map[string]time.Duration{"by sending fast": 0, "by resting between bursts": 400 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			r := newRange(t, 1, faraway, "alley", nil)
			bob, id, send := r.puppet(client.Point{})
			start := r.Now()
			for r.Now().Sub(start) < 10*time.Second {
				for range 10 {
					send(forward)
					send(forward)
					bob.Send(client.Call{ID: id, Method: "Count"}, nil)
					r.Run(frame)
				}
				r.Run(pause)
			}
			x := r.do(client.Get{ID: id}).Entities[0].At()[0]
			if most := speed * (r.Now().Sub(start).Seconds() + 0.3); x > most || x < most/2 {
				t.Errorf("it has come %v m, and may have come %v", x, most)
			}
		})
	}
}

func TestAClientCannotHoverBySendingSeldom(t *testing.T) {
	r := newRange(t, 1, faraway, "alley", nil)
	const height = 90.0
	_, id, send := r.puppet(client.Point{0, 0, height})
	start := r.Now()
	for r.do(client.Get{ID: id}).Entities[0].At()[2] > 0 && r.Now().Sub(start) < time.Minute {
		send(nil)
		r.Run(250 * time.Millisecond)
	}
	if took, free := r.Now().Sub(start).Seconds(), math.Sqrt(2*height/gravity); took > free*1.1+0.8 {
		t.Errorf("a fall of %v s took %v", free, took)
	}
}

func TestAnInputThatIsNotItsMessageIsRefused(t *testing.T) {
	r := newRange(t, 1, faraway, "alley", nil)
	bob, id, send := r.puppet(client.Point{})
	var refusals []error
	bob.Listen(client.Listener{Refused: func(err error) { refusals = append(refusals, err) }})
	bad := [][]byte{[]byte(`{"X":1}`), forward[:5], {1<<3 | 1, 0, 0, 0, 0, 0, 0, 0xf8, 0x7f}, {1 << 3, 1}, make([]byte, 5000)}
	for _, data := range bad {
		send(data)
	}
	if r.Run(time.Second); len(refusals) != len(bad) || r.do(client.Get{ID: id}).Entities[0].At() != (client.Point{}) {
		t.Errorf("the refusals are %v", refusals)
	}
}
