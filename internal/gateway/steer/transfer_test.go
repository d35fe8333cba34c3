package steer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

func TestAMoveIsInvisible(t *testing.T) {
	for _, link := range []simcluster.Link{
		{},
		{Delay: 10 * time.Millisecond},
		{Delay: 40 * time.Millisecond, Datagrams: &simcluster.Path{}},
		{Delay: 100 * time.Millisecond},
	} {
		t.Run(fmt.Sprint("round trip ", 2*link.Delay), func(t *testing.T) {
			r := newRig(t, simcluster.Config{Shards: 2, Gateways: 3}, "")
			herd := r.server.spawn("Herd", 5, 5)
			r.server.do(&clientpb.Command{Op: &clientpb.Command_Presence{Presence: &clientpb.Presence{}}})
			ann := r.ride(simcluster.ClientConfig{User: "ann", Link: link}, 10, 10)
			r.Run(time.Second)
			clear(ann.counts)
			clear(r.server.counts)

			heard, sent := map[string][]int{}, 0
			var movedAt time.Time
			var longestGap time.Duration
			ann.onEvent = func(e replica.Event) {
				switch {
				case e.Kind == replica.Called:
					var note struct{ Number int }
					_ = json.Unmarshal([]byte(e.Call.GetArgs()), &note)
					heard[e.Call.GetMethod()] = append(heard[e.Call.GetMethod()], note.Number)
				case e.Kind == replica.Change && e.Field.Name == "heads":
					heard["heads"] = append(heard["heads"], int(e.Value.N))
				case e.Kind == replica.Move && e.Entity.ID == ann.id:
					t.Errorf("the rider was pulled to %v", e.Entity.At)
				case e.Kind == replica.Move:
					if !movedAt.IsZero() {
						longestGap = max(longestGap, r.Now().Sub(movedAt))
					}
					movedAt = r.Now()
				}
			}
			// This is a little more often than the tick, so that commands come at every point of it.
			stop := r.every(tick-3*time.Millisecond, func() {
				sent++
				r.server.move(herd, 5+float64(sent%100)/10, 5)
				heads := &clientpb.Write{Field: "heads", Value: &clientpb.Write_Number{Number: float64(sent)}}
				r.server.send(&clientpb.Command{Id: herd, Op: &clientpb.Command_Set{Set: &clientpb.Set{Fields: []*clientpb.Write{heads}}}})
				for _, method := range []string{"Whisper", "Shout"} {
					call := &clientpb.Call{Method: method, Args: fmt.Sprintf(`{"number": %d}`, sent)}
					r.server.send(&clientpb.Command{Id: ann.id, Op: &clientpb.Command_Call{Call: call}})
				}
				ann.move(ann.id, 10+float64(sent%20)/10, 10)
				ann.extendTrail(sent)
			})
			for range 8 {
				ann.steer()
			}
			stop()
			r.Run(2 * time.Second)

			ann.expectNone(replica.Disconnected, replica.Resumed, replica.Add, replica.Remove, replica.Synced, replica.Refused)
			r.server.expectNone(replica.Joined, replica.Left, replica.Gateway)
			stored := r.server.do(&clientpb.Command{Id: ann.id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}).GetEntities()[0]
			var trail []int
			field := ann.Replica.Entity(ann.id).Type.Fields[0]
			_ = json.Unmarshal(field.AppendJSON(nil, schema.Value{Data: string(stored.GetValues()[0].GetData())}), &trail)
			heard["the rider's own edits"] = trail
			for _, what := range []string{"Whisper", "Shout", "heads", "the rider's own edits"} {
				if !slices.Equal(heard[what], upTo(sent)) {
					t.Errorf("%s: got %v, want 1 to %d", what, heard[what], sent)
				}
			}
			if ann.counts[replica.Replied] != sent {
				t.Errorf("%d replies to %d commands", ann.counts[replica.Replied], sent)
			}
			t.Logf("the longest gap in %d moves was %v", ann.counts[replica.Gateway], longestGap)
			if limit := 2*tick + 4*link.Delay; longestGap > limit {
				t.Errorf("the longest gap in frames was %v, want at most %v", longestGap, limit)
			}
		})
	}
}

