package behaviour_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

// expectParentsFirst holds a viewer to the rule that no entity comes before its parent.
func (p *peer) expectParentsFirst(parentOf map[client.ID]client.ID) {
	p.Listen(client.Listener{Add: func(e client.Entity) {
		if parent := parentOf[e.ID()]; parent != 0 && (e.Parent() != parent || len(p.events(parent, "add")) == 0) {
			p.s.Errorf("%s came before its parent", must(e.MarshalJSON()))
		}
	}})
}

func TestAttachingStraightAfterASpawnWorksForEveryViewer(t *testing.T) {
	play(t, func(s *scene) {
		v := s.spectator(s.coast, here)
		ferry, barrel := s.spawn("Ferry", point{-5, 10, 10}, nil), s.spawn("Barrel", point{-3, 11, 12}, nil)
		s.server.post(client.Attach{ID: barrel, Parent: ferry})
		s.server.flush()
		s.move(ferry, point{25, 10, 10})
		for _, p := range []*peer{v, s.spectator(s.coast, here)} {
			p.awaitAt(barrel, point{27, 11, 12})
			p.awaitExact(barrel)
			p.heard(barrel, "add remove", "add")
		}
	})
}

func TestAMoveOfTheParentSentRightAfterAnAttachTakesTheChildAlong(t *testing.T) {
	play(t, func(s *scene) {
		ferry, barrel := s.spawn("Ferry", point{-5, 10, 10}, nil), s.spawn("Barrel", point{-3, 11, 12}, nil)
		v := s.spectator(s.coast, here)
		s.server.post(client.Attach{ID: barrel, Parent: ferry}, client.Set{ID: ferry, At: &point{25, 10, 10}})
		s.server.flush()
		s.equal("the barrel's place", s.get(barrel).At(), point{27, 11, 12})
		v.awaitExact(barrel)
	})
}

func TestAnAttachedEntityMovesTurnsAndChangesMapWithItsParent(t *testing.T) {
	play(t, func(s *scene) {
		lid, barrel, ferry := s.spawn("Buoy", point{15, 10, 11}, nil), s.spawn("Barrel", east(5), nil), s.spawn("Ferry", here, nil)
		s.server.do(client.Attach{ID: lid, Parent: barrel})
		s.server.do(client.Attach{ID: barrel, Parent: ferry})
		v, below := s.spectator(s.coast, here), s.spectator(s.caves, faraway)
		below.expectParentsFirst(map[client.ID]client.ID{lid: barrel, barrel: ferry})
		s.set(ferry, fields{"bearing": 90})
		v.awaitAt(lid, point{10, 15, 11})
		s.server.do(client.Set{ID: barrel, Offset: &point{2, 0, 0}})
		v.awaitAt(lid, point{10, 12, 11})

		s.server.do(client.Teleport{ID: ferry, Map: s.caves, At: faraway})
		below.awaitAt(lid, point{1010, 12, 11})
		v.awaitGone(lid)
		s.server.refused(client.Attach{ID: ferry, Parent: lid}, client.ErrInvalid, "cycle")
		s.server.refused(client.Attach{ID: ferry, Parent: ferry}, client.ErrInvalid, "cycle")

		s.server.do(client.Destroy{ID: ferry})
		below.awaitEvent(barrel, "parent")
		below.catchUp()
		below.heard(barrel, "", "add", "parent")
		below.heard(lid, "", "add")
	})
}

func TestAnEntityDoesNotJumpWhenItGetsOrLosesAParent(t *testing.T) {
	play(t, func(s *scene) {
		ann, bob := s.sailor("ann", s.coast, point{499, 499, 5}), s.sailor("bob", s.coast, quay)
		tar, _ := bob.Named(s.coast, "tar")
		s.server.do(client.Attach{ID: tar.ID(), Parent: ann.id})
		bob.awaitEvent(tar.ID(), "parent "+ann.id.String())
		s.server.do(client.Attach{ID: tar.ID()})
		bob.awaitEvent(tar.ID(), "parent")
		bob.catchUp()
		bob.heard(tar.ID(), "add move remove", "add")
		s.equal("its place", tar.At(), point{508, 503.75, 5})
	})
}

func TestAPassengerSeesFromWhereItsFerryTakesIt(t *testing.T) {
	play(t, func(s *scene) {
		ann, ferry := s.sailor("ann", s.caves, east(50)), s.spawnOn(s.caves, "Ferry", here, nil)
		landmark := s.spawnOn(s.caves, "Barrel", east(1050), nil)
		s.server.do(client.Attach{ID: ann.id, Parent: ferry})
		for x := 100.0; x <= 1000; x += 100 {
			s.move(ferry, east(x))
			ann.awaitAt(ann.id, east(x+50))
		}
		ann.awaitHeld(landmark)
		ann.heard(ann.id, "add parent remove", "add", "parent "+ferry.String())
		ann.heard(ferry, "add remove", "add")
	})
}

func TestAParentArrivesFirstEvenWhenTheBudgetIsShort(t *testing.T) {
	s := timed(t, func(w *world.World) { w.Limits.ClientBytesPerSecond = 2000 })
	parentOf := map[client.ID]client.ID{}
	for range 20 {
		child := s.spawn("Barrel", here, nil)
		parentOf[child] = s.spawn("Barrel", east(25), fields{"contents": make([]byte, 300)})
		s.server.do(client.Attach{ID: child, Parent: parentOf[child]})
	}
	v, start := s.join("viewer", client.Spectator), s.now()
	v.expectParentsFirst(parentOf)
	v.look(client.View{Map: s.coast, At: here})
	s.equal("barrels", len(v.ofType("Barrel")), 40)
	s.equal("whether the budget held them back", s.now().Sub(start) > 2*time.Second, true)
}
