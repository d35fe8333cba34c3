package behaviour_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

func say(id client.ID, method string, text any) client.Call {
	return client.Call{ID: id, Method: method, Args: words{fmt.Sprint(text)}}
}

// greeter is a server that answers each Greet with the caller's words and name.
func (s *scene) greeter(name string, maps ...string) *peer {
	s.Helper()
	p := s.join(name, client.Server, maps...)
	p.Listen(client.Listener{Call: func(call client.Called) {
		if call.Ticket != 0 {
			p.post(client.Answer{Ticket: call.Ticket, Result: words{textOf(call) + " " + call.From}})
		}
	}})
	p.do(client.Serve{Methods: []string{"Greet"}})
	return p
}

// awaitServed waits until the peer's gateway has heard that somebody serves a call.
func (p *peer) awaitServed(call client.Call) {
	p.s.Helper()
	p.s.until("the call is served", func() bool {
		_, err := p.try(call)
		return err == nil
	})
}

func TestACallToTheServerGetsItsResultOrItsError(t *testing.T) {
	playAlone(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		trade := func(goods string) client.Call {
			return client.Call{ID: ann.id, Method: "Trade", Args: map[string]any{"goods": goods, "amount": 3}}
		}
		ann.refused(trade("rum"), client.ErrUnavailable, "Trade")
		var last client.Called
		s.server.Listen(client.Listener{Call: func(call client.Called) {
			var offer struct{ Goods string }
			answer := client.Answer{Ticket: call.Ticket, Result: map[string]int{"cost": 12}}
			if last = call; json.Unmarshal(call.Args, &offer) != nil || offer.Goods != "rum" {
				answer = client.Answer{Ticket: call.Ticket, Err: &client.Error{Code: client.ErrConflict, Message: "sold out"}}
			}
			s.server.post(answer)
		}})
		s.server.do(client.Serve{Methods: []string{"Sailor.Trade"}})
		ann.awaitServed(trade("rum"))
		s.equal("the result", string(ann.do(client.WithKey("deal", trade("rum"))).Result), `{"cost":"12"}`)
		s.equal("the call", []any{last.ID, last.From, last.Key, string(last.Args)}, []any{ann.id, ann.user, "deal", `{"goods":"rum","amount":3}`})
		s.equal("a repeat's result", string(ann.do(client.WithKey("deal", trade("rum"))).Result), `{"cost":"12"}`)
		ann.refused(trade("tar"), client.ErrConflict, "sold out")
		s.server.refused(client.Answer{Ticket: last.Ticket}, client.ErrNotFound, "")

		s.server.do(client.Serve{})
		ann.refused(trade("rum"), client.ErrUnavailable, "Trade")
	})
}

func TestACallThatIsNotAnsweredInTimeIsUnknown(t *testing.T) {
	playAlone(t, func(s *scene) {
		sailor := s.spawn("Sailor", here, nil)
		s.server.do(client.Serve{Methods: []string{"Greet"}})
		s.server.refused(say(sailor, "Greet", "anybody?"), client.ErrUnknown, "in time")
		s.server.awaitEvent(sailor, "call Greet anybody?")
	}, func(w *world.World) { w.Limits.CallTimeout = 300 * time.Millisecond })
}

func TestOfSeveralServersOneGetsEachCallInOrderOverHandOvers(t *testing.T) {
	playAlone(t, func(s *scene) {
		sailors := s.spawnMany(8, func(int) client.Spawn { return client.Spawn{Type: "Sailor", Map: s.market} })
		servers := []*peer{s.greeter("first"), s.greeter("second"), s.greeter("third")}
		servers[0].look(client.View{Map: s.market})
		for _, p := range servers {
			// Every gateway has heard of all three once it has passed a call to another.
			p.awaitServed(say(sailors[0], "Greet", 0))
		}
		for _, p := range servers {
			p.forget()
		}
		for i := 1; i <= 20; i++ {
			for _, id := range sailors {
				s.server.post(client.Set{ID: id, At: &point{float64(i%4) * 3, float64(i/4) * 2, 0}})
				s.server.postThen(say(id, "Greet", i), func(r client.Reply) {
					s.equal("the result", string(r.Result), fmt.Sprintf(`{"text":"%d server"}`, i))
				})
			}
		}
		s.server.flush()
		for _, id := range sailors {
			var calls []string
			for _, p := range servers {
				calls = append(calls, p.story(id, "call")...)
			}
			s.equal("calls", calls, numbered("call Greet ", 20))
		}
	})
}

