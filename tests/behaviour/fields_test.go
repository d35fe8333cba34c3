package behaviour_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
)

// upset is something that befalls a Sailor on a crowded regatta, or its viewer, while a story goes on.
type upset func(s *scene, v *peer, id client.ID, meanwhile func())

var upsets = map[string]upset{
	"in calm": func(_ *scene, _ *peer, _ client.ID, meanwhile func()) { meanwhile() },
	"over hand-overs": func(s *scene, _ *peer, id client.ID, meanwhile func()) {
		s.server.post(client.Teleport{ID: id, At: point{10, 30, 10}})
		meanwhile()
		s.server.post(client.Teleport{ID: id, At: here})
	},
	"over changes of level": func(s *scene, v *peer, id client.ID, meanwhile func()) {
		s.bring(id, v, midground)
		s.server.post(client.Teleport{ID: id, At: here})
		meanwhile()
	},
	"over a return to view": func(s *scene, v *peer, _ client.ID, meanwhile func()) {
		back := v.view
		v.look(client.View{Map: s.caves, At: here})
		v.view = back
		v.post(back)
		meanwhile()
	},
	"over a reconnect": func(_ *scene, v *peer, _ client.ID, meanwhile func()) { v.reconnect(meanwhile) },
}

func playUpset(t *testing.T, story func(s *scene, v *peer, sailor client.ID, upset func(meanwhile func()))) {
	t.Parallel()
	for name, upset := range upsets {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				s.crowd()
				sailor := s.spawnOn(s.regatta, "Sailor", here, nil)
				v := s.spectator(s.regatta, here)
				story(s, v, sailor, func(meanwhile func()) { upset(s, v, sailor, meanwhile) })
				v.awaitLevel(sailor, foreground)
				v.awaitExact(sailor)
			})
		})
	}
}

func TestAListShowsOnlyValuesThatWereWrittenInTheirOrder(t *testing.T) {
	playUpset(t, func(s *scene, v *peer, sailor client.ID, upset func(func())) {
		var written []string
		write := func(paced bool) {
			for _, digits := range []string{"12345", "123", "1239", "81239", "998", ""} {
				// Long enough to travel as patches.
				tools := []string{}
				for _, digit := range digits {
					tools = append(tools, strings.Repeat(string(digit), 40))
				}
				written = append(written, string(must(json.Marshal(tools))))
				if s.server.post(client.Set{ID: sailor, Fields: fields{"kit.tools": tools}}); paced {
					v.awaitField(sailor, "kit.tools", written[len(written)-1])
				}
			}
		}
		write(true)
		s.set(sailor, fields{"kit.tools": []string{"old"}})
		written = append(written, `["old"]`)
		v.awaitField(sailor, "kit.tools", `["old"]`)
		upset(func() { write(false) })
		v.awaitField(sailor, "kit.tools", "[]")
		s.inOrder("the lists", v.values(sailor, "kit.tools"), written)
	})
}

func TestEditsEndExact(t *testing.T) {
	playUpset(t, func(s *scene, v *peer, sailor client.ID, upset func(func())) {
		edit := func(from int) {
			for i := from; i < from+12; i++ {
				s.server.post(client.Set{ID: sailor, Edits: []client.Edit{
					{Field: "kit.tools", Append: numbered(fmt.Sprint("the tools of round ", i, ", number "), 2)},
					{Field: "kit.tools", Remove: numbered(fmt.Sprint("the tools of round ", i-3, ", number "), 1)},
					{Field: "kit.rations", Put: map[string]int{fmt.Sprint("the rations of round ", i): i}},
					{Field: "kit.rations", Delete: []string{fmt.Sprint("the rations of round ", i-5)}},
					{Field: "stamina", Add: -1},
				}})
				s.advance()
			}
		}
		edit(0)
		upset(func() { edit(12) })
		edit(24)
		v.awaitField(sailor, "stamina", 50-36)
		var tools []string
		var rations map[string]int
		truth := s.get(sailor)
		s.equal("decoding", []error{truth.Field("kit.tools").Decode(&tools), truth.Field("kit.rations").Decode(&rations)}, []error{nil, nil})
		s.equal("tools and rations", []int{len(tools), len(rations)}, []int{39, 5})
	})
}

