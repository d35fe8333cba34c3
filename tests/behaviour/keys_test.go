package behaviour_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

func TestASpawnsKeyGivesTheFirstReplyAndNeverASecondOfTheName(t *testing.T) {
	s := timed(t, func(w *world.World) { w.TickRate = 1 })
	spawn := client.Spawn{Type: "Barrel", Map: s.coast, At: here, Name: "first"}
	id := s.server.do(client.WithKey("made", spawn)).ID
	s.equal("the repeat", s.server.do(client.WithKey("made", spawn)).ID, id)
	s.server.refused(client.WithKey("refused", spawn), client.ErrExists, "name")
	s.pass(11 * time.Minute)
	s.server.refused(client.WithKey("made", spawn), client.ErrExists, "name")
	s.server.do(client.Destroy{ID: id})
	s.server.refused(client.WithKey("made", spawn), client.ErrExists, "name")
}

func TestADropOrAKickThatIsRepeatedWithItsKeyHappensOnce(t *testing.T) {
	play(t, func(s *scene) {
		wreck := s.wreck("keyed")
		s.server.do(client.WithKey("drop"+s.tag, client.Drop{Map: wreck}))
		id := s.spawnOn(wreck, "Barrel", here, nil)
		s.server.do(client.WithKey("drop"+s.tag, client.Drop{Map: wreck}))
		s.equal("what came after the drop", s.get(id).At(), here)

		kick := client.WithKey("kick"+s.tag, client.Kick{User: "ann" + s.tag})
		s.server.do(kick)
		// A round trip to a group, so that the kick has reached every gateway.
		s.get(id)
		ann := s.sailor("ann", s.coast, here)
		s.server.do(kick)
		ann.catchUp()
		ann.heard(0, "disconnected")
	})
}

func TestOthersKeysDoNotUseUpAnOwnersAllowance(t *testing.T) {
	s := timed(t)
	ann := s.sailor("ann", s.coast, here)
	for i := range 4200 {
		s.server.post(client.WithKey(strconv.Itoa(i), client.Set{ID: ann.id, Fields: fields{"bounty": i}}))
	}
	s.server.flush()
	ann.do(client.WithKey("mine", client.Set{ID: ann.id, Fields: fields{"motto": "still here"}}))
}
