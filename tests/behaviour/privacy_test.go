package behaviour_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

// privateLife runs one public history, with private values that depend on the secret. With a secret of
// zero they never leave their defaults. It returns what each client received.
func privateLife(t *testing.T, secret int, changes ...func(*world.World)) map[string][]byte {
	s := clocked(t, append(changes, withLanterns)...)
	s.crowd()
	ann, bob := s.sailor("ann", s.regatta, east(0.5)), s.sailor("bob", s.regatta, here)
	v, slow := s.spectator(s.regatta, here), s.spectator(s.regatta, here)
	own := func(typeName string) client.ID {
		return s.server.do(client.Spawn{Type: typeName, Map: s.regatta, At: here, Owner: ann.user}).ID
	}
	errand, lantern, hidden, cargo := own("Errand"), own("Lantern"), own("Ferry"), own("Barrel")
	s.server.do(client.Attach{ID: cargo, Parent: hidden})
	s.server.do(client.Hide{ID: hidden})
	s.pass(time.Second)
	ann.do(client.Set{ID: ann.id, Fields: fields{"motto": "public"}})

	s.eachTick(10*time.Second, func(n int) {
		private := secret * n
		text := strings.Repeat(fmt.Sprint(private), private%90)
		s.server.post(
			client.Set{ID: ann.id, Fields: fields{"orders": text, "bounty": private, "kit.coins": private, "chart.cross": private}},
			client.Set{ID: lantern, Fields: fields{"code": private}},
			client.Set{ID: errand, Fields: fields{"goal": text}},
			client.Call{ID: ann.id, Method: "Whisper", Args: words{text}})
		switch {
		case n < 150:
			s.server.post(client.Set{ID: hidden, At: new(east(float64(private%7) / 2)), Fields: fields{"fare": private}},
				client.Set{ID: cargo, Fields: fields{"mark": text}})
		case n == 150:
			s.server.post(client.Set{ID: hidden, At: new(east(5)), Fields: fields{"fare": 0}}, client.Set{ID: cargo, Fields: fields{"mark": ""}})
		case n == 160:
			s.server.post(client.Show{ID: hidden})
		}
		switch slow.paused = n > 5 && n < 60; n {
		case 70:
			bob.reconnect(func() {})
		case 90, 110, 130:
			s.server.post(client.Teleport{ID: ann.id, At: spotAt[[]client.Level{midground, background, foreground}[(n-90)/20]]})
		case 100:
			s.spectator(s.regatta, here)
		}
	})
	s.server.post(client.Set{ID: ann.id, Fields: fields{"bounty": -secret}}, client.Destroy{ID: ann.id})
	s.pass(time.Second)
	v.heard(hidden, "add remove", "add", "remove out_of_view", "add")
	received := map[string][]byte{}
	for _, p := range s.peers[1:] {
		received[p.user] = p.received()
	}
	return received
}

func TestOthersGetTheSameBytesWhateverThePrivateValuesAre(t *testing.T) {
	t.Parallel()
	plain := privateLife(t, 0)
	for _, secret := range []int{1, 31337} {
		for user, received := range privateLife(t, secret) {
			if same := bytes.Equal(received, plain[user]); same == (user == "ann") {
				t.Errorf("with the secret %d, %s got %d bytes in place of %d; the same: %v", secret, user, len(received), len(plain[user]), same)
			}
		}
	}
}

func TestPrivateFieldsReachOnlyTheirAudience(t *testing.T) {
	play(t, func(s *scene) {
		ann, bob, v := s.sailor("ann", s.coast, here), s.sailor("bob", s.coast, here), s.spectator(s.coast, here)
		namesake := s.join("ann", client.Spectator)
		namesake.look(v.view)
		s.set(ann.id, fields{"orders": "north", "kit.coins": 5, "chart.cross": 3, "bounty": 9, "nickname": "Ann"})
		for _, p := range []*peer{bob, v, namesake} {
			p.awaitExact(ann.id)
			p.heard(ann.id, "change", "change nickname=Ann")
		}
		ann.awaitExact(ann.id)
		ann.heard(ann.id, "change", "change nickname=Ann", "change orders=north", `change kit.coins="5"`, "change chart.cross=3")
		ann.refused(client.Set{ID: ann.id, If: fields{"bounty": 9}}, client.ErrForbidden, "bounty")
		bob.refused(client.Set{ID: ann.id, If: fields{"orders": "south"}}, client.ErrNotAuthority, "")
	})
}

func TestAHiddenEntityAndWhatItCarriesReachOnlyItsOwnerAndServers(t *testing.T) {
	play(t, func(s *scene) {
		ann, bob, hat := s.sailor("ann", s.coast, here), s.sailor("bob", s.coast, here), s.spawn("Barrel", here, nil)
		s.server.do(client.Attach{ID: hat, Parent: ann.id})
		s.server.look(client.View{Map: s.coast, At: here})
		bob.awaitExact(hat)
		s.server.do(client.Hide{ID: ann.id})
		bob.awaitGone(ann.id)
		ann.do(client.Set{ID: ann.id, At: &nextDoor})
		ann.do(client.Call{ID: ann.id, Method: "Sing"})
		s.server.awaitEvent(ann.id, "call Sing")
		bob.reconnect(func() {})
		late := s.spectator(s.coast, here)
		for _, id := range []client.ID{ann.id, hat} {
			late.heard(id, "")
			bob.heard(id, "add move call remove", "add", "remove out_of_view")
			ann.heard(id, "add remove", "add")
			s.server.heard(id, "add remove", "add")
		}
		s.server.do(client.Show{ID: ann.id})
		bob.awaitExact(ann.id)
		bob.awaitExact(hat)
	})
}

