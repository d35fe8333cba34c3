package behaviour_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
)

const measured = 5 * time.Second

// fidget changes a Sailor's position and a field of each level in every tick.
func (s timedScene) fidget(id client.ID, around point, also func(n int)) {
	s.eachTick(measured, func(n int) {
		s.server.post(client.Set{ID: id, At: &point{around[0], around[1] + float64(n)/100, around[2]}, Fields: fields{
			"nickname": fmt.Sprint(n), "stamina": 100 + n, "flag": map[string]int{"emblem": n}, "yaw": float64(n) * 1.40625,
		}})
		also(n)
	})
}

func (s timedScene) rate(what string, count int, want float64) {
	s.Helper()
	s.between(what+", a second", float64(count)/measured.Seconds(), want*0.9, want*1.1)
}

func TestAFieldGoesAtItsOwnRateAndAFastOneAtTheEntitys(t *testing.T) {
	for level, want := range map[client.Level]struct{ entity, nickname, stamina float64 }{
		foreground: {20, 20, 10}, midground: {10, 0, 10}, background: {2, 0, 0},
	} {
		t.Run(string(level), func(t *testing.T) {
			s := timed(t)
			s.crowd()
			sailor := s.spawnOn(s.regatta, "Sailor", spotAt[level], nil)
			v := s.spectator(s.regatta, here)
			s.fidget(sailor, spotAt[level], func(int) {})
			s.rate("moves", len(v.events(sailor, "move")), want.entity)
			s.rate("yaws", len(v.values(sailor, "yaw")), want.entity)
			s.rate("nicknames", len(v.values(sailor, "nickname")), want.nickname)
			s.rate("staminas", len(v.values(sailor, "stamina")), want.stamina)
			s.rate("flags", len(v.values(sailor, "flag")), 2)
			v.awaitExact(sailor)
		})
	}
}

func TestMaxRateCapsAType(t *testing.T) {
	s := timed(t)
	ann := s.sailor("ann", s.coast, here)
	whale := s.server.do(client.Spawn{Type: "Whale", Map: s.coast, At: here, Owner: ann.user}).ID
	v := s.spectator(s.coast, here)
	s.eachTick(measured, func(n int) {
		s.server.post(client.Set{ID: whale, At: new(east(float64(n) / 100)), Fields: fields{"age": n}})
	})
	for _, p := range []*peer{v, ann} {
		s.rate(p.user+"'s moves", len(p.events(whale, "move")), 5)
		s.rate(p.user+"'s ages", len(p.values(whale, "age")), 5)
		p.awaitExact(whale)
	}
}

func TestTheRestOfAMapComesByASlowFeedUnlessItIsPinnedOrOwned(t *testing.T) {
	s := timed(t)
	ann := s.sailor("ann", s.regatta, here)
	ids := s.spawnMany(3, func(i int) client.Spawn {
		return client.Spawn{Type: "Barrel", Map: s.regatta, At: point{1010, float64(100 * i), 10}}
	})
	s.server.do(client.Own{ID: ids[2], Owner: ann.user})
	ann.awaitHeld(ids...)
	ann.do(client.Pin{ID: ids[1], Level: foreground})
	s.pass(time.Second)
	s.eachTick(measured, func(n int) {
		for i, id := range ids {
			s.server.post(client.Set{ID: id, At: &point{1010 + float64(n)/100, float64(100 * i), 10}})
		}
	})
	s.rate("distant moves", len(ann.events(ids[0], "move")), 2)
	s.rate("pinned moves", len(ann.events(ids[1], "move")), 20)
	s.rate("owned moves", len(ann.events(ids[2], "move")), 20)
}

func TestAGatewayThatMissesEveryOtherTickStarvesNoLevel(t *testing.T) {
	for phase := range 2 {
		t.Run(fmt.Sprint(phase), func(t *testing.T) {
			s := timed(t)
			s.crowd()
			sailor := s.spawnOn(s.regatta, "Sailor", spotAt[background], nil)
			v := s.spectator(s.regatta, here)
			// Each pause then covers the whole of one tick, and the next round comes on time.
			s.until("a round has just run", func() bool { return s.now().UnixMilli()%50 == 20 })
			gateway := s.sim.Gateways()[v.gateway]
			s.fidget(sailor, spotAt[background], func(n int) {
				if n%2 == phase {
					gateway.Heal()
					s.advance()
					gateway.Freeze()
				}
			})
			s.between("moves", float64(len(v.events(sailor, "move"))), 9, 12)
		})
	}
}

func TestOneSetIsSeenWholeWithinALevel(t *testing.T) {
	s := timed(t)
	s.crowd()
	sailor := s.spawnOn(s.regatta, "Sailor", here, fields{"stamina": 0})
	v := s.spectator(s.regatta, here)
	v.Listen(client.Listener{Change: func(e client.Entity, _ string, _ client.Value) {
		var flag struct{ Emblem int64 }
		if err := e.Field("flag").Decode(&flag); err != nil || flag.Emblem%3 != e.Field("crew").Int() ||
			int64(e.Field("following").Ref().ID) != e.Field("stamina").Int() || int64(len(e.Field("nickname").String())) != e.Field("splashes").Int() {
			s.Fatalf("a callback found half a set: %s", must(e.MarshalJSON()))
		}
	}})
	spots := []client.Level{foreground, background, midground, foreground, midground, background}
	s.eachTick(6*time.Second, func(n int) {
		s.server.post(client.Set{ID: sailor, At: new(spotAt[spots[(n-1)/20]]), Fields: fields{
			"nickname": fmt.Sprintf("%*d", n, 0), "splashes": n,
			"stamina": n, "following": client.Ref{ID: client.ID(n)},
			"flag": map[string]int{"emblem": n}, "crew": n % 3,
		}})
	})
	s.between("changes of level", float64(len(v.events(sailor, "level"))), 5, 5)
	v.awaitExact(sailor)
}

func TestAnIdleWorldCostsNoTicksAndNextToNoBytes(t *testing.T) {
	s := timed(t)
	s.server.do(client.Sleep{ID: s.spawn("Barrel", here, nil)})
	v := s.spectator(s.coast, here)
	ticks := func() (count uint64) {
		for _, shard := range s.sim.Shards() {
			for _, stats := range shard.Grains() {
				count += stats.Ticks
			}
		}
		return count
	}
	s.pass(time.Second)
	ticked, read := ticks(), len(v.received())
	s.pass(30 * time.Second)
	s.equal("ticks", ticks(), ticked)
	s.between("bytes", float64(len(v.received())-read), 1, 40)
	v.heard(0, "disconnected")
}