func TestACallGoesToAServerWhoseTokenAllowsTheMap(t *testing.T) {
	s := timed(t)
	servers := map[string]*peer{s.coast: s.greeter("coastal", s.coast), s.caves: s.greeter("spelunker", s.caves)}
	s.pass(time.Second)
	for onMap, p := range servers {
		for range 8 {
			sailor := s.spawnOn(onMap, "Sailor", here, nil)
			s.server.do(say(sailor, "Greet", "hello"))
			p.heard(sailor, "call", "call Greet hello")
		}
	}
}

func TestEachCallReachesItsTargetAndNobodyElse(t *testing.T) {
	play(t, func(s *scene) {
		s.crowd()
		ann := s.sailor("ann", s.regatta, east(-5))
		s.spawnMany(5, func(int) client.Spawn { return client.Spawn{Type: "Barrel", Map: s.regatta, At: point{5, 25, 10}} })
		near, middle, far := s.spectator(s.regatta, east(-5)), s.spectator(s.regatta, here), s.spectator(s.regatta, point{5, 25, 10})
		s.equal("levels", near.levels(ann.id)+middle.levels(ann.id)+far.levels(ann.id), "fmb")
		ann.do(client.WithKey("once", say(ann.id, "Sing", "shanty")))
		ann.do(client.WithKey("once", say(ann.id, "Sing", "shanty")))
		s.server.post(say(ann.id, "Whisper", "psst"), client.Call{ID: ann.id, Method: "Flare"}, client.Destroy{ID: ann.id})
		for _, p := range []*peer{ann, near, middle, far} {
			p.awaitGone(ann.id)
		}
		ann.heard(ann.id, "call", "call Sing shanty", "call Whisper psst", "call Flare")
		near.heard(ann.id, "call", "call Sing shanty", "call Flare")
		middle.heard(ann.id, "call", "call Flare")
		far.heard(ann.id, "call")
	})
}

func TestACallReachesAnOwnerWhoLooksElsewhereInOrderOverHandOvers(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.join("ann", client.Player)
		id := ann.do(client.Spawn{Type: "Sailor", Map: s.coast}).ID
		for i := 1; i <= 30; i++ {
			s.server.post(say(id, "Whisper", i), client.Teleport{ID: id, At: east(float64(i%5) * 40)})
		}
		ann.awaitEvent(id, "call Whisper 30")
		ann.heard(id, "", numbered("call Whisper ", 30)...)
		s.server.do(client.Own{ID: id})
		s.server.refused(say(id, "Whisper", "hello?"), client.ErrUnavailable, "owner")
	})
}

func TestCallsMadeJustBeforeADestroyArriveBeforeTheRemoval(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]point{"in one group": here, "in a group that was empty": nextDoor} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				ann, v := s.sailor("ann", s.coast, here), s.spectator(s.coast, here)
				s.server.post(client.Teleport{ID: ann.id, At: at}, client.Set{ID: ann.id, Fields: fields{"stamina": 0}},
					say(ann.id, "Sing", "farewell"), say(ann.id, "Whisper", "sorry"), client.Destroy{ID: ann.id})
				v.awaitGone(ann.id)
				ann.awaitGone(ann.id)
				v.heard(ann.id, "change call remove", "change stamina=0", "call Sing farewell", "remove destroyed")
				ann.heard(ann.id, "change call remove", "change stamina=0", "call Sing farewell", "call Whisper sorry", "remove destroyed")
			})
		})
	}
}

