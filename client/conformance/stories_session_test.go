package conformance

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

const dialFirst, dialSecond = "dial " + firstURL + "; hello", "dial " + secondURL + "; hello"

var oneURL, twoURLs = []string{firstURL}, []string{firstURL, secondURL}

// goodbye is a gateway's last message, after which it closes the connection.
func (n *narrator) goodbye(reason clientpb.Reason, more ...any) action {
	a := n.receiving(controlMessage(append(more, &clientpb.ServerMessage{Goodbye: &clientpb.Goodbye{Reason: reason}})...))
	a.Lose = a.Conn
	return a
}

// dismiss ends the client for good.
func (n *narrator) dismiss(reason clientpb.Reason, want string) {
	n.t.Helper()
	n.do(n.goodbye(reason), want)
	n.idle(4000)
}

// idle lets time pass in which the client must do nothing.
func (n *narrator) idle(ms int) {
	n.t.Helper()
	n.do(action{Wait: ms}, "")
	n.sends("")
}

// heartbeats lets seconds pass on a healthy connection.
func (n *narrator) heartbeats(seconds int) {
	n.t.Helper()
	for range seconds {
		a := n.receiving(controlMessage())
		a.Wait = 1000
		n.do(a, "")
		n.sends("")
	}
}

func (n *narrator) acknowledges(frames uint64) {
	n.t.Helper()
	n.expect("has acknowledged", fmt.Sprint(n.acked[n.conn]), fmt.Sprint(frames))
	n.last().Acked = frames
}

// tokenUntil returns a JWT that expires so many seconds after a case's start. No client checks a signature.
func tokenUntil(seconds int64) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, startOfTime.Unix()+seconds)) + ".c2ln"
}

func pieces(message []byte, count int) (parts []*clientpb.ServerMessage) {
	for data := range slices.Chunk(message, len(message)/count+1) {
		parts = append(parts, &clientpb.ServerMessage{Piece: &clientpb.Piece{Data: data}})
	}
	parts[len(parts)-1].Piece.Last = true
	return parts
}

func stalled(is bool) *clientpb.ServerMessage { return &clientpb.ServerMessage{Stalled: &is} }

var loginStories = map[string]story{
	"login": {"Nothing follows the Hello until the Welcome, which may come after heartbeats and in pieces.", func(n *narrator) {
		n.begin(start{URLs: oneURL, Token: "first"})
		n.sendsExactly(`{"protocol":1,"token":"first"}`)
		n.command(viewCoast)
		n.sends("")
		n.heartbeats(6)
		welcome := n.newWelcome()
		welcome.Owned, welcome.OwnedTypes = []uint64{7}, []string{"Sailor"}
		parts := pieces(controlMessage(welcome), 3)
		n.control("", parts[0])
		n.control("", parts[1])
		n.sends("")
		n.control("ready", parts[2])
		n.sends("view 1")
	}},

	"login_refused": {"A client that is refused tries no other URL.", func(n *narrator) {
		n.begin(start{URLs: twoURLs, Token: "first"})
		n.dismiss(clientpb.Reason_REASON_REFUSED, "disconnected refused for good")
	}},

	"login_fallback": {"A first login tries each URL once.", func(n *narrator) {
		n.begin(start{URLs: twoURLs, Token: "first"})
		n.reconnect("")
		n.sendsExactly(`{"protocol":1,"token":"first","attempt":1}`)
		n.do(action{Lose: new(1)}, "disconnected lost for good")
		n.idle(4000)
	}},

	"login_silent": {"A first login gives up a silent dial after 4 s, and goes on trying.", func(n *narrator) {
		n.begin(start{URLs: oneURL, Token: "first"})
		n.await(step{NotBefore: 4000, Within: 5200}, "", "close 0; "+dialFirst)
		n.welcome("ready")
	}},

	"login_stalled": {"A first login goes on trying while its gateway is stalled.", func(n *narrator) {
		n.begin(start{URLs: oneURL, Token: "first"})
		n.redials(step{action: n.goodbye(clientpb.Reason_REASON_LOST, stalled(true))}, "", "")
		n.welcome("ready")
	}},

	"renewal": {"A token is renewed when a third of its time is left, first by the Welcome and then by its own claim.", func(n *narrator) {
		n.begin(start{URLs: oneURL, Tokens: []string{"first", tokenUntil(16), "third"}})
		n.sendsExactly(`{"protocol":1,"token":"first"}`)
		welcome := n.newWelcome()
		welcome.Expires = startOfTime.Unix() + 6
		n.control("ready", welcome)
		n.heartbeats(3)
		n.await(step{NotBefore: 500, Within: 2000}, "", "renew 1")
		n.sendsExactly(`{"number":"1","renew":{"token":"` + tokenUntil(16) + `"}}`)
		n.control("", ok(1))
		n.heartbeats(7)
		n.await(step{Within: 2500}, "", "renew 2")
		n.sendsExactly(`{"number":"2","renew":{"token":"third"}}`)
	}},

	"token_expired": {"After an expiry a client dials again only with a token that differs.", func(n *narrator) {
		n.begin(start{URLs: oneURL, Tokens: []string{"first", "second"}})
		n.welcome("ready")
		n.redials(step{action: n.goodbye(clientpb.Reason_REASON_TOKEN_EXPIRED)}, "disconnected token_expired", "")
		n.sendsExactly(`{"protocol":1,"token":"second","login":"9","attempt":1}`)
		n.welcome("resumed")
		n.await(step{action: n.goodbye(clientpb.Reason_REASON_TOKEN_EXPIRED), Within: 3500},
			"disconnected token_expired; disconnected token_expired for good", "")
		n.idle(4000)
	}},

	"in_flight": {"Commands beyond max_in_flight wait in order, and one that cannot fit in a message is not sent.", func(n *narrator) {
		n.begin(start{URLs: oneURL, Token: "first"})
		welcome := n.newWelcome()
		welcome.MaxInFlight, welcome.MaxMessageBytes = 2, 256
		n.control("ready", welcome)
		for i, sent := range []string{"destroy 1", "destroy 2", "", ""} {
			n.command(fmt.Sprintf(`{"op":"destroy","id":%q,"req":%d}`, idText(uint64(i+1)), i+1))
			n.sends(sent)
		}
		n.control("reply", ok(2))
		n.sendsExactly(`{"number":"3","id":"3","destroy":{}}`)
		n.control("reply not_found; reply", failed(3, clientpb.Code_CODE_NOT_FOUND), ok(1))
		n.sends("destroy 4")
		n.do(action{Command: []byte(set(`"fields":{"mark":"` + strings.Repeat("x", 300) + `"}`))}, "reply too_large")
		n.sends("")
	}},
}

