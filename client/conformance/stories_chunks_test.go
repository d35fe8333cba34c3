package conformance

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

// track starts the tracker on a coast whose chunks have a side of 10 m.
func (n *narrator) track(loop *clientpb.Loop) {
	n.maps = []*clientpb.Map{{Name: "coast", ChunkSize: 10, Loop: loop}, {Name: "caves", ChunkSize: 4}}
	n.reconnect("disconnected lost")
	n.welcome("resumed")
	n.do(action{Track: true}, "")
}

func (n *narrator) load(x, y int, want string) {
	n.t.Helper()
	n.do(action{Load: &chunk{Map: "coast", X: x, Y: y}}, want)
}

func (n *narrator) unload(x, y int, want string) {
	n.t.Helper()
	n.do(action{Unload: &chunk{Map: "coast", X: x, Y: y}}, want)
}

var chunkStories = map[string]story{
	"chunks": {"An entity is shown while its chunk is loaded and it is not concealed.", func(n *narrator) {
		n.track(nil)
		barrel := n.known(1, "Barrel")
		n.frame("add 1", n.fresh(1, "Barrel").at(-0.01, 0, 0))
		n.load(0, 0, "")
		n.load(-1, 0, "show 1")
		n.load(-1, 0, "")
		n.frame("move 1 [0 0 0]; cross 1 coast 0 0 0", barrel.at(0, 0, 0))
		n.frame("move 1 [0 10 0]; cross 1 coast 0 1 0; hide 1", barrel.at(0, 10, 0))
		n.do(action{Conceal: idText(1)}, "")
		n.load(0, 1, "")
		n.do(action{Reveal: idText(1)}, "show 1")
		n.unload(0, 1, "hide 1")
		n.frame("move 1 [5 0 0] caves teleport; cross 1 caves 1 0 0", barrel.header(wire.Header{Map: "caves", Teleports: 1}).at(5, 0, 0))
		n.frame("add 2; show 2", n.fresh(2, "Sailor").owned(0).header(wire.Header{Owner: "ann", Grant: 1}))
		n.do(action{Command: []byte(`{"op":"set","id":"0000000000000002","at":[-1,0,0]}`)}, "cross 2 coast -1 0 0")
		n.frame("remove 2 destroyed; hide 2", wire.Removal{Slot: 2, Destroyed: true})
	}},

	"chunks_extent": {"A box is shown while it overlaps a loaded chunk, as its heading turns it. Touching one is not enough.", func(n *narrator) {
		n.track(nil)
		n.frame("add 1", n.fresh(1, "Ferry"))
		n.load(6, 0, "")
		n.load(0, 1, "")
		n.load(5, 0, "show 1")
		n.unload(0, 1, "")
		n.frame("change 1 bearing 90; hide 1", n.known(1, "Ferry").with("bearing", "90"))
		n.load(0, -6, "show 1")
	}},

	"chunks_loop": {"On a looping map any image of a chunk will do, and a box reaches across the seam.", func(n *narrator) {
		n.track(&clientpb.Loop{X: 1000})
		n.frame("add 1; add 2", n.fresh(1, "Barrel").at(995, 0, 0), n.fresh(2, "Ferry").at(5, 0, 0))
		n.load(-1, 0, "show 1; show 2")
		n.unload(199, 0, "hide 1; hide 2")
	}},
}
