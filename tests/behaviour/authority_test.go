package behaviour_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

func TestAnOwnerWritesItsFieldsAndGetsNoEcho(t *testing.T) {
	s := timed(t)
	ann, v := s.sailor("ann", s.market, point{-9, 1, 1}), s.spectator(s.market, point{1, 1, 1})
	ann.forget()
	before := len(ann.received())
	s.eachTick(3*time.Second, func(n int) {
		s.equal("moving", ann.Move(ann.id, point{-9 + float64(n)/4, 1, 1}, client.Number{Field: "yaw", Value: float64(n)}), nil)
	})
	ann.do(client.Set{ID: ann.id, Fields: fields{"motto": "onward"}})
	s.pass(2 * time.Second)
	v.awaitField(ann.id, "motto", "onward")
	v.awaitAt(ann.id, point{6, 1, 1})
	ann.awaitExact(ann.id)
	ann.heard(ann.id, "")
	s.between("the owner's bytes", float64(len(ann.received())-before), 1, 30)
}

func TestAServerWritesAClientsFieldsOnlyWhileThereIsNoOwner(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		s.server.refused(client.Set{ID: ann.id, Fields: fields{"motto": "obey", "stamina": 1}}, client.ErrNotAuthority, "motto")
		s.server.refused(client.Set{ID: ann.id, At: &nextDoor}, client.ErrNotAuthority, "position")
		ann.refused(client.Set{ID: ann.id, Fields: fields{"motto": "cheat", "stamina": 999}}, client.ErrNotAuthority, "stamina")
		s.equal("stamina", s.get(ann.id).Field("stamina"), 50)
		ann.awaitExact(ann.id)
		s.server.do(client.Own{ID: ann.id})
		s.server.do(client.Set{ID: ann.id, At: &nextDoor, Fields: fields{"motto": "obey"}})
	})
}

func TestARefusedWriteIsPutRightInItsOwnersReplica(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		ann.refused(client.Set{ID: ann.id, At: new(east(1)), Fields: fields{"motto": "hopeful"}, If: fields{"stamina": 1}}, client.ErrConflict, "stamina")
		ann.awaitAt(ann.id, here)
		ann.awaitField(ann.id, "motto", "")
	})
}

func TestMovesSentBeforeATeleportWasKnownDoNotUndoIt(t *testing.T) {
	play(t, func(s *scene) {
		ann, v := s.sailor("ann", s.coast, here), s.spectator(s.coast, quay)
		ann.forget()
		ann.paused = true
		s.server.do(client.Teleport{ID: ann.id, At: quay})
		for i := range 3 {
			s.equal("moving", ann.Move(ann.id, east(float64(i+1))), nil)
		}
		ann.paused = false
		s.until("the late moves are refused", func() bool { return len(ann.story(0, "refused")) == 3 })
		ann.heard(0, "refused", "refused conflict", "refused conflict", "refused conflict")
		ann.awaitEvent(0, "synced")
		s.equal("the placed barrels at the quay", len(ann.ofType("Barrel")), 2)
		s.equal("the owner's place", ann.entity(ann.id).At(), quay)

		onward := point{506, 505, 5}
		ann.do(client.Set{ID: ann.id, At: &onward})
		v.awaitAt(ann.id, onward)
		ann.awaitExact(ann.id)
		ann.heard(ann.id, "", "move teleport")
		v.heard(ann.id, "add remove", "add")
	})
}

func TestAMoveMadeWhileCutOffDoesNotUndoATeleport(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		ann.reconnect(func() {
			s.server.do(client.Teleport{ID: ann.id, Map: s.caves, At: faraway})
			s.equal("moving", ann.Move(ann.id, east(1)), nil)
		})
		ann.awaitAt(ann.id, faraway)
		ann.catchUp()
		s.equal("the place", s.get(ann.id).At(), faraway)
		ann.heard(ann.id, "add move remove", "add", "move teleport")
	})
}

func TestATeleportKeepsItsMarkWhenAMoveFollowsAtOnce(t *testing.T) {
	play(t, func(s *scene) {
		s.crowd()
		v := s.spectator(s.regatta, here)
		for _, from := range []float64{0.5, 4, 9, 14, 1000} {
			sailor := s.spawnOn(s.regatta, "Sailor", east(from), nil)
			v.awaitHeld(sailor)
			s.server.post(client.Teleport{ID: sailor, At: east(from + 15)}, client.Set{ID: sailor, At: new(east(from + 15.5))})
			v.awaitAt(sailor, east(from+15.5))
			s.move(sailor, east(from+16))
			v.awaitAt(sailor, east(from+16))
			moves := v.story(sailor, "move")
			s.equal("the first and the last move", []string{moves[0], moves[len(moves)-1]}, []string{"move teleport", "move"})
		}
	})
}