var sessionStories = map[string]story{
	"acknowledgement": {"Frames are acknowledged by their number, by their age, and in any message that is sent anyway.", func(n *narrator) {
		for range 8 {
			n.frame("")
			n.control("")
		}
		n.acknowledges(8)
		n.frame("")
		n.command(viewCoast)
		n.acknowledges(9)
		n.idle(1100)
		n.frame("")
		n.acknowledges(10)
	}},

	"pieces": {"A frame may come in pieces, and a client that is slowly receiving one says so.", func(n *narrator) {
		parts := pieces(n.encode(n.fresh(1, "Barrel").with("mark", `"in four parts"`)), 4)
		n.control("", parts[0])
		n.sends("")
		n.idle(1100)
		n.control("", parts[1])
		n.sends("receiving")
		n.control("", parts[2])
		n.sends("")
		n.control("add 1; change 1 mark in four parts", parts[3])
	}},

	"silence": {"A link is lost after 5 s of silence, and silent dials get 2, 2 and then 4 s.", func(n *narrator) {
		n.heartbeats(6)
		n.await(step{NotBefore: 4000, Within: 5500}, "disconnected lost", "close 0; "+dialSecond)
		n.await(step{NotBefore: 1900, Within: 4000}, "", "close 1; "+dialFirst)
		n.await(step{NotBefore: 1900, Within: 4500}, "", "close 2; "+dialSecond)
		n.await(step{NotBefore: 3900, Within: 8000}, "", "close 3; "+dialFirst)
		n.welcome("resumed")
	}},

	"goodbye": {"A client dials again after a shutdown, after being too slow, and for a reason that it does not know.", func(n *narrator) {
		n.frame("add 1; add 2", n.fresh(1, "Sailor").owned(0).header(wire.Header{Owner: "ann", Grant: 1}), n.fresh(2, "Barrel"))
		n.redials(step{action: n.goodbye(clientpb.Reason_REASON_SHUTDOWN)}, "disconnected shutdown", "")
		n.sendsExactly(`{"protocol":1,"token":"first","login":"9","attempt":1,"owned":["1"]}`)
		welcome := n.newWelcome()
		welcome.Destroyed = []uint64{1}
		n.control("remove 1 destroyed; remove 2 out_of_view; resumed", welcome)
		n.redials(step{action: n.goodbye(clientpb.Reason_REASON_TOO_SLOW)}, "disconnected too_slow", "")
		n.welcome("resumed")
		n.redials(step{action: n.goodbye(99)}, "disconnected lost", "")
		n.welcome("resumed")
	}},

	"goodbye_kicked": {"A kick ends the client, and a command in flight may or may not have been applied.", func(n *narrator) {
		n.command(`{"op":"destroy","id":"0000000000000001"}`)
		n.dismiss(clientpb.Reason_REASON_KICKED, "reply unknown; disconnected kicked for good")
	}},

	"goodbye_replaced": {"Another login ends the client.", func(n *narrator) {
		n.dismiss(clientpb.Reason_REASON_REPLACED, "disconnected replaced for good")
	}},

	"goodbye_expired": {"An expiry ends a client that cannot fetch tokens.", func(n *narrator) {
		n.dismiss(clientpb.Reason_REASON_TOKEN_EXPIRED, "disconnected token_expired for good")
	}},

	"under_way": {"A new connection carries the view, then what is safe to repeat, then what waited.", func(n *narrator) {
		n.command(viewCoast)
		n.frame("reply; synced", ok(1), synced(1))
		n.command(`{"op":"destroy","id":"0000000000000001","key":"once","req":"keyed"}`)
		n.command(`{"op":"destroy","id":"0000000000000002","req":"plain"}`)
		n.command(`{"op":"get","id":"0000000000000003","req":"harmless"}`)
		n.reconnect("reply unknown; disconnected lost")
		n.command(`{"op":"hide","id":"0000000000000004","req":"waiting"}`)
		n.sends("")
		n.welcome("")
		n.sends("view 1; destroy 2; get 3; hide 4")
		n.control("reply; reply not_found; reply", ok(2), failed(3, clientpb.Code_CODE_NOT_FOUND), ok(4))
		n.frame("resumed", ok(1), synced(1))
	}},

	"patience": {"After 10 s with no connection a command fails, as unknown if it may have been applied.", func(n *narrator) {
		n.command(`{"op":"destroy","id":"0000000000000001","key":"once"}`)
		n.reconnect("disconnected lost")
		n.heartbeats(2)
		n.command(`{"op":"hide","id":"0000000000000002"}`)
		n.heartbeats(6)
		n.await(step{action: n.receiving(controlMessage()), NotBefore: 1500, Within: 2700}, "reply unknown", "")
		n.await(step{action: n.receiving(controlMessage()), NotBefore: 1000, Within: 3000}, "reply unavailable", "")
		n.welcome("resumed")
		n.sends("")
	}},

	"resume_retry": {"A view that a new gateway cannot open yet is asked for again.", func(n *narrator) {
		n.command(viewCoast)
		n.frame("add 1; reply; synced", n.fresh(1, "Barrel"), ok(1), synced(1))
		n.reconnect("disconnected lost")
		n.welcome("")
		n.await(step{action: n.receiving(controlMessage(failed(1, clientpb.Code_CODE_UNAVAILABLE))), Within: 2000}, "", "view 2")
		n.frame("resumed", n.fresh(1, "Barrel"), ok(2), synced(2))
	}},

	"resume_pin": {"Pins are repeated once the view is synced, so that no level seems to dip.", func(n *narrator) {
		n.command(viewCoast)
		n.command(`{"op":"pin","id":"0000000000000001","level":"foreground"}`)
		n.frame("add 1; reply; reply; synced", n.fresh(1, "Barrel"), ok(1), ok(2), synced(1))
		n.reconnect("disconnected lost")
		n.welcome("")
		n.sends("view 1")
		n.frame("", n.fresh(1, "Barrel").level(2), ok(1), synced(1))
		n.sends("pin 2")
		n.await(step{action: n.receiving(n.encode(n.known(1, "Barrel"), ok(2))), Within: 1500}, "resumed", "")
	}},

	"stall_ends": {"A stalled client dials beside its connection, and stops when its own gateway is well again.", func(n *narrator) {
		n.await(step{action: n.receiving(controlMessage(stalled(true))), Within: 1600}, "stalled true", dialSecond)
		n.sendsExactly(`{"protocol":1,"token":"first","login":"9","attempt":1,"standby":true}`)
		n.await(step{action: n.goodbye(clientpb.Reason_REASON_LOST, stalled(true)), Within: 1600}, "", dialFirst)
		n.conn = 0
		n.control("stalled false", stalled(false))
		n.sends("close 2")
		n.heartbeats(3)
	}},

	"stall_moves": {"A stalled client resumes at a gateway that takes its standby connection.", func(n *narrator) {
		n.command(viewCoast)
		n.frame("add 1; reply; synced", n.fresh(1, "Barrel"), ok(1), synced(1))
		n.await(step{action: n.receiving(controlMessage(stalled(true))), Within: 1600}, "stalled true", dialSecond)
		n.welcome("disconnected lost")
		n.sends("close 0; view 1")
		n.frame("resumed; stalled false", n.fresh(1, "Barrel"), ok(1), synced(1))
	}},
}
