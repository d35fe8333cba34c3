package recovery_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const wreck = "wreck/1"

func TestADropEndsAmongArrivalsAndKeepsThoseThatFollowIt(t *testing.T) {
	forEach(t, 8, func(t *testing.T, i int) {
		s := newScene(t, setting{seed: uint64(i)})
		var travellers []uint64
		for range 100 {
			travellers = append(travellers, s.server.must(spawn("Buoy", "caves", 5)))
		}
		// Every other history sends each arrival to a group of its own.
		var arrived []uint64
		for n, id := range travellers {
			s.After(time.Duration(n)*50*time.Millisecond, func() {
				s.server.send(teleport(id, wreck, float64(5+20*n*(i%2))), func(reply *clientpb.Reply) {
					if reply.GetFailure() == nil {
						arrived = append(arrived, id)
					}
				})
			})
		}
		s.Run(time.Second + time.Duration(7*i)*time.Millisecond)
		before := len(arrived)
		s.server.must(drop(wreck))
		if len(arrived) == len(travellers) {
			t.Fatal("the drop ended only when the arrivals did")
		}
		s.until("all had arrived", func() bool { return len(arrived) == len(travellers) })

		// One that was on its way as the drop began may count as before it.
		for _, id := range arrived[:before] {
			s.server.expect(notFound, get(id))
		}
		for _, id := range arrived[before+1:] {
			s.server.must(get(id))
		}
	})
}

func TestNothingOutrunsADrop(t *testing.T) {
	rules := &game.Logic{}
	rules.System(game.System{Name: "flee", Types: []string{"Whale"}, Run: func(_ game.Context, e game.Entity) {
		at := e.At()
		at[0] += 22
		e.MoveTo(at)
	}})
	forEach(t, 12, func(t *testing.T, i int) {
		s := newScene(t, setting{seed: uint64(i), rules: rules})
		s.Faults.Jitter, s.Faults.StoreJitter, s.Faults.Loss = 5*time.Millisecond, 5*time.Millisecond, 0.03
		s.server.send(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: wreck, At: along(45)}}}, ignore)
		for n := range 8 {
			id := s.server.must(spawn("Ferry", wreck, 5))
			s.server.must(spawn("Whale", wreck, float64(-200+20*n)))
			for step := range 200 {
				s.After(time.Duration(step)*20*time.Millisecond, func() { s.server.send(move(id, float64(300*step)), ignore) })
			}
		}
		s.Run(500 * time.Millisecond)
		s.server.send(drop(wreck), ignore)
		if i%3 == 0 {
			s.Run(time.Duration(40*i) * time.Millisecond)
			s.crash(wreck + ":map")
		}
		s.Run(30 * time.Second)
		s.Faults.Loss = 0
		if left := s.list(&clientpb.List{Map: wreck}); len(left) != 1 || left[0].GetName() != "hoard" {
			t.Errorf("the instance holds %d entities, and not just its placed one", len(left))
		}
	})
}

func TestTwoInstancesThatSwapEntitiesCanBeDroppedAtOnce(t *testing.T) {
	forEach(t, 12, func(t *testing.T, i int) {
		s := newScene(t, setting{})
		first, second := s.server.must(spawn("Buoy", "wreck/1", 5)), s.server.must(spawn("Buoy", "wreck/2", 5))
		s.server.send(teleport(first, "wreck/2", 5), ignore)
		s.server.send(teleport(second, "wreck/1", 5), ignore)
		s.Run(time.Duration(i) * time.Millisecond)
		s.server.send(drop("wreck/1"), ignore)
		s.server.must(drop("wreck/2"))
	})
}