func TestOwnMovesTheRightAndThePrivateFieldsAtOnce(t *testing.T) {
	t.Parallel()
	for name, around := range map[string]func(s *scene, ann, bob *peer, id client.ID, own func()){
		"in calm": func(_ *scene, _, _ *peer, _ client.ID, own func()) { own() },
		"in a hand-over": func(s *scene, _, _ *peer, id client.ID, own func()) {
			s.server.post(client.Teleport{ID: id, At: nextDoor})
			own()
		},
		"while the old owner is cut off": func(_ *scene, ann, _ *peer, _ client.ID, own func()) { ann.reconnect(own) },
		"while the new owner is cut off": func(_ *scene, _, bob *peer, _ client.ID, own func()) { bob.reconnect(own) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				s.crowd()
				ann, bob := s.sailor("ann", s.regatta, here), s.sailor("bob", s.regatta, here)
				id := s.server.do(client.Spawn{
					Type: "Sailor", Map: s.regatta, At: east(9), Owner: ann.user,
					Fields: fields{"orders": "north", "kit.coins": 5, "chart.cross": 3, "bounty": 1},
				}).ID
				ann.awaitExact(id)
				bob.awaitLevel(id, background)
				around(s, ann, bob, id, func() { s.server.do(client.Own{ID: id, Owner: bob.user}) })
				ann.refused(client.Set{ID: id, Fields: fields{"motto": "still mine"}}, client.ErrNotAuthority, "")
				bob.awaitField(id, "orders", "north")
				s.set(id, fields{"orders": "south"})
				bob.do(client.Set{ID: id, Fields: fields{"motto": "mine"}})
				bob.awaitExact(id)
				ann.do(client.Pin{ID: id, Level: foreground})
				ann.awaitField(id, "motto", "mine")
				ann.awaitExact(id)
				s.equal("the old owner's orders", ann.values(id, "orders"), []string{"north"})
				s.equal("the new owner's orders", bob.values(id, "orders"), []string{"north", "south"})
				ann.heard(id, "add owner remove", "add", "owner "+bob.user)
			})
		})
	}
}

func TestAnOldOwnersLastWritesAreTakenBack(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		other := s.server.do(client.Spawn{Type: "Sailor", Map: s.coast, At: here, Owner: ann.user}).ID
		ann.awaitHeld(other)
		ann.paused = true
		s.server.do(client.Own{ID: other, Owner: "bob"})
		s.equal("moving", ann.Move(other, east(3), client.Number{Field: "yaw", Value: 90}), nil)
		ann.paused = false
		ann.awaitEvent(0, "refused not_authority")
		ann.awaitAt(other, here)
		ann.awaitExact(other)
	})
}

func TestAWriteMadeBeforeItsOwnerHeardOfALossAndAReturnIsNotForgotten(t *testing.T) {
	t.Parallel()
	for name, awayAndBack := range map[string]func(s timedScene, ann *peer, id client.ID){
		"of ownership": func(s timedScene, ann *peer, id client.ID) {
			for _, owner := range []string{"bob", ann.user} {
				s.server.do(client.Own{ID: id, Owner: owner})
				s.pass(200 * time.Millisecond)
			}
		},
		"of sight": func(s timedScene, ann *peer, id client.ID) {
			for _, to := range []string{s.caves, s.coast} {
				s.server.do(client.Teleport{ID: ann.id, Map: to, At: here})
				s.pass(200 * time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := timed(t)
			ann := s.sailor("ann", s.coast, here)
			other := s.server.do(client.Spawn{Type: "Sailor", Map: s.coast, At: here, Owner: ann.user}).ID
			ann.awaitHeld(other)
			ann.paused = true
			awayAndBack(s, ann, other)
			ann.post(client.Set{ID: other, Fields: fields{"motto": "still here"}}, client.Set{ID: other, Fields: fields{"signal": 7}})
			ann.paused = false
			ann.flush()
			s.pass(time.Second)
			ann.awaitField(other, "motto", "still here")
			ann.awaitExact(other)
		})
	}
}

func TestAPlayerStopsSeeingFromWhatItNoLongerOwns(t *testing.T) {
	play(t, func(s *scene) {
		barrel, ann := s.spawnOn(s.caves, "Barrel", here, nil), s.sailor("ann", s.caves, here)
		elsewhere := s.spawnOn(s.caves, "Barrel", faraway, nil)
		s.server.post(client.Own{ID: ann.id, Owner: "bob"}, client.Teleport{ID: ann.id, At: faraway})
		ann.awaitGone(barrel)
		ann.refused(client.View{Follow: ann.id}, client.ErrForbidden, "owns")
		ann.heard(elsewhere, "")
	})
}

func TestMaxSpeedRefusesAMoveAndCorrectsTheOwner(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.join("ann", client.Player)
		dinghy := ann.do(client.Spawn{Type: "Dinghy", Map: s.coast, At: here}).ID
		ann.look(client.View{Follow: dinghy})
		v := s.spectator(s.coast, here)
		ann.do(client.Set{ID: dinghy, At: new(east(1))})
		v.awaitAt(dinghy, east(1))
		ann.refused(client.Set{ID: dinghy, At: new(east(60))}, client.ErrForbidden, "max_speed")
		ann.awaitAt(dinghy, east(1))
		ann.do(client.Set{ID: dinghy, At: new(east(2))})
		v.awaitAt(dinghy, east(2))
		v.heard(dinghy, "move", "move", "move")
	})
}

