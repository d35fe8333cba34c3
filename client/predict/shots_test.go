package predict_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// deerBody is far smaller than a deer, so that only a shot that is judged exactly can hit it.
var deerBody = game.Body{Radius: 0.1}

func hitsDeer(c game.Context, call game.Call, aim [3]float64) bool {
	to := call.Origin
	for axis := range to {
		to[axis] += 1.2 * aim[axis]
	}
	return len(c.AsSeen(call).Raycast("Deer", deerBody, call.Origin, to)) > 0
}

// dart has deer run at 5 m/s across the line of fire, turn about, stop and start again, out of step with any level's rate.
func dart(c game.Context, e game.Entity) {
	phase, at := math.Mod(float64(c.Now().UnixMilli())/1000, 5.3), e.At()
	switch {
	case phase < 0.9 || phase >= 2.3 && phase < 2.8:
		at[1] += 5 * c.Dt()
	case phase < 2.3:
		at[1] -= 5 * c.Dt()
	default:
		return
	}
	e.MoveTo(at)
}

// hunt has ann shoot 70 times, exactly at where a deer is drawn, and returns how many shots hit.
func hunt(t *testing.T, level client.Level, metres float64, strafes, byInput bool) (hits int) {
	r := newRange(t, uint64(metres), faraway, string(level), func(rules *game.Logic, _ *game.Steering[stance]) {
		rules.System(game.System{Name: "dart", Types: []string{"Deer"}, Run: dart})
		judge := func(c game.Context, call game.Call, aim [3]float64) {
			if hitsDeer(c, call, aim) {
				hits++
			}
		}
		rules.Handle("Soldier", "Shoot", func(c game.Context, _ game.Entity, call game.Call) (any, error) {
			var s salvo
			err := call.Args(&s)
			judge(c, call, s.Aim)
			return s, err
		})
		game.OnInput(rules, soldier, func(c game.Context, _ game.Entity, call game.Call, in orders) {
			if in.Fire {
				judge(c, call, in.Aim)
			}
		})
	})
	if err := r.manager.Interpolate("Deer"); err != nil {
		t.Fatal(err)
	}
	if level == client.Background {
		r.spawn("Decoy", string(level), client.Point{0, 1, 0})
	}
	deer := r.spawn("Deer", string(level), client.Point{1 + metres, 1, 0})
	if strafes {
		// Back and forth across the border at y = 0.
		frames := 50
		r.OnFrame(func(time.Time) { frames++; r.orders.Y = float64(1 - 2*(frames/100%2)) })
	}
	r.Run(3 * time.Second)
	for range 70 {
		r.Run(17 * frame)
		if deer.Level() != level {
			t.Fatalf("the deer is in the %s", deer.Level())
		}
		from, at := r.manager.At(r.me), r.manager.At(deer)
		aim := client.Point{at[0] - from[0], at[1] - from[1], at[2] - from[2]}
		if byInput {
			r.orders.Fire, r.orders.Aim = true, aim
		} else {
			r.ann.Send(r.manager.Aim(client.Call{ID: r.me.ID(), Method: "Shoot", Args: salvo{Aim: aim}}, from, aim), nil)
		}
	}
	r.Run(time.Second)
	if r.soldiers.Corrections() != 0 || strafes && r.actual().HandOvers < 10 {
		t.Errorf("%d corrections in %d hand-overs", r.soldiers.Corrections(), r.actual().HandOvers)
	}
	return hits
}

func TestExactShotsHitAtAnyRangeInView(t *testing.T) {
	for _, level := range []client.Level{client.Foreground, client.Midground, client.Background} {
		for _, metres := range []float64{12, 110} {
			for _, strafes := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%v m/strafes=%v", level, metres, strafes), func(t *testing.T) {
					hits := hunt(t, level, metres, strafes, false)
					t.Logf("%d of 70 hit", hits)
					if hits < 69 || hits > 70 {
						t.Fail()
					}
				})
			}
		}
	}
}