func TestNeitherAMoveNorAResumeMakesAGroupAppend(t *testing.T) {
	appends := map[string]int{}
	taps := simcluster.Taps{Stored: func(key string, _ nodepb.Append, _ uint64) { appends[key]++ }}
	r := newRig(t, simcluster.Config{Gateways: 2, Taps: taps}, "")
	r.server.spawn("Herd", 30, 10)
	watcher := r.connect(simcluster.ClientConfig{User: "eve", Role: clientpb.Role_ROLE_SPECTATOR})
	watcher.do(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "steppe", At: at(10, 10)}}})
	ann := r.ride(simcluster.ClientConfig{User: "ann"}, 10, 10)
	r.Run(5 * time.Second)
	clear(appends)
	ann.steer()
	watcher.Interrupt()
	r.await("a resume", func() bool { return watcher.counts[replica.Resumed] > 0 })
	if len(appends) > 0 {
		t.Errorf("these appended: %v", appends)
	}
}

func TestPinsAndWhatAViewHasLeftAreKept(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 2}, "")
	behind, far := r.server.spawn("Herd", -10, 10), r.server.spawn("Herd", 39, 39)
	for range 3 {
		r.server.spawn("Herd", 25, 11)
	}
	ann := r.ride(simcluster.ClientConfig{User: "ann"}, 10, 10)
	ann.do(&clientpb.Command{Id: far, Op: &clientpb.Command_Pin{Pin: &clientpb.Pin{Level: clientpb.Level_LEVEL_FOREGROUND}}})
	ann.move(ann.id, 25, 10)
	leftAt := r.Now()
	r.Run(time.Second)
	ann.steer()
	r.Run(time.Second)
	if ann.Replica.Entity(behind) == nil || ann.Replica.Entity(far).Level != schema.Foreground {
		t.Fatalf("after the move the client has %+v and %+v", ann.Replica.Entity(behind), ann.Replica.Entity(far))
	}
	r.await("the removal", func() bool { return ann.Replica.Entity(behind) == nil })
	if took := r.Now().Sub(leftAt); took < 5*time.Second || took > 5500*time.Millisecond {
		t.Errorf("what was left behind went after %v, want the removal delay of 5 s", took)
	}
}

func TestAMoveGoesByTheLastTokenAndDoesNotProlongIt(t *testing.T) {
	var r *rig
	expiries, checked := map[string]time.Duration{"first": 3 * time.Second, "second": 10 * time.Second}, map[string]bool{}
	verify := func(token string) (view.Identity, error) {
		if checked[token] {
			return view.Identity{}, errors.New("the token has been used")
		}
		checked[token] = true
		return view.Identity{User: "ann", Role: clientpb.Role_ROLE_PLAYER, Expires: r.Now().Add(expiries[token])}, nil
	}
	r = newRig(t, simcluster.Config{Gateways: 2, Verify: verify}, "")
	ann := r.ride(simcluster.ClientConfig{Token: "first", Link: simcluster.Link{Delay: 100 * time.Millisecond}}, 10, 10)
	ann.Steer()
	r.await("the second connection", ann.Replica.SecondLinked)
	ann.do(&clientpb.Command{Op: &clientpb.Command_Renew{Renew: &clientpb.Renew{Token: "second"}}})
	r.Run(6 * time.Second)
	ann.steer()
	ann.expectNone(replica.Disconnected)
	var reason clientpb.Reason
	ann.onEvent = func(e replica.Event) { reason = max(reason, e.Reason) }
	r.Run(5 * time.Second)
	if reason != clientpb.Reason_REASON_TOKEN_EXPIRED {
		t.Errorf("after its token's end the client was told %v", reason)
	}
}

func TestAKickReachesAClientAtAnyPointOfItsMove(t *testing.T) {
	for after := time.Duration(0); after < 700*time.Millisecond; after += 20 * time.Millisecond {
		r := newRig(t, simcluster.Config{Gateways: 2}, "")
		ann := r.ride(simcluster.ClientConfig{User: "ann", Link: simcluster.Link{Delay: 30 * time.Millisecond}}, 10, 10)
		ann.Steer()
		r.Run(after)
		r.server.do(&clientpb.Command{Op: &clientpb.Command_Kick{Kick: &clientpb.Kick{User: "ann"}}})
		r.Run(time.Second)
		if !ann.Replica.Ended() {
			t.Fatalf("a kick %v after the start of a move did not end the client", after)
		}
	}
}

