package rules

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/shooter/world"
)

// This is the game as it is really played, with everything going on at once.
func TestInAMeleeNothingEntersAWallAndOnlyADeathCorrectsAPlayer(t *testing.T) {
	h, random := newHunt(t, true), rand.New(rand.NewPCG(1, 2))
	hunters := []*hunter{h.join("ada", 12, 12), h.join("bob", -12, -12), h.join("cyd", 12, -12)}
	deaths := map[*hunter]int{}
	for _, p := range hunters {
		p.Listen(client.Listener{Change: func(e client.Entity, field string, value client.Value) {
			if e == p.me.Entity && field == world.FieldPlayerHealth && value.Int() == 0 {
				deaths[p]++
			}
		}})
	}
	for range 120 {
		h.Run(500 * time.Millisecond)
		for _, p := range hunters {
			if random.IntN(4) == 0 {
				p.stick = world.Stick{X: float32(random.IntN(3) - 1), Y: float32(random.IntN(3) - 1)}
			}
			for _, e := range p.Entities() {
				const rounding = 0.02
				walks := e.Type() == world.TypeWolf || e.Type() == world.TypePlayer
				_, inside := h.walls.Stop(e.At(), 0, rounding)
				if walks && (inside != nil || distance(e.At(), h.walls.PushOut(e.At(), playerRadius)) > rounding) {
					t.Fatalf("a %s is in a wall, at %v", e.Type(), e.At())
				}
				if e.Type() != world.TypeWolf || distance(e.At(), p.drawnAt()) > 12 || random.IntN(4) > 0 {
					continue
				}
				if random.IntN(2) == 0 {
					p.loose(p.manager.At(e))
				} else {
					p.Send(p.aim(world.CallPlayerFireRifle, p.manager.At(e)), nil)
				}
			}
		}
	}
	for _, p := range hunters {
		t.Logf("%s: %d kills, %d deaths, %d corrections, %d hand-overs", p.me.Owner(), p.me.Kills(), deaths[p], p.players.Corrections(), h.get(p.me.ID()).HandOvers)
		if p.me.Kills() == 0 || p.players.Corrections() > deaths[p] {
			t.Fail()
		}
	}
}