func TestACallNeverOvertakesTheStateWrittenBeforeIt(t *testing.T) {
	t.Parallel()
	for name, place := range map[string]func(n int) point{
		"in one group":              func(int) point { return point{1, 1, 1} },
		"to and fro over a border":  func(n int) point { return point{1 + float64(n%2)*2, 1, 1} },
		"through groups never used": func(n int) point { return point{float64(n%5) * 2, float64(n/5%5) * 2, float64(n/25) * 2} },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				const rounds = 50
				ann, v := s.sailor("ann", s.market, place(0)), s.spectator(s.market, point{1, 1, 1})
				for _, p := range []*peer{ann, v} {
					p.Listen(client.Listener{Call: func(call client.Called) {
						var flag struct{ Emblem int }
						e, n := p.entity(call.ID), must(strconv.Atoi(textOf(call)))
						if err := e.Field("flag").Decode(&flag); err != nil || flag.Emblem < n || int(e.Field("stamina").Int()) < n {
							s.Errorf("%s %d found %s with %s", call.Method, n, p.user, must(e.MarshalJSON()))
						}
					}})
				}
				var both []string
				for n := 1; n <= rounds; n++ {
					s.server.post(client.Teleport{ID: ann.id, At: place(n)},
						client.Set{ID: ann.id, Fields: fields{"stamina": n, "flag": map[string]int{"emblem": n}}},
						say(ann.id, "Sing", n), say(ann.id, "Whisper", n))
					both = append(both, fmt.Sprint("call Sing ", n), fmt.Sprint("call Whisper ", n))
				}
				ann.awaitEvent(ann.id, both[len(both)-1])
				v.awaitEvent(ann.id, both[len(both)-2])
				ann.heard(ann.id, "call", both...)
				v.heard(ann.id, "call", numbered("call Sing ", rounds)...)
			})
		})
	}
}

func TestACallIsNotHeardAgainAfterAReconnectOrByALateJoiner(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		s.server.post(say(ann.id, "Sing", 1), say(ann.id, "Whisper", 1))
		ann.awaitEvent(ann.id, "call Whisper 1")
		ann.reconnect(func() {})
		late := s.spectator(s.coast, here)
		s.server.post(client.Teleport{ID: ann.id, At: nextDoor}, say(ann.id, "Sing", 2))
		ann.awaitEvent(ann.id, "call Sing 2")
		late.awaitEvent(ann.id, "call Sing 2")
		ann.heard(ann.id, "call", "call Sing 1", "call Whisper 1", "call Sing 2")
		late.heard(ann.id, "call", "call Sing 2")
	})
}

func TestACallersRateIsCapped(t *testing.T) {
	s := timed(t)
	s.greeter("greeter")
	ann, bob := s.sailor("ann", s.coast, here), s.sailor("bob", s.coast, here)
	codes := map[string]int{}
	s.eachTick(5*time.Second, func(int) {
		bob.Send(say(ann.id, "Greet", ""), func(_ client.Reply, err error) { codes[codeOf(err)]++ })
	})
	ann.do(say(ann.id, "Greet", "another caller"))
	s.between("calls that passed", float64(codes["ok"]), 10, 12)
	s.equal("calls that did not", codes["rate_limited"], 100-codes["ok"])
}

func TestOnlyAPlayerWhoSeesAnEntityMayCallItAsAViewer(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		ann.refused(client.Call{ID: s.spawn("Barrel", faraway, nil), Method: "Tap"}, client.ErrForbidden, "viewer")
		near := s.spawn("Barrel", here, nil)
		ann.awaitHeld(near)
		ann.refused(client.Call{ID: near, Method: "Tap"}, client.ErrUnavailable, "no server")
	})
}
