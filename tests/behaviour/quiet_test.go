package behaviour_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ambit-net/ambit/client"
)

func TestTheMapHoldsThousandsOfThingsAndUpdatesEachSingly(t *testing.T) {
	playHeavy(t, func(s *scene) {
		ids := s.spawnMany(1000, func(i int) client.Spawn {
			return client.Spawn{Type: "Lighthouse", Map: s.regatta, At: east(float64(100 * i)), Name: fmt.Sprint("light", i)}
		})
		barrels, v := s.crowd(), s.spectator(s.regatta, here)
		s.equal("lighthouses", len(v.ofType("Lighthouse")), len(ids))
		s.equal("levels", v.levels(append(barrels, ids[0], ids[999])...), "ffmmmff")
		named, _ := v.Named(s.regatta, "light777")
		s.equal("the id of a name", named.ID(), ids[777])
		before := len(v.received())
		s.set(ids[777], fields{"brightness": 1, "pattern": []byte{1, 2, 3}})
		v.awaitExact(ids[777])
		s.between("bytes", float64(len(v.received())-before), 1, 60)
		s.server.refused(client.Spawn{Type: "Barrel", Map: s.regatta, Name: "light777"}, client.ErrExists, "")
	})
}

func TestAnEntityOfOwnerRelevancyReachesOnlyItsOwnerAnywhereOnTheMap(t *testing.T) {
	play(t, func(s *scene) {
		ann, bob, v := s.sailor("ann", s.coast, faraway), s.sailor("bob", s.coast, here), s.spectator(s.coast, here)
		errand := s.server.do(client.Spawn{Type: "Errand", Map: s.coast, At: here, Owner: ann.user, Fields: fields{"goal": "rum"}}).ID
		ann.awaitField(errand, "goal", "rum")
		bob.catchUp()
		bob.heard(errand, "")
		s.server.do(client.Own{ID: errand, Owner: bob.user})
		s.set(errand, fields{"goal": "tar"})
		bob.awaitField(errand, "goal", "tar")
		ann.awaitGone(errand)
		ann.heard(errand, "", "add", "change goal=rum", "remove out_of_view")
		s.server.do(client.Teleport{ID: bob.id, Map: s.caves})
		bob.awaitGone(errand)
		v.catchUp()
		v.heard(errand, "")
	})
}

func TestADormantEntityStaysAndItsWritesAndItsEndArrive(t *testing.T) {
	play(t, func(s *scene) {
		doomed, written := s.spawn("Barrel", here, nil), s.spawn("Barrel", here, nil)
		v := s.spectator(s.coast, here)
		s.server.post(client.Sleep{ID: doomed}, client.Sleep{ID: written})
		s.server.flush()
		s.equal("sleepers that a late joiner gets", len(s.spectator(s.coast, here).ofType("Barrel")), 2)
		s.server.do(client.Destroy{ID: doomed})
		s.set(written, fields{"stock": 4})
		v.awaitField(written, "stock", 4)
		v.awaitGone(doomed)
		v.heard(doomed, "", "add", "remove destroyed")
		v.heard(written, "", "add", "change stock=4")
		late := s.spectator(s.coast, here)
		late.heard(doomed, "")
		late.heard(written, "", "add", "change stock=4")
		s.equal("whether it sleeps on", s.get(written).Asleep, true)
		s.server.do(client.Wake{ID: written})
		s.equal("whether it sleeps after a wake", s.get(written).Asleep, false)
	})
}

