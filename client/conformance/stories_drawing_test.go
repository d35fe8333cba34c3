package conformance

import (
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// In these stories a tick lasts 50 ms, and messages take no time. So what is not predicted is drawn two ticks behind.

func (n *narrator) joinPond(a action, loop *clientpb.Loop) {
	n.use(pond)
	n.maps = []*clientpb.Map{{Name: "coast", ChunkSize: 10, Loop: loop}}
	n.reconnect("disconnected lost")
	n.welcome("resumed")
	n.do(a, "")
}

// tick lets a tick pass, and then sends its frame.
func (n *narrator) tick(want string, parts ...any) {
	n.t.Helper()
	n.do(action{Wait: 50}, "")
	n.frame(want, parts...)
}

func (n *narrator) slide(s state, xs ...float64) {
	n.t.Helper()
	for _, x := range xs {
		n.tick(fmt.Sprintf("move %d [%v 0 0]", s.ID, x), s.at(x, 0, 0))
	}
}

// draws checks where along x each drawable is, and which have come or gone since the last check.
func (n *narrator) draws(xs map[uint64]float64, tolerance float64, drawings string) {
	n.t.Helper()
	want := map[string][3]float64{}
	for id, x := range xs {
		want[idText(id)] = [3]float64{x}
	}
	if got := n.look().Drawn; !maps.EqualFunc(got, want, func(a, b [3]float64) bool { return math.Abs(a[0]-b[0]) <= tolerance }) {
		n.t.Fatalf("step %d draws %v, want %v", len(n.script.Steps)-1, got, want)
	}
	n.sees().Drawn = want
	n.last().Tolerance, n.last().Drawings = tolerance, n.takeDrawings()
	n.expect("has drawn", brief(n.last().Drawings), drawings)
}

func one(x float64) map[uint64]float64 { return map[uint64]float64{1: x} }

// authority is the cluster's side of the skater 1, whose pace is 20 m/s, or a metre in each tick.
type authority struct {
	*narrator
	body          body
	pace          float64
	sent, applied uint64
}

func (n *narrator) skater(x float64, applied uint64, loop *clientpb.Loop) *authority {
	n.joinPond(action{Predict: true}, loop)
	a := &authority{narrator: n, body: body{X: x}, pace: 20, sent: applied, applied: applied}
	a.do(action{Push: new(1.0)}, "")
	fresh := a.report(n.fresh(1, "Skater").header(wire.Header{Owner: "ann", Grant: 1})).with("pace", "20")
	a.awaitInputs(n.receiving(n.encode(fresh)), "add 1; "+a.changed()+"; change 1 pace 20", 1)
	return a
}

func (a *authority) changed() string { return fmt.Sprint("change 1 body ", plain(a.body)) }

func (a *authority) report(s state) state {
	s = s.owned(0).at(a.body.X, 0, 0)
	field := s.Type.ModelField()
	codecs, err := schema.NewCodecs[stick, body](field)
	if err != nil {
		a.t.Fatal(err)
	}
	encoded, _ := codecs.State.Encode(a.body)
	s.Fields = []wire.FieldValue{{Field: field, Value: field.FromReport(schema.Report{State: encoded, Applied: a.applied})}}
	return s
}

func (a *authority) awaitInputs(first action, events string, count int) {
	a.t.Helper()
	var inputs []string
	for range count {
		a.sent++
		inputs = append(inputs, fmt.Sprint("input ", a.sent))
	}
	a.await(step{action: first, Within: 50*count + 60}, events, strings.Join(inputs, "; "))
}

// push has the client send so many inputs.
func (a *authority) push(push float64, count int) {
	a.t.Helper()
	a.awaitInputs(action{Push: &push}, "", count)
}

// apply steps on the next inputs.
func (a *authority) apply(pushes ...float32) {
	for _, push := range pushes {
		a.body = skate(a.body, stick{push}, a.pace, 1.0/20)
		a.applied++
	}
}

func (a *authority) tell() {
	a.t.Helper()
	s := a.report(a.known(1, "Skater"))
	a.frame(fmt.Sprintf("move 1 %v; %s", s.Type.Metres(s.At), a.changed()), s)
}

func (a *authority) corrections(want int) {
	a.t.Helper()
	a.expect("has corrections", fmt.Sprint(*a.look().Corrections), fmt.Sprint(want))
	a.sees().Corrections = &want
}

var drawingStories = map[string]story{
	"interpolation": {"A moving entity is drawn a cushion behind, between its states, and comes to rest where it stops.", func(n *narrator) {
		n.joinPond(action{Interpolate: []string{"Puck"}}, nil)
		puck := n.known(1, "Puck")
		n.tick("add 1", n.fresh(1, "Puck"))
		n.draws(nil, 0, "")
		n.slide(puck, 1, 2, 3, 4, 5, 6, 7, 8)
		n.draws(one(6), 0.3, "draw 1")
		n.do(action{Wait: 30}, "")
		n.draws(one(6.6), 0.3, "")
		n.do(action{Wait: 20}, "")
		n.frame("")
		for range 6 {
			n.tick("")
		}
		n.draws(one(8), 0.001, "")
		n.slide(puck, 9)
		n.draws(one(8), 0.1, "")
		n.slide(puck, 10, 11, 12)
		n.draws(one(10), 0.3, "")
	}},

	"interpolation_teleport": {"A teleport is not drawn as a glide.", func(n *narrator) {
		n.joinPond(action{Interpolate: []string{"Puck"}}, nil)
		n.tick("add 1", n.fresh(1, "Puck"))
		n.slide(n.known(1, "Puck"), 1, 2, 3, 4, 5)
		n.tick("move 1 [500 0 0] teleport", n.known(1, "Puck").header(wire.Header{Teleports: 1}).at(500, 0, 0))
		n.do(action{Wait: 70}, "")
		n.draws(one(500), 0.001, "draw 1")
	}},

	"interpolation_removal": {"An entity that has left the replica is drawn until the drawn clock gets there.", func(n *narrator) {
		n.joinPond(action{Interpolate: []string{"Puck"}}, nil)
		n.tick("add 1; add 2", n.fresh(1, "Puck"), n.fresh(2, "Puck").at(-9, 0, 0))
		n.slide(n.known(1, "Puck"), 1, 2, 3, 4, 5)
		n.tick("move 1 [6 0 0]; remove 1 destroyed; remove 2 out_of_view",
			n.known(1, "Puck").at(6, 0, 0), wire.Removal{Slot: 1, Destroyed: true}, wire.Removal{Slot: 2})
		n.tick("")
		n.draws(map[uint64]float64{1: 5, 2: -9}, 0.3, "draw 1; draw 2")
		n.tick("")
		n.tick("")
		n.draws(nil, 0, "undraw 1 destroyed; undraw 2 out_of_view")
	}},

	"interpolation_loop": {"An entity that crosses a seam is drawn going the short way.", func(n *narrator) {
		n.joinPond(action{Command: []byte(`{"op":"view","map":"coast","at":[1000,0,0]}`)}, &clientpb.Loop{X: 1000})
		n.control("reply", ok(1))
		n.do(action{Interpolate: []string{"Puck"}}, "")
		n.tick("add 1", n.fresh(1, "Puck").at(994, 0, 0))
		n.slide(n.known(1, "Puck"), 995, 996, 997, 998, 999, 0, 1)
		n.do(action{Wait: 30}, "")
		n.draws(one(999.6), 0.3, "draw 1")
	}},

	"extrapolation": {"An entity in the background is carried on in a straight line between its rare states.", func(n *narrator) {
		n.joinPond(action{Interpolate: []string{"Puck"}}, nil)
		n.tick("add 1; add 2", n.fresh(1, "Puck").level(schema.Background), n.fresh(2, "Puck"))
		for i := 1.0; i <= 27; i++ {
			if x := i / 10; x == math.Floor(x) {
				n.tick(fmt.Sprintf("move 1 [%v 0 0]; move 2 [%v 0 0]", i, i), n.known(1, "Puck").level(schema.Background).at(i, 0, 0), n.known(2, "Puck").at(i, 0, 0))
			} else {
				n.slide(n.known(2, "Puck"), i)
			}
		}
		n.draws(map[uint64]float64{1: 25, 2: 25}, 0.3, "draw 1; draw 2")
	}},

	"prediction": {"An owner sends an input in each tick, is not corrected by an authority that agrees, and falls silent at rest.", func(n *narrator) {
		a := n.skater(3, 40, nil)
		n.sendsExactly(`{"id":"1","quiet":true,"input":{"field":"body","number":"41","data":"DQAAgD8="}}`)
		a.push(1, 3)
		n.draws(one(6.4), 0.7, "draw 1")
		a.push(0.1, 3)
		a.apply(1, 1, 1, 1, 0.1)
		a.tell()
		a.push(0, 3)
		a.apply(0.1, 0.1, 0)
		a.tell()
		n.idle(500)
		n.draws(one(7.3), 0.001, "")
		a.corrections(0)
		a.push(-1, 2)
	}},

	"prediction_corrected": {"After a push the owner steps through its remaining inputs again, and the difference is smoothed away.", func(n *narrator) {
		a := n.skater(3, 0, nil)
		a.push(1, 3)
		a.push(0, 4)
		a.apply(1, 1)
		a.body.X += 10
		a.tell()
		n.draws(one(7), 1.5, "draw 1")
		a.push(0, 4)
		n.draws(one(17), 0.001, "")
		a.corrections(1)
	}},

	"prediction_fields": {"Remaining inputs are stepped through with the entity's present fields.", func(n *narrator) {
		a := n.skater(3, 0, nil)
		a.push(1, 3)
		a.push(0, 2)
		a.apply(1)
		n.frame("move 1 [4 0 0]; "+a.changed()+"; change 1 pace 40", a.report(n.known(1, "Skater")).with("pace", "40"))
		a.push(0, 4)
		n.draws(one(10), 0.001, "draw 1")
	}},

	"prediction_teleport": {"A teleport moves the prediction at once, and is no correction.", func(n *narrator) {
		a := n.skater(3, 0, nil)
		a.push(1, 1)
		a.push(0, 3)
		a.apply(1)
		jumped := a.report(n.known(1, "Skater")).header(wire.Header{Owner: "ann", Grant: 2, Teleports: 1}).at(500, 0, 0)
		n.frame("move 1 [500 0 0] teleport; "+a.changed(), jumped)
		a.push(0, 1)
		n.draws(one(501), 0.001, "draw 1")
		a.corrections(0)
	}},

	"prediction_loop": {"A step that leaves the period is wrapped as the authority wraps it.", func(n *narrator) {
		a := n.skater(998.5, 0, &clientpb.Loop{X: 1000})
		a.push(1, 3)
		a.push(0, 2)
		a.apply(1, 1, 1)
		a.body.X -= 1000
		s := a.report(n.known(1, "Skater"))
		n.frame("move 1 [1.5 0 0]; "+a.changed()+"; image 1", s)
		a.push(0, 3)
		n.draws(one(2.5), 0.001, "draw 1")
		a.corrections(0)
	}},

	"prediction_overdue": {"With two seconds of inputs unacknowledged, an owner takes no step and repeats its last input.", func(n *narrator) {
		a := n.skater(3, 0, nil)
		a.push(1, 39)
		n.await(step{Within: 260}, "", "input 40; input 40; input 40; input 40")
		n.draws(one(43), 0.001, "draw 1")
		a.apply(1, 1)
		a.tell()
		a.push(1, 2)
	}},
}