func TestWhatAClientSendsJustBeforeItClosesCountsOnce(t *testing.T) {
	for after := time.Duration(0); after < 600*time.Millisecond; after += 9 * time.Millisecond {
		r := newRig(t, simcluster.Config{Gateways: 2}, "")
		r.Faults.Delay = 5 * time.Millisecond
		r.server.do(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "steppe", At: at(10, 10)}}})
		ann := r.ride(simcluster.ClientConfig{User: "ann", Link: simcluster.Link{Delay: 10 * time.Millisecond}}, 10, 10)
		r.await("the rider", func() bool { return r.server.Replica.Entity(ann.id) != nil })
		stop := r.every(tick/2, func() { ann.move(ann.id, 10, 10) })
		ann.Steer()
		r.Run(after)
		stop()
		rider := r.server.Replica.Entity(ann.id)
		ann.extendTrail(1)
		r.Run(time.Millisecond)
		ann.Close()
		r.await("on_disconnect", func() bool { return r.server.counts[replica.Remove] > 0 })
		if trail := string(rider.Type.Fields[0].AppendJSON(nil, rider.Values[0])); trail != "[1]" {
			t.Fatalf("closing %v after the start of a move left the trail %s", after, trail)
		}
	}
}

func TestAClientThatCannotReachItsGatewayCarriesOnAndIsSeldomSentThere(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 2}, "")
	dials := 0
	blocked := func(gateway int) bool {
		dials += gateway
		return gateway == 1
	}
	ann := r.ride(simcluster.ClientConfig{User: "ann", Blocked: blocked}, 10, 10)
	ann.Steer()
	r.Run(4 * time.Minute)
	ann.do(&clientpb.Command{Op: &clientpb.Command_Ping{Ping: &clientpb.Ping{}}})
	ann.expectNone(replica.Disconnected, replica.Gateway)
	if dials != 3 {
		t.Errorf("the client dialled %d times, want at once, after a minute, and after two more", dials)
	}
}

// recorder is a client that only says hello.
type recorder struct{ messages []*clientpb.ServerMessage }

func (c *recorder) Receive(_ time.Time, message []byte) {
	if m := (&clientpb.ServerMessage{}); message[0] == wire.ControlPrefix && m.UnmarshalVT(message[1:]) == nil && len(message) > 1 {
		c.messages = append(c.messages, m)
	}
}

func (*recorder) Lost(time.Time, error) {}

func (r *rig) greet(gateway int, hello *clientpb.Hello) (*recorder, *simcluster.Conn) {
	c := &recorder{}
	conn := r.Gateways()[gateway].Dial(c, simcluster.Link{})
	encoded, _ := (&clientpb.ClientMessage{Hello: hello}).MarshalVT()
	conn.Send(encoded)
	r.await("an answer to the hello", func() bool { return len(c.messages) > 0 })
	return c, conn
}

func TestAClientThatDoesNotKnowSteeringIsNotSteered(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 2}, "")
	old, conn := r.greet(0, &clientpb.Hello{User: "ann"})
	conn.Steer()
	r.Run(3 * time.Second)
	r.Gateways()[0].Drain()
	r.Run(time.Second)
	if len(old.messages) != 2 || old.messages[1].GetGoodbye().GetReason() != clientpb.Reason_REASON_SHUTDOWN {
		t.Errorf("the client got %v after its welcome, want only a goodbye", old.messages[1:])
	}
}

func TestATicketIsGoodOnceAndOnlyAtItsGateway(t *testing.T) {
	r := newRig(t, simcluster.Config{Gateways: 2}, "")
	first, conn := r.greet(0, &clientpb.Hello{User: "ann", Steerable: true})
	conn.Steer()
	r.await("a steer", func() bool { return len(first.messages) > 1 })
	ticket := first.messages[1].GetSteer().GetTicket()
	for i, try := range []struct {
		gateway int
		ticket  []byte
		user    string
	}{{0, ticket, ""}, {1, ticket[1:], ""}, {1, ticket, "ann"}, {1, ticket, ""}} {
		second, _ := r.greet(try.gateway, &clientpb.Hello{Ticket: try.ticket, User: "root", Role: clientpb.Role_ROLE_SERVER})
		if welcome := second.messages[0].GetWelcome(); welcome.GetUser() != try.user || welcome.GetRole() == clientpb.Role_ROLE_SERVER {
			t.Errorf("try %d was answered with %v", i, second.messages[0])
		}
	}
}
