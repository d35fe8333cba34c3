package conformance

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

const thirdURL = "ws://third.test/ws"

var arrived = &clientpb.ServerMessage{Arrived: true}

func steerTo(url string) *clientpb.ServerMessage {
	return &clientpb.ServerMessage{Steer: &clientpb.Steer{Url: url, Ticket: []byte("ticket")}}
}

// startSteering leaves a client that views two entities with a second connection, whose Welcome it has kept.
func (n *narrator) startSteering() {
	n.t.Helper()
	n.command(viewCoast)
	n.frame("add 1; add 2; reply; synced", n.fresh(1, "Sailor").owned(1).header(wire.Header{Owner: "ann", Grant: 1}), n.fresh(2, "Barrel"), ok(1), synced(1))
	n.control("", steerTo(thirdURL))
	n.sends("dial " + thirdURL + "; hello")
	n.sendsExactly(`{"protocol":1,"ticket":"dGlja2V0","steerable":true}`)
	n.conn = 1
	n.welcome("")
	n.sends("copying")
}

var steeringStories = map[string]story{
	"steer": {"A steered client sends commands both ways, repeats none, and reports only real differences.", func(n *narrator) {
		n.startSteering()
		n.frame("", n.fresh(2, "Barrel").slot(1).with("stock", "3"), n.fresh(1, "Sailor").slot(2).owned(1).header(wire.Header{Owner: "ann", Grant: 1}))
		n.acknowledges(1)
		n.command(set(`"at":[5,0,0]`))
		n.sends("set 2; set 2")
		n.conn = 0
		n.frame("change 2 stock 3; reply", n.known(2, "Barrel").with("stock", "3"), ok(2))
		n.command(`{"op":"destroy","id":"0000000000000002"}`)
		n.do(n.goodbye(clientpb.Reason_REASON_STEERED), "")
		n.sends("")
		n.conn = 1
		n.control("reply forbidden", failed(3, clientpb.Code_CODE_FORBIDDEN))
		n.frame("change 2 stock 4; gateway "+thirdURL, n.known(2, "Barrel").slot(1).with("stock", "4"), arrived)
		n.holds(1, "at", "[5 0 0]")
		n.command(`{"op":"hide","id":"0000000000000002"}`)
		n.sends("hide 4")
	}},

	"steer_called_off": {"A Steer with no URL closes the second connection, and the game hears nothing.", func(n *narrator) {
		n.startSteering()
		n.conn = 0
		n.control("", steerTo(""))
		n.sends("close 1")
		n.command(`{"op":"hide","id":"0000000000000002"}`)
		n.sends("hide 2")
		n.await(step{action: n.goodbye(clientpb.Reason_REASON_STEERED), Within: 3500}, "reply unknown; disconnected lost", dialSecond)
	}},

	"steer_lost": {"If the first connection is lost while a client is steered, it closes the second and reconnects.", func(n *narrator) {
		n.startSteering()
		n.await(step{action: action{Lose: new(0)}, Within: 3500}, "disconnected lost", "close 1; "+dialSecond)
	}},
}
