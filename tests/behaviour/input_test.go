package behaviour_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

func TestBadInputIsNamedChangesNothingAndDisturbsNobody(t *testing.T) {
	play(t, func(s *scene) {
		ann, v := s.sailor("ann", s.coast, here), s.spectator(s.coast, here)
		sailor, barrel := s.spawn("Sailor", here, nil), s.spawn("Barrel", here, nil)
		v.catchUp()
		v.forget()
		// Each bad field comes with a good one, which must not be written either.
		write := func(id client.ID, name string, value any) client.Command {
			return client.Set{ID: id, Fields: fields{either(id == barrel, "mark", "motto"): "half", name: value}}
		}
		edit := func(e client.Edit) client.Command {
			return client.Set{ID: barrel, At: &nextDoor, Edits: []client.Edit{e}}
		}
		for _, c := range []struct {
			by      *peer
			command client.Command
			mention string
		}{
			{ann, write(ann.id, "yaw", "NaN"), "yaw"},
			{ann, write(ann.id, "yaw", "Infinity"), "yaw"},
			{ann, write(ann.id, "yaw", math.Inf(-1)), "yaw"},
			{ann, write(ann.id, "yew", 1), "yew"},
			{ann, client.Set{ID: ann.id, At: &point{1e300, 0, 0}}, "position"},
			{ann, client.Set{ID: ann.id, At: &point{0, math.NaN(), 0}}, "position"},
			{ann, client.Set{ID: ann.id, Offset: &point{1, 0, 0}}, "offset"},
			{ann, client.Call{ID: ann.id, Method: "Dance"}, "Dance"},
			{ann, client.Call{ID: ann.id, Method: "Sing", Args: map[string]int{"text": 1}}, "text"},
			{ann, client.Pin{ID: ann.id, Level: "underground"}, "underground"},
			{s.server, write(barrel, "stock", "many"), "stock"},
			{s.server, write(barrel, "stock", 1.5), "stock"},
			{s.server, write(barrel, "stock", 1<<31), "stock"},
			{s.server, write(barrel, "serial", -1), "serial"},
			{s.server, write(barrel, "litres", "NaN"), "litres"},
			{s.server, write(barrel, "tilt", 1e300), "tilt"},
			{s.server, write(barrel, "notches", 3), "notches"},
			{s.server, write(sailor, "crew", "CREW_GREEN"), "CREW_GREEN"},
			{s.server, write(sailor, "flag", map[string]int{"colour": 1}), "colour"},
			{s.server, edit(client.Edit{Field: "mark", Add: 1}), "mark"},
			{s.server, edit(client.Edit{Field: "stock", Append: []int{1}}), "stock"},
			{s.server, edit(client.Edit{Field: "serial", Add: -1}), "serial"},
			{s.server, client.Set{Fields: fields{"stock": 1}}, "id"},
			{s.server, client.Spawn{Type: "Kraken", Map: s.coast}, "Kraken"},
			{s.server, client.Spawn{Type: "Barrel", Map: "atlantis"}, "atlantis"},
			{s.server, client.Spawn{Type: "Barrel", Map: "wreck"}, "wreck"},
			{s.server, client.Spawn{Type: "Barrel", Map: s.coast, At: here, Fields: fields{"stok": 1}}, "stok"},
			{s.server, client.Spawn{Type: "Barrel", Map: s.coast, At: point{0, 0, -2e7}}, "position"},
			{s.server, client.Teleport{ID: barrel, Map: "atlantis"}, "atlantis"},
			{s.server, client.Teleport{ID: barrel, At: point{math.Inf(1), 0, 0}}, "position"},
			{s.server, client.List{Map: s.coast, Type: "Kraken"}, "Kraken"},
			{s.server, client.Serve{Methods: []string{"Sing"}}, "Sing"},
			{v, client.View{Map: "atlantis"}, "atlantis"},
			{v, client.View{Map: s.coast, At: point{math.NaN(), 0, 0}}, "position"},
		} {
			c.by.refused(c.command, client.ErrInvalid, c.mention)
		}
		ann.awaitExact(ann.id)
		v.catchUp()
		s.equal("all that the viewer heard", v.log, []string{"synced"})
	})
}

func TestAPositionAtTheEdgeOfTheWorldIsExact(t *testing.T) {
	play(t, func(s *scene) {
		edge := point{-9999999.99, 9999999.99, -0.01}
		barrel := s.spawnOn(s.market, "Barrel", edge, nil)
		v := s.spectator(s.market, edge)
		s.equal("the position", v.entity(barrel).At(), edge)
		s.move(barrel, point{-1e7, 1e7, 0.01})
		v.awaitAt(barrel, point{-1e7, 1e7, 0.01})
	})
}

func TestANameThatIsTooLongIsRefused(t *testing.T) {
	play(t, func(s *scene) {
		long, barrel := strings.Repeat("x", s.world.Limits.NameBytes+1), s.spawn("Barrel", here, nil)
		for _, command := range []client.Command{
			client.Spawn{Type: "Barrel", Map: s.coast, Name: long}, client.Spawn{Type: "Barrel", Map: s.coast, Owner: long},
			client.Own{ID: barrel, Owner: long}, client.View{Name: long}, client.Kick{User: long}, client.WithKey(long, client.Destroy{ID: barrel}),
		} {
			s.server.refused(command, client.ErrTooLarge, "name_bytes")
		}
	})
}

func TestNeitherAPlayerNorASpectatorOpensGroupsWithoutBound(t *testing.T) {
	s := timed(t, func(w *world.World) { w.Limits.NewGroupsPerMinute = 10 })
	ann, v := s.sailor("ann", s.coast, here), s.join("viewer", client.Spectator, "wreck/*")
	passed := map[*peer]float64{}
	for i, name := range numbered("", 30) {
		for p, command := range map[*peer]client.Command{ann: client.Set{ID: ann.id, At: new(east(1000 * float64(i+1)))}, v: client.View{Map: s.wreck(name)}} {
			if _, err := p.try(command); err == nil {
				passed[p]++
			} else {
				s.equal("the refusal", codeOf(err), "rate_limited")
			}
		}
	}
	s.between("the groups that the player opened", passed[ann], 9, 11)
	s.between("the instances that the spectator opened", passed[v], 9, 11)
	// Peers take the gateways in turn, so this brings the next one to the first viewer's.
	s.join("bystander", client.Spectator)
	s.join("viewer", client.Spectator, "wreck/*").refused(client.View{Map: s.wreck("again")}, client.ErrRateLimited, "new_groups_per_minute")
	s.pass(10 * time.Second)
	v.do(client.View{Map: s.wreck("later")})
}

func TestAPlayerWithNoViewOpensNoGroupByAskingTwice(t *testing.T) {
	s := timed(t, func(w *world.World) { w.Limits.NewGroupsPerMinute = 1 })
	ann := s.join("ann", client.Player)
	id := ann.do(client.Spawn{Type: "Sailor", Map: s.coast, At: here}).ID
	for range 2 {
		ann.refused(client.Set{ID: id, At: &faraway}, client.ErrRateLimited, "new_groups_per_minute")
	}
}

func TestGoingBackAndForthOpensEachGroupOnce(t *testing.T) {
	s := timed(t, func(w *world.World) { w.Limits.NewGroupsPerMinute = 3 })
	ann := s.sailor("ann", s.coast, here)
	for i := range 10 {
		ann.do(client.Set{ID: ann.id, At: new(either(i%2 == 0, nextDoor, here))})
		s.pass(200 * time.Millisecond)
	}
}