func TestASmallChangeToALongValueSendsOnlyTheChange(t *testing.T) {
	play(t, func(s *scene) {
		contents, rations := make([]byte, 20_000), map[string]int{}
		_, _ = rand.NewChaCha8([32]byte{}).Read(contents)
		for i, name := range numbered("ration ", 1000) {
			rations[name] = i
		}
		ann := s.sailor("ann", s.coast, here)
		barrel := s.spawn("Barrel", here, fields{"contents": contents})
		s.set(ann.id, fields{"kit.tools": numbered("tool ", 1000), "kit.rations": rations})
		v := s.spectator(s.coast, here)
		ann.catchUp()
		before := []int{len(v.received()), len(ann.received())}
		for _, change := range []client.Set{
			{ID: barrel, Edits: []client.Edit{{Field: "contents", Offset: 9000, Bytes: []byte("abc")}}},
			{ID: barrel, At: &nextDoor, Fields: fields{"contents": contents[1:]}},
			{ID: ann.id, Edits: []client.Edit{{Field: "kit.tools", Append: []string{"oar"}}}},
			{ID: ann.id, Edits: []client.Edit{{Field: "kit.tools", Remove: []string{"tool 1"}}}},
			{ID: ann.id, Edits: []client.Edit{{Field: "kit.rations", Put: map[string]int{"ration 500": -1}}}},
			{ID: ann.id, Edits: []client.Edit{{Field: "kit.rations", Delete: []string{"ration 7"}}}},
		} {
			s.server.do(change)
			v.awaitExact(change.ID)
			ann.awaitExact(change.ID)
		}
		s.between("a viewer's bytes", float64(len(v.received())-before[0]), 1, 400)
		s.between("the owner's bytes", float64(len(ann.received())-before[1]), 1, 400)
	})
}

func TestAnEntityThatLivesForOneTickArrivesWholeOrNotAtAll(t *testing.T) {
	play(t, func(s *scene) {
		v := s.spectator(s.market, here)
		v.Listen(client.Listener{Add: func(e client.Entity) { s.equal("a new "+e.Type(), e.Field("stock").Int()+e.Field("size").Int(), 10) }})
		for range 100 {
			for typeName, field := range map[string]string{"Barrel": "stock", "Ripple": "size"} {
				s.server.postThen(client.Spawn{Type: typeName, Map: s.market, At: here, Fields: fields{field: 10}}, func(r client.Reply) {
					s.server.post(client.Destroy{ID: r.ID})
				})
			}
			s.advance()
		}
		s.server.flush()
		v.catchUp()
		s.equal("what is left", len(v.ofType("Barrel"))+len(v.ofType("Ripple")), 0)
	})
}

func TestAnIDIsNeverUsedAgain(t *testing.T) {
	play(t, func(s *scene) {
		used := map[client.ID]bool{}
		for range 5 {
			for _, id := range s.spawnMany(20, func(i int) client.Spawn { return client.Spawn{Type: "Ripple", Map: s.coast, At: east(float64(5 * i))} }) {
				used[id] = true
				s.server.post(client.Destroy{ID: id})
			}
			s.server.flush()
		}
		s.equal("different ids", len(used), 100)
	})
}

func TestAReferenceIsKeptAndResolvesWhenItsTargetArrives(t *testing.T) {
	play(t, func(s *scene) {
		first, second, far := s.spawn("Sailor", here, nil), s.spawn("Sailor", nextDoor, nil), s.spawn("Barrel", faraway, nil)
		s.set(first, fields{"following": client.Ref{ID: second}})
		s.set(second, fields{"following": client.Ref{ID: first, Component: "kit"}})
		v := s.spectator(s.coast, here)
		target := func(id client.ID) client.ID {
			if e, found := v.entity(id).Resolve(v.entity(id).Field("following").Ref()); found {
				return e.ID()
			}
			return 0
		}
		s.equal("targets", []client.ID{target(first), target(second)}, []client.ID{second, first})
		s.equal("the component", v.entity(second).Field("following").Ref().Component, "kit")

		s.set(first, fields{"following": client.Ref{ID: far}})
		s.set(second, fields{"following": client.Ref{Name: "rum"}})
		v.awaitExact(first)
		v.awaitExact(second)
		s.equal("targets out of view", target(first)|target(second), client.ID(0))
		rum := s.server.do(client.Get{Map: s.coast, Name: "rum"}).Entities[0].ID()
		s.move(far, here)
		s.move(rum, here)
		v.awaitHeld(far, rum)
		s.equal("targets in view", []client.ID{target(first), target(second)}, []client.ID{far, rum})
	})
}