func TestARuleJudgesAnInputByWhatThePlayerSaw(t *testing.T) {
	for _, level := range []client.Level{client.Foreground, client.Background} {
		if hits := hunt(t, level, 70, true, true); hits < 69 || hits > 70 {
			t.Errorf("%d of 70 shots hit in the %s", hits, level)
		}
	}
}

func TestAClientIsBelievedOnlyAsFarAsItsPictureCanHaveErred(t *testing.T) {
	var origin, deerAt client.Point
	r := newRange(t, 1, faraway, "midground", func(rules *game.Logic, _ *game.Steering[stance]) {
		rules.Handle("Soldier", "Shoot", func(c game.Context, e game.Entity, call game.Call) (any, error) {
			for _, at := range c.WithinAsSeen(call, "Deer", e.At(), 30) {
				deerAt = at
			}
			origin = call.Origin
			return salvo{}, nil
		})
	})
	deer, velocity := r.spawn("Deer", "midground", client.Point{10, 1, 0}), 0.0
	r.drive(deer, &velocity)
	lie := func(sightings client.Sightings) error {
		r.Run(2 * time.Second)
		_, err := r.Do(r.ann, client.Call{ID: r.me.ID(), Method: "Shoot", SeenAt: r.manager.SeenAt(), Sightings: &sightings})
		return err
	}
	lies := client.Sightings{{ID: r.me.ID(), At: client.Point{1, 9, 0}}, {ID: deer.ID(), At: client.Point{14, 15, 0}}}
	if err := lie(lies); err != nil || origin != r.me.At() || deerAt != deer.At() {
		t.Errorf("at rest, the shooter was taken to be at %v and the deer at %v: %v", origin, deerAt, err)
	}
	velocity, r.orders.X = 2, 1
	// The server moves the deer by 0.1 m in a tick, which is 3 m/s, and ann is sent it ten times a second.
	if err := lie(lies); err != nil || origin[1] != 1 || deerAt[1] > 1+2*3*0.1 {
		t.Errorf("in motion, the shooter was taken to be at %v and the deer at %v: %v", origin, deerAt, err)
	}
	for want, bad := range map[client.Code]client.Sightings{
		client.ErrTooLarge: make(client.Sightings, 9),
		client.ErrInvalid:  {{ID: deer.ID(), At: client.Point{math.NaN()}}},
	} {
		if err := lie(bad); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestACallComesAfterTheInputsBeforeItAndBeforeTheRest(t *testing.T) {
	for name, apart := range map[string]time.Duration{"now and then": 7 * frame, "in every tick": 2 * frame} {
		t.Run(name, func(t *testing.T) {
			link, shots := faraway, game.NewField("shots")
			link.Loss = 0.02
			r := newRange(t, 3, link, "alley", func(rules *game.Logic, steering *game.Steering[stance]) {
				rules.Handle("Soldier", "Count", func(_ game.Context, e game.Entity, _ game.Call) (any, error) {
					e.SetInt(shots, e.Int(shots)+1)
					return salvo{Paces: steering.State(e).Paces}, nil
				})
			})
			r.orders.X = 1
			var calls, answers int64
			for ; calls < 200; calls++ {
				r.Run(apart)
				drawn, _ := r.soldiers.State(r.me)
				call := client.WithKey(fmt.Sprint(calls), client.Call{ID: r.me.ID(), Method: "Count"})
				check := func(reply client.Reply, err error) {
					var got struct{ Paces int32 }
					if answers++; err != nil || json.Unmarshal(reply.Result, &got) != nil || got.Paces != drawn.Paces {
						t.Errorf("a call after %d paces ran after %d: %v", drawn.Paces, got.Paces, err)
					}
				}
				r.ann.Send(call, check)
				if calls%10 == 0 {
					r.ann.Send(call, check)
				}
			}
			r.orders.X = 0
			r.Run(2 * time.Second)
			if got := r.actual(); answers != 220 || got.Field("shots").Int() != calls || got.HandOvers < 4 || r.soldiers.Corrections() != 0 {
				t.Errorf("%d answers, %v runs, %d hand-overs and %d corrections", answers, got.Field("shots"), got.HandOvers, r.soldiers.Corrections())
			}
		})
	}
}
