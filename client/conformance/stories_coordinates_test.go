package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// shows checks the origin and the positions that the last step has left a game with.
func (n *narrator) shows(want string) {
	n.t.Helper()
	seen := n.look()
	got := fmt.Sprint("origin ", *seen.Origin)
	for _, id := range slices.Sorted(maps.Keys(seen.At)) {
		got += fmt.Sprintf("; %s %v", strings.TrimLeft(id, "0"), seen.At[id])
	}
	n.expect("shows", got, want)
	n.sees().Origin, n.sees().At = seen.Origin, seen.At
}

// loopCoast reconnects to a world whose coast loops after 1,000 m along x.
func (n *narrator) loopCoast() schema.Geometry {
	n.maps = []*clientpb.Map{{Name: "coast", ChunkSize: 10, Loop: &clientpb.Loop{X: 1000}}}
	n.reconnect("disconnected lost")
	n.welcome("resumed")
	return schema.Looping([3]float64{1000})
}

var coordinateStories = map[string]story{
	"loop_track": {"A track crosses a seam either way, and a view there is shown no jump.", crossByTrack},
	"loop_owner": {"An owner reads back the image that it wrote, and all else is shown nearest to that.", goRoundAsOwner},
	"origin":     {"The origin follows the view before any callback, and is added to what is written.", moveOrigin},
}

func crossByTrack(n *narrator) {
	geometry := n.loopCoast()
	barrel := n.fresh(1, "Barrel").header(wire.Header{Map: "coast/7"}).at(999.25, -3, 0)
	motion := wire.Motion{At: barrel.At, Periods: geometry.PeriodSteps(barrel.Type), Values: barrel.Type.Defaults(), Fields: barrel.Type.Channels[schema.Foreground]}
	barrel.Track = &wire.Track{}
	barrel.Track.Reset(&motion)
	n.frame("add 1", barrel)
	n.shows("origin [0 0 0]; 1 [999.25 -3 0]")
	n.command(`{"op":"view","map":"coast/7","at":[-2,0,0]}`)
	n.control("reply; image 1", ok(1))
	n.shows("origin [0 0 0]; 1 [-0.75 -3 0]")
	for _, x := range []float64{-0.5, -0.25, 0, 0.25, 0.5, 0.25, -0.25} {
		motion.At, _ = geometry.Quantise(barrel.Type, [3]float64{x, -3, 0})
		n.frame(fmt.Sprint("move 1 ", barrel.Type.Metres(motion.At)), func(w *wire.Writer) {
			w.BeginUpdates(1)
			w.Small(1)
			w.Update(barrel.Track, &motion, nil)
		})
		n.shows(fmt.Sprintf("origin [0 0 0]; 1 [%v -3 0]", x))
	}
	n.frame("move 1 [497 0 0]", n.known(1, "Barrel").at(497, 0, 0))
	n.shows("origin [0 0 0]; 1 [497 0 0]")
	n.frame("move 1 [499 0 0]; image 1", n.known(1, "Barrel").at(499, 0, 0))
	n.shows("origin [0 0 0]; 1 [-501 0 0]")
}

func goRoundAsOwner(n *narrator) {
	n.loopCoast()
	n.command(followOne)
	n.frame("add 1; add 2; reply", n.fresh(1, "Sailor").header(wire.Header{Owner: "ann", Grant: 1}).owned(1).at(995, 0, 0), n.fresh(2, "Barrel").at(5, 0, 0), ok(1))
	n.shows("origin [0 0 0]; 1 [995 0 0]; 2 [1005 0 0]")
	n.command(set(`"at":[999.999,0,0]`))
	n.shows("origin [0 0 0]; 1 [1000 0 0]; 2 [1005 0 0]")
	n.command(set(`"at":[1490,0,0]`))
	n.shows("origin [0 0 0]; 1 [1490 0 0]; 2 [1005 0 0]")
	n.do(action{Command: []byte(set(`"at":[1510,0,0]`))}, "image 2")
	n.shows("origin [0 0 0]; 1 [1510 0 0]; 2 [2005 0 0]")
	n.do(action{Command: []byte(set(`"at":[20000001,0,0]`))}, "image 2")
	n.shows("origin [0 0 0]; 1 [2.0000001e+07 0 0]; 2 [2.0000005e+07 0 0]")
	n.frame("move 2 [6 0 0]", n.known(2, "Barrel").at(6, 0, 0))
	n.shows("origin [0 0 0]; 1 [2.0000001e+07 0 0]; 2 [2.0000006e+07 0 0]")
	n.frame("move 1 [998 0 0] teleport", n.known(1, "Sailor").header(wire.Header{Owner: "ann", Grant: 2, Teleports: 1}).owned(5).at(998, 0, 0))
	n.shows("origin [0 0 0]; 1 [1.9999998e+07 0 0]; 2 [2.0000006e+07 0 0]")
	n.do(action{Command: []byte(set(`"at":[-0.001,0,0]`))}, "image 2")
}

func moveOrigin(n *narrator) {
	n.do(action{OriginRadius: 100}, "")
	n.command(followOne)
	owned := wire.Header{Owner: "ann", Grant: 1}
	n.frame("add 1; add 2; reply", n.fresh(1, "Sailor").header(owned).owned(1).at(9e6+0.25, -0.5, 0), n.fresh(2, "Barrel").at(9e6+8, 2, 0), ok(1))
	n.shows("origin [9e+06 0 0]; 1 [0.25 -0.5 0]; 2 [8 2 0]")
	n.command(set(`"at":[99.5,0,0]`))
	n.frame("")
	n.shows("origin [9e+06 0 0]; 1 [99.5 0 0]; 2 [8 2 0]")
	n.frame("move 1 [-7 0 0] teleport", n.known(1, "Sailor").header(wire.Header{Owner: "ann", Grant: 2, Teleports: 1}).owned(2).at(-7, 0, 0))
	n.shows("origin [-7 0 0]; 1 [0 0 0]; 2 [9.000015e+06 2 0]")
	n.command(set(`"at":[1,2,3]`))
}