func TestAGroupOfMegabytesArrivesBeforeSyncedAndAnOversizedWriteFailsAlone(t *testing.T) {
	playHeavy(t, func(s *scene) {
		ids := s.spawnMany(100, func(i int) client.Spawn {
			return client.Spawn{Type: "Barrel", Map: s.market, Fields: fields{"contents": bytes.Repeat([]byte{byte(i)}, 32<<10)}}
		})
		v := s.spectator(s.market, point{})
		for i, id := range ids {
			s.equal("bytes of the right value", bytes.Count(v.entity(id).Field("contents").Bytes(), []byte{byte(i)}), 32<<10)
		}
		for _, size := range []int{300 << 10, 5 << 20} {
			s.server.refused(client.Set{ID: ids[0], Fields: fields{"contents": make([]byte, size)}}, client.ErrTooLarge, "")
		}
		s.set(ids[0], fields{"stock": 1})
		v.awaitField(ids[0], "stock", 1)
		v.heard(0, "disconnected")
		s.server.heard(0, "disconnected")
	})
}

func TestAStringOfAnyLengthArrivesByteForByte(t *testing.T) {
	play(t, func(s *scene) {
		barrel := s.spawn("Barrel", here, nil)
		v := s.spectator(s.coast, here)
		for i, size := range []int{31, 0, 32, 127, 128, 255, 256, 16_383, 16_384} {
			for j, mark := range []string{strings.Repeat("x", size), strings.Repeat("⛵🦀", size/7) + strings.Repeat("y", size%7)} {
				litres := float64(i) + 0.25*float64(j+1)
				s.set(barrel, fields{"mark": mark, "litres": litres})
				v.awaitField(barrel, "litres", litres)
				s.equal("the mark", v.entity(barrel).Field("mark"), mark)
			}
		}
	})
}

func TestAForegroundFieldMayBeOfAnyType(t *testing.T) {
	play(t, func(s *scene) {
		barrel := s.spawn("Barrel", here, nil)
		v := s.spectator(s.coast, here)
		values := fields{}
		for name, text := range map[string]string{
			"stock": "-2147483648", "litres": "1.7976931348623157e+308", "tilt": "0.1", "serial": `"18446744073709551615"`, "sealed": "true",
			"contents": `"` + base64.StdEncoding.EncodeToString([]byte{0, 255}) + `"`, "notches": "[-1,0,1]",
			"stamps": `[{"emblem":1,"border":{"width":2,"dashed":true}}]`,
		} {
			values[name] = json.RawMessage(text)
		}
		s.set(barrel, values)
		v.awaitField(barrel, "sealed", true)
		for _, p := range []*peer{v, s.spectator(s.coast, here)} {
			for name, want := range values {
				s.equal(name, string(must(p.entity(barrel).Field(name).MarshalJSON())), fmt.Sprintf("%s", want))
			}
		}
	})
}

func TestASetWithAConditionTakesEffectWholeOrNotAtAll(t *testing.T) {
	play(t, func(s *scene) {
		barrel := s.spawn("Barrel", here, fields{"stock": 1})
		take := client.Set{ID: barrel, If: fields{"stock": 1}, Edits: []client.Edit{{Field: "stock", Add: -1}}, At: &nextDoor}
		s.server.do(client.WithKey("once", take))
		s.server.do(client.WithKey("once", take))
		take.At = &faraway
		s.server.refused(take, client.ErrConflict, "stock")
		truth := s.get(barrel)
		s.equal("the barrel", fmt.Sprint(truth.Field("stock"), truth.At()), fmt.Sprint("0 ", nextDoor))
	})
}