func TestTheEndOfAHiddenEntityIsNotTold(t *testing.T) {
	play(t, func(s *scene) {
		barrel := s.spawn("Barrel", here, nil)
		v := s.spectator(s.coast, here)
		s.server.post(client.Hide{ID: barrel}, client.Set{ID: barrel, Fields: fields{"mark": "secret"}}, client.Destroy{ID: barrel})
		v.awaitGone(barrel)
		v.heard(barrel, "", "add", "remove out_of_view")
	})
}

func TestWhatAnEntityDidInHidingIsNotToldWhenItIsShownAtOnce(t *testing.T) {
	play(t, func(s *scene) {
		ann, v := s.sailor("ann", s.coast, here), s.spectator(s.coast, here)
		s.server.post(client.Hide{ID: ann.id}, client.Call{ID: ann.id, Method: "Sing"}, client.Show{ID: ann.id}, client.Call{ID: ann.id, Method: "Flare"})
		v.awaitEvent(ann.id, "call Flare")
		v.heard(ann.id, "call", "call Flare")
		ann.awaitEvent(ann.id, "call Sing")
	})
}

func TestAReusedKeyDoesNotTellWhetherAHiddenEntityIsNear(t *testing.T) {
	play(t, func(s *scene) {
		ann := s.sailor("ann", s.coast, here)
		hidden, destroyed := s.spawn("Barrel", here, nil), s.spawn("Barrel", here, nil)
		s.server.do(client.Hide{ID: hidden})
		s.server.do(client.Destroy{ID: destroyed})
		write := func(key string, id client.ID) client.Command {
			return client.WithKey(key, client.Set{ID: id, Fields: fields{"motto": key}})
		}
		ann.do(write("own first", ann.id))
		for _, id := range []client.ID{hidden, destroyed} {
			ann.refused(write("own first", id), client.ErrNotFound, "")
			ann.refused(write(id.String(), id), client.ErrNotFound, "")
			ann.do(write(id.String(), ann.id))
		}
	})
}

func TestEveryOneOfABurstOfMovesToAHiddenEntityIsRefused(t *testing.T) {
	s := timed(t)
	ann, hidden := s.sailor("ann", s.coast, here), s.spawn("Barrel", here, nil)
	s.server.do(client.Hide{ID: hidden})
	ann.catchUp()
	const moves = 200
	for range moves {
		if err := ann.Move(hidden, here); err != nil {
			t.Fatal(err)
		}
	}
	s.pass(time.Second)
	s.equal("the refusals", len(ann.events(0, "refused")), moves)
}

func TestTheLimitOnNewGroupsDoesNotTellWhichPlacesAreOccupied(t *testing.T) {
	s := timed(t, func(w *world.World) { w.Limits.NewGroupsPerMinute = 1 })
	s.spawn("Barrel", faraway, nil)
	ann := s.sailor("ann", s.coast, here)
	s.pass(time.Second)
	for _, at := range []point{faraway, east(5000)} {
		ann.refused(client.Set{ID: ann.id, At: &at, If: fields{"motto": "never"}}, client.ErrRateLimited, "new_groups_per_minute")
	}
}

func TestASpectatorCannotFollowAnEntityIntoHiding(t *testing.T) {
	play(t, func(s *scene) {
		quarry, landmark := s.spawnOn(s.caves, "Barrel", here, nil), s.spawnOn(s.caves, "Barrel", here, nil)
		hideout, v := s.spawnOn(s.caves, "Barrel", faraway, nil), s.join("viewer", client.Spectator)
		v.look(client.View{Follow: quarry})
		s.server.post(client.Hide{ID: quarry}, client.Teleport{ID: quarry, At: faraway})
		v.awaitGone(landmark)
		v.heard(hideout, "")
	})
}

func TestAClientThatFallsBehindHearsNothingOfWhatHasLeftItsView(t *testing.T) {
	s := timed(t)
	sailor, restless := s.spawn("Sailor", here, nil), s.spawn("Barrel", here, nil)
	v := s.spectator(s.coast, here)
	s.spectator(s.coast, faraway)
	s.spectator(s.coast, faraway)
	v.paused = true
	s.eachTick(3*time.Second, func(n int) { s.server.post(client.Set{ID: restless, Fields: fields{"stock": n}}) })
	s.move(sailor, faraway)
	s.pass(time.Second)
	s.server.post(client.Teleport{ID: sailor, At: point{1011, 10, 10}}, client.Call{ID: sailor, Method: "Sing"})
	s.pass(time.Second)
	v.paused = false
	v.awaitGone(sailor)
	v.heard(sailor, "", "add", "remove out_of_view")
}

func TestTheDelayOfARefusalDoesNotGiveAHiddenEntityAway(t *testing.T) {
	s := timed(t)
	s.sim.Faults.Delay = 10 * time.Millisecond
	ann := s.sailor("ann", s.coast, here)
	hidden, destroyed := s.spawn("Barrel", here, nil), s.spawn("Barrel", here, nil)
	s.server.do(client.Hide{ID: hidden})
	s.server.do(client.Destroy{ID: destroyed})
	delay := func(id client.ID) time.Duration {
		s.until("a second begins", func() bool { return s.now().Nanosecond() < int(step) })
		asked := s.now()
		ann.refused(client.Destroy{ID: id}, client.ErrNotFound, "")
		return s.now().Sub(asked)
	}
	s.equal("the delay for a hidden entity", delay(hidden), delay(destroyed))
}
