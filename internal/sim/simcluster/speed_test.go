package simcluster_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// regatta has a player in a dinghy, whose max_speed is 10 m/s.
type regatta struct {
	*rig
	ann     *simcluster.Client
	id      uint64
	x       float64
	tooFast int
}

func newRegatta(t *testing.T) *regatta { return newRegattaOver(t, simcluster.Link{}) }

func newRegattaOver(t *testing.T, link simcluster.Link) *regatta {
	w := testworld.Load()
	w.Linger = time.Minute
	g := &regatta{rig: rigWith(t, simcluster.Config{Env: grain.Env{World: w}})}
	g.ann = g.Connect(simcluster.ClientConfig{User: "ann", Role: clientpb.Role_ROLE_PLAYER, Link: link, OnEvent: func(e replica.Event) {
		if e.Kind == replica.Replied {
			g.reply = e.Reply
		}
		if e.Reply.GetFailure().GetCode() == clientpb.Code_CODE_FORBIDDEN {
			g.tooFast++
		}
	}})
	g.id = g.doAs(g.ann, spawnOf("Dinghy", 0)).GetId()
	g.doAs(g.ann, &clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{}}, Id: g.id})
	g.Run(time.Second)
	return g
}

func (g *regatta) moveBy(metres float64) {
	g.x += metres
	g.ann.Submit(&clientpb.Command{Id: g.id, Quiet: true, Op: &clientpb.Command_Set{Set: &clientpb.Set{At: &clientpb.Point{X: g.x}}}}, nil)
}

func (g *regatta) sail(speed float64, d time.Duration) {
	const step = 50 * time.Millisecond
	for range d / step {
		g.moveBy(speed * step.Seconds())
		g.Run(step)
	}
}

func TestAnHonestRunnerIsNeverTooFast(t *testing.T) {
	for name, mishap := range map[string]func(*regatta){
		"a stalled link": func(g *regatta) {
			g.Run(2 * time.Second)
			for range 40 {
				g.moveBy(9.0 / 20)
			}
		},
		"a fail-over to a clock 5 s behind": func(g *regatta) {
			g.replaceShards()
			for _, s := range g.Shards() {
				s.StepClock(-4900 * time.Millisecond)
			}
		},
		"a reconnect": func(g *regatta) {
			g.ann.Interrupt()
			g.x += 9 * 2.5
			g.Run(2500 * time.Millisecond)
		},
		"a fail-over that takes 12 s": func(g *regatta) {
			dead := g.Shards()
			for _, s := range dead {
				s.Crash()
			}
			g.sail(9, 12*time.Second)
			for _, s := range dead {
				s.DeclareDead()
				g.AddShard()
			}
		},
		"a clock 3 s behind":  func(g *regatta) { g.Shards()[0].StepClock(-3 * time.Second) },
		"a clock 40 s behind": func(g *regatta) { g.Shards()[0].StepClock(-40 * time.Second) },
		"a clock 40 s ahead":  func(g *regatta) { g.Shards()[1].StepClock(40 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newRegatta(t)
			g.sail(9, 40*time.Second)
			mishap(g)
			g.sail(9, 20*time.Second)
			g.Run(time.Second)
			if at := g.position(); g.tooFast > 0 || at < g.x-0.1 {
				t.Errorf("%d moves were too fast, and it is at %v m of %v", g.tooFast, at, g.x)
			}
		})
	}
}

func (g *regatta) position() float64 {
	return float64(g.do(&clientpb.Command{Id: g.id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}).GetEntities()[0].GetX()) * 0.05
}

func TestACheatGainsFiveSecondsAtMost(t *testing.T) {
	for name, skew := range map[string]time.Duration{"clocks agree": 0, "clocks differ": 200 * time.Millisecond, "clocks disagree": 30 * time.Second} {
		t.Run(name, func(t *testing.T) {
			g := newRegatta(t)
			g.Shards()[0].StepClock(skew)
			g.Run(time.Minute)
			// It tries ever shorter jumps, from wherever it has got to.
			for range 30 {
				for _, jump := range []float64{200, 51, 30, 10, 5} {
					g.x = g.position()
					g.moveBy(jump)
					g.Run(200 * time.Millisecond)
				}
			}
			if at := g.position(); at < 250 || at > 10*(30+5) {
				t.Errorf("in 30 s at a limit of 10 m/s it got to %v m", at)
			}
		})
	}
}
