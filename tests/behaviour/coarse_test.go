package behaviour_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

const kiteProto = `syntax = "proto3"; package kites; import "ambit/v1/options.proto";
message Kite {
  option (ambit.v1.entity) = {};
  float spin = 1 [(ambit.v1.field) = {level: LEVEL_BACKGROUND, fast_in_midground: true, precision: 1, far_precision: 30, wrap: 360}];
  double pull = 2 [(ambit.v1.field) = {level: LEVEL_BACKGROUND, precision: 0.1, far_precision: 10}];
}`

// withKites gives the midground a precision of 0.5 m and the background one of 2 m, and adds a type with far_precision.
func withKites(w *world.World) {
	coarse := must(testworld.With(func(files fstest.MapFS) {
		files["kite.proto"] = &fstest.MapFile{Data: []byte(kiteProto)}
		settings := files["world.yaml"]
		settings.Data = append(settings.Data, "levels: {midground: {precision: 0.5}, background: {precision: 2}}\n"...)
	}))
	coarse.Linger, coarse.Limits = w.Linger, w.Limits
	*w = *coarse
}

// kiteScene has a kite that a spectator holds at a level.
func kiteScene(t *testing.T, level client.Level) (s timedScene, kite client.ID, v *peer) {
	s = timed(t, withKites)
	s.crowd()
	kite, v = s.spawnOn(s.regatta, "Kite", spotAt[level], nil), s.spectator(s.regatta, here)
	v.awaitLevel(kite, level)
	return s, kite, v
}

// drift is a place near a spot, to the centimetre. The step shows in its y.
func drift(from point, step int) point {
	return point{from[0] + float64(step*7%23)/100, from[1] + float64(step)/100, from[2]}
}

func farthestAxis(a, b point) float64 {
	return max(math.Abs(a[0]-b[0]), math.Abs(a[1]-b[1]), math.Abs(a[2]-b[2]))
}

func TestAMoverIsWithinHalfItsLevelsPrecisionAndExactAtRest(t *testing.T) {
	for level, precision := range map[client.Level]float64{foreground: 0, midground: 0.5, background: 2} {
		t.Run(string(level), func(t *testing.T) {
			s, kite, v := kiteScene(t, level)
			// The kite goes back and forth between two places, so the viewer must be near one of them however late it is.
			from := spotAt[level]
			to, worst := point{from[0], from[1] + 0.13 + 0.6*precision, from[2]}, 0.0
			s.eachTick(6*time.Second, func(n int) {
				s.server.post(client.Set{ID: kite, At: &[]point{from, to, to}[n%3]})
				at := v.entity(kite).At()
				worst = max(worst, min(farthestAxis(at, from), farthestAxis(at, to)))
			})
			s.equal("the level", v.entity(kite).Level(), level)
			s.between("the worst error", worst, precision/20, precision/2+1e-9)

			s.move(kite, drift(from, 3))
			s.between("seconds until it is exact", v.await(kite, "exact", func(e client.Entity) bool { return e.At() == s.get(kite).At() }).Seconds(), 0, 2)
		})
	}
}

func TestEachValueBecomesExactOnceItIsStillWhileOthersChange(t *testing.T) {
	changes := map[string]func(id client.ID, n int) client.Set{
		"at":   func(id client.ID, n int) client.Set { return client.Set{ID: id, At: new(drift(spotAt[background], n))} },
		"spin": func(id client.ID, n int) client.Set { return client.Set{ID: id, Fields: fields{"spin": 360 - n%14}} },
		"pull": func(id client.ID, n int) client.Set {
			return client.Set{ID: id, Fields: fields{"pull": float64(n) / 10}}
		},
	}
	valueOf := func(e client.Entity, name string) string {
		if name == "at" {
			return fmt.Sprint(e.At())
		}
		return e.Field(name).String()
	}
	for still := range changes {
		t.Run(still, func(t *testing.T) {
			s, kite, v := kiteScene(t, background)
			start := valueOf(v.entity(kite), still)
			s.eachTick(2*time.Second, func(n int) {
				for _, change := range changes {
					s.server.post(change(kite, n))
				}
				s.equal("a value that has changed by less than half its precision", valueOf(v.entity(kite), still), start)
			})
			s.eachTick(2*time.Second, func(n int) {
				for name, change := range changes {
					if name != still {
						s.server.post(change(kite, 40+n))
					}
				}
			})
			got := valueOf(v.entity(kite), still)
			if want := valueOf(s.get(kite).Entity, still); got != want || got == start {
				s.Errorf("the viewer has %s, which began as %s and is now %s", got, start, want)
			}
		})
	}
}

func TestAFieldThatChangesByMoreThanHalfItsFarPrecisionIsSent(t *testing.T) {
	s, kite, v := kiteScene(t, background)
	s.eachTick(5*time.Second, func(n int) {
		s.server.post(client.Set{ID: kite, Fields: fields{"pull": float64(n) / 5, "spin": 2 * n}})
	})
	// The bounds allow for half a second and a few ticks of delay.
	s.between("pull", v.entity(kite).Field("pull").Float(), 20-3-5, 20)
	s.between("spin", v.entity(kite).Field("spin").Float(), 200-30-15, 200+15)
}

func TestPromotionResumingAndDestructionGiveExactValues(t *testing.T) {
	for name, then := range map[string]func(s timedScene, kite client.ID, v *peer){
		"promotion": func(_ timedScene, kite client.ID, v *peer) {
			v.do(client.Pin{ID: kite, Level: foreground})
			v.awaitLevel(kite, foreground)
		},
		"resuming": func(_ timedScene, _ client.ID, v *peer) { v.reconnect(func() {}) },
		"destruction": func(s timedScene, kite client.ID, v *peer) {
			s.server.do(client.Destroy{ID: kite})
			v.awaitGone(kite)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, kite, v := kiteScene(t, background)
			held, to := v.entity(kite), drift(spotAt[background], 31)
			s.server.do(client.Set{ID: kite, At: &to, Fields: fields{"spin": 7, "pull": 1.5}})
			s.pass(550 * time.Millisecond)
			s.equal("at first", []any{held.At(), held.Field("spin"), held.Field("pull")}, []any{spotAt[background], 0, 0})
			exact := s.get(kite).At()
			then(s, kite, v)
			s.equal("afterwards", []any{held.At(), held.Field("spin"), held.Field("pull")}, []any{exact, 7, 1.5})
		})
	}
}

func TestOwnersAndServersAreSentFarMoversExactly(t *testing.T) {
	s, kite, v := kiteScene(t, background)
	ann := s.sailor("ann", s.regatta, here)
	s.server.do(client.Own{ID: kite, Owner: ann.user})
	s.server.look(client.View{Map: s.regatta, At: here})
	ann.awaitLevel(kite, foreground)
	s.move(kite, drift(spotAt[background], 31))
	s.pass(200 * time.Millisecond)
	exact := s.get(kite).At()
	s.equal("the owner, the server and a stranger", []point{ann.entity(kite).At(), s.server.entity(kite).At(), v.entity(kite).At()},
		[]point{exact, exact, spotAt[background]})
	if reason := s.explain(v.user, kite.String()).Reason; !strings.Contains(reason, "the background's precision of 2 m") {
		s.Errorf("the explanation is %q", reason)
	}
}