func TestMaxSpeedHoldsAcrossBorders(t *testing.T) {
	for speed, refusals := range map[float64]bool{9.5: false, 20: true} {
		s := clocked(t)
		ann := s.join("ann", client.Player)
		born := s.now()
		dinghy := ann.do(client.Spawn{Type: "Dinghy", Map: s.market}).ID
		ann.look(client.View{Follow: dinghy})
		s.eachTick(5*time.Second, func(int) {
			s.equal("moving", ann.Move(dinghy, point{ann.entity(dinghy).At()[0] + speed/20, 0, 0}), nil)
		})
		// A new entity has one second's travel in hand.
		most := 10 * (s.now().Sub(born).Seconds() + 1)
		s.between("metres", s.get(dinghy).At()[0], 20, most)
		s.equal("whether moves were refused", len(ann.story(0, "refused")) > 0, refusals)
	}
}

func TestAPlayerSpawnsOnlyItsShareWithItsOwnFields(t *testing.T) {
	play(t, func(s *scene) {
		ann, spawn := s.join("ann", client.Player), client.Spawn{Type: "Sailor", Map: s.coast, At: here, Fields: fields{"motto": "hello"}}
		ann.refused(client.Spawn{Type: "Barrel", Map: s.coast}, client.ErrForbidden, "player_spawns")
		ann.refused(client.Spawn{Type: "Sailor", Map: s.coast, Owner: "bob"}, client.ErrForbidden, "own")
		ann.refused(client.Spawn{Type: "Sailor", Map: s.coast, Fields: fields{"kit.coins": 1000}}, client.ErrNotAuthority, "kit.coins")
		first := ann.do(client.WithKey("first", spawn)).ID
		s.equal("a repeat's id", ann.do(client.WithKey("first", spawn)).ID, first)
		s.equal("the owner", s.get(first).Owner(), ann.user)
		spawn.Map = s.caves
		ann.refused(spawn, client.ErrForbidden, "player_spawns")
		ann.do(client.Destroy{ID: first})
		ann.do(spawn)
	})
}

func TestAnOwnerWithNoViewCannotUndoATeleport(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.join("ann", client.Player)
		id := ann.do(client.Spawn{Type: "Sailor", Map: s.coast, At: here}).ID
		s.server.do(client.Teleport{ID: id, At: quay})
		late := east(1)
		ann.refused(client.Set{ID: id, At: &late}, client.ErrConflict, "view")
		s.equal("the place", s.get(id).At(), quay)
	})
}

func TestAPassengerWhoWalksOffIsDetachedAndSeenWhereItIs(t *testing.T) {
	play(t, func(s *scene) {
		ann, v := s.sailor("ann", s.coast, here), s.spectator(s.coast, quay)
		ferry := s.spawn("Ferry", here, nil)
		s.server.do(client.Attach{ID: ann.id, Parent: ferry})
		ann.await(ann.id, "aboard", func(e client.Entity) bool { return e.Parent() == ferry })
		aboard := east(50)
		ann.do(client.Set{ID: ann.id, At: &aboard})
		s.equal("the parent on deck", s.get(ann.id).Parent(), ferry)
		ashore := quay
		ann.do(client.Set{ID: ann.id, At: &ashore})
		v.awaitAt(ann.id, quay)
		s.equal("the parent ashore", v.entity(ann.id).Parent(), client.ID(0))
	})
}

func TestAnAttachThatIsTooDeepChangesNothing(t *testing.T) {
	playAlone(t, func(s *scene) {
		child, old := s.spawn("Barrel", here, nil), s.spawn("Barrel", here, nil)
		top, low := s.spawn("Barrel", quay, nil), s.spawn("Barrel", quay, nil)
		s.server.do(client.Attach{ID: child, Parent: old})
		s.server.do(client.Attach{ID: low, Parent: top})
		s.server.refused(client.Attach{ID: child, Parent: low}, client.ErrTooLarge, "attach_depth")
		s.equal("the parent", s.get(child).Parent(), old)
	}, func(w *world.World) { w.Limits.AttachDepth = 1 })
}

func TestOneSetIsOneWriteHoweverManyItsEdits(t *testing.T) {
	play(t, func(s *scene) {
		ann, v := s.sailor("ann", s.coast, here), s.spectator(s.coast, here)
		v.awaitHeld(ann.id)
		v.forget()
		add := []client.Edit{{Field: "signal", Add: 1}}
		ann.refused(client.Set{ID: ann.id, Edits: slices.Repeat(add, 65)}, client.ErrTooLarge, "edits")
		ann.do(client.Set{ID: ann.id, Edits: slices.Repeat(add, 64)})
		v.awaitField(ann.id, "signal", 64)
		v.heard(ann.id, "change", "change signal=64")
	})
}