func TestAnExtentIsSeenFromEveryGroupThatItsBoxOverlaps(t *testing.T) {
	play(t, func(s *scene) {
		ferry := s.spawnOn(s.caves, "Ferry", here, nil)
		v := s.join("viewer", client.Spectator)
		// The box is from -50 to 70 in x, and from 2 to 18 in y.
		for at, seen := range map[point]bool{{99, 10, 10}: true, {100, 10, 10}: false, {-80, 39, 10}: true, {-81, 10, 10}: false, {10, 40, 10}: false} {
			v.look(client.View{Map: s.caves, At: at})
			s.equal(fmt.Sprint("whether it is seen from ", at), v.holds(ferry), seen)
		}
		v.look(client.View{Map: s.caves, At: point{10, 90, 10}})
		v.forget()
		s.set(ferry, fields{"bearing": 90})
		v.awaitHeld(ferry)
		for y := 20.0; y <= 170; y += 10 {
			s.move(ferry, point{10, y, 10})
			v.awaitAt(ferry, point{10, y, 10})
		}
		s.move(ferry, point{10, 190, 10})
		v.awaitGone(ferry)
		v.heard(ferry, "add remove", "add", "remove out_of_view")
	})
}

func TestATeleportBetweenMapsTakesTheViewAlong(t *testing.T) {
	play(t, func(s *scene) {
		above, below := s.spawn("Barrel", here, nil), s.spawnOn(s.caves, "Barrel", here, nil)
		ann := s.sailor("ann", s.coast, here)
		ann.forget()
		s.server.do(client.Teleport{ID: ann.id, Map: s.caves, At: here})
		ann.awaitEvent(0, "synced")
		ann.heard(ann.id, "", "move teleport")
		ann.heard(above, "", "remove out_of_view")
		ann.heard(below, "", "add")
		s.equal("entities", len(ann.Entities()), 2)
		ann.awaitExact(ann.id)
	})
}

func TestEachInstanceIsMadeOnFirstUseWithItsOwnPlacedEntities(t *testing.T) {
	play(t, func(s *scene) {
		first, second := s.wreck("a"), s.wreck("b")
		watch := func(instance string) *peer {
			s.server.do(client.List{Map: instance})
			p := s.join("spectator", client.Spectator, instance)
			p.look(client.View{Map: instance, At: here})
			return p
		}
		v, ann := watch(first), s.sailor("ann", s.coast, here)
		ann.forget()
		s.server.do(client.Teleport{ID: ann.id, Map: second, At: here})
		ann.awaitEvent(0, "synced")
		hoard, other := v.ofType("Barrel")[0].ID(), ann.ofType("Barrel")[0].ID()
		s.set(hoard, fields{"stock": 0})
		v.awaitField(hoard, "stock", 0)
		s.equal("the other instance's hoard", s.server.do(client.Get{Map: second, Name: "hoard"}).Entities[0].Field("stock"), 9)

		s.server.do(client.Drop{Map: second})
		ann.awaitEvent(other, "remove destroyed")
		ann.awaitGone(ann.id)
		s.server.refused(client.Get{ID: ann.id}, client.ErrNotFound, "")
		s.server.refused(client.Drop{Map: "coast"}, client.ErrInvalid, "")
		fresh := watch(second).Entities()
		if len(fresh) != 1 || fresh[0].Name() != "hoard" || fresh[0].ID() == other {
			s.Errorf("the instance came back with %s", must(fresh[0].MarshalJSON()))
		}
		v.heard(hoard, "add remove", "add")
	})
}

func TestAListPagesThroughAMapAndFilters(t *testing.T) {
	playHeavy(t, func(s *scene) {
		ids := s.spawnMany(1100, func(i int) client.Spawn {
			return client.Spawn{Type: either(i < 3, "Buoy", "Barrel"), Map: s.caves, At: east(float64(i % 100)), Owner: either(i%500 == 0, "ann"+s.tag, "")}
		})
		listed := func(list client.List) (found []client.ID) {
			for list.Map = s.caves; ; {
				reply := s.server.do(list)
				for _, record := range reply.Entities {
					found = append(found, record.ID())
				}
				if list.After = reply.Next; list.After == 0 {
					return found
				}
			}
		}
		s.equal("all", listed(client.List{}), slices.Sorted(slices.Values(ids)))
		s.equal("by type", len(listed(client.List{Type: "Buoy"})), 3)
		s.equal("by owner", len(listed(client.List{Owner: "ann" + s.tag})), 3)
		s.equal("by box", len(listed(client.List{Box: &[2]point{{34.5, 20, 20}, {14.5, 0, 0}}})), 220)
	})
}
