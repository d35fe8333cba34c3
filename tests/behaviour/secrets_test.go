package behaviour_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

const safes = `syntax = "proto3";
package harbour;
import "ambit/v1/options.proto";
message Safe {
  option (ambit.v1.entity).player_spawns = 1;
  string label = 1 [(ambit.v1.field).authority = AUTHORITY_CLIENT];
  string sticker = 2 [(ambit.v1.field).authority = AUTHORITY_CLIENT];
  string combination = 3 [(ambit.v1.field) = {server_only: true, default_value: "swordfish"}];
  string alarm = 4 [(ambit.v1.field).server_only = true];
}
`

func withSafes(w *world.World) {
	limits, linger := w.Limits, w.Linger
	*w = *must(testworld.With(func(files fstest.MapFS) { files["safe.proto"] = &fstest.MapFile{Data: []byte(safes)} }))
	w.Limits, w.Linger = limits, linger
}

func TestTheDefaultOfAServerOnlyFieldReachesOnlyServers(t *testing.T) {
	s := timed(t, withSafes)
	safe := s.spawn("Safe", here, nil)
	for _, p := range []*peer{s.sailor("ann", s.coast, here), s.spectator(s.coast, here)} {
		p.awaitExact(safe)
		s.equal(p.user+" was sent the default", bytes.Contains(p.received(), []byte("swordfish")), false)
	}
	s.server.look(client.View{Map: s.coast, At: here})
	s.equal("the server's copy", s.server.entity(safe).Field("combination"), "swordfish")
}

func TestAnOwnerCannotMeasureServerOnlyFieldsByFillingItsEntity(t *testing.T) {
	s := timed(t, withSafes, func(w *world.World) { w.Limits.EntityBytes = 100 })
	ann := s.join("ann", client.Player)
	safe := ann.do(client.Spawn{Type: "Safe", Map: s.coast, At: here}).ID
	s.set(safe, fields{"combination": strings.Repeat("7", 100)})
	ann.do(client.Set{ID: safe, Fields: fields{"label": strings.Repeat("x", 100)}})
	ann.refused(client.Set{ID: safe, Fields: fields{"sticker": "x"}}, client.ErrTooLarge, "entity_bytes")
	s.server.refused(client.Set{ID: safe, Fields: fields{"alarm": "x"}}, client.ErrTooLarge, "entity_bytes")
}

// lifeAmongSecrets runs one public history among entities that are concealed. They are either in the
// viewers' midst, where they come and go, or on a map that nobody views. It returns what each viewer received.
func lifeAmongSecrets(t *testing.T, near bool) map[string][]byte {
	s := clocked(t)
	lair := map[bool]string{true: s.regatta, false: s.caves}[near]
	secrets := s.spawnMany(150, func(i int) client.Spawn {
		return client.Spawn{Type: []string{"Barrel", "Errand"}[i%2], Map: s.caves, At: here, Owner: "nobody"}
	})
	for _, id := range secrets {
		s.server.post(client.Hide{ID: id})
	}
	sendToLair := func(ids []client.ID) {
		for _, id := range ids {
			s.server.post(client.Teleport{ID: id, Map: lair, At: here})
		}
	}
	inStep := func(work func()) {
		end := s.now().Add(time.Second)
		work()
		s.pass(end.Sub(s.now()))
	}
	var barrels []client.ID
	addBarrels := func() {
		barrels = append(barrels, s.spawnMany(30, func(i int) client.Spawn {
			return client.Spawn{Type: "Barrel", Map: s.regatta, At: east(float64(i) / 4)}
		})...)
	}
	inStep(func() { sendToLair(secrets[:100]) })
	inStep(addBarrels)
	var ann *peer
	inStep(func() { ann = s.sailor("ann", s.regatta, here) })
	inStep(func() { s.spectator(s.regatta, here) })
	inStep(func() { sendToLair(secrets[100:]) })
	inStep(addBarrels)
	inStep(func() { s.server.do(client.Spawn{Type: "Errand", Map: s.regatta, At: here, Owner: ann.user}) })

	// Whether what was hidden in plain sight then stays or leaves must not show either.
	inStep(func() { s.server.do(client.Hide{ID: barrels[0]}) })
	inStep(func() {
		sendToLair(barrels[:1])
		for _, id := range secrets[:20] {
			s.server.post(client.Destroy{ID: id})
		}
	})
	inStep(addBarrels)
	inStep(func() { s.spectator(s.regatta, here) })
	s.eachTick(time.Second, func(n int) {
		for i, id := range barrels[1:] {
			s.server.post(client.Set{ID: id, At: new(east(float64(i+n) / 16))})
		}
	})
	s.pass(time.Second)
	received := map[string][]byte{}
	for _, p := range s.peers[1:] {
		p.awaitExact(barrels[len(barrels)-1])
		received[p.user] = p.received()
	}
	return received
}

func TestViewersGetTheSameBytesHoweverManyConcealedEntitiesAreNear(t *testing.T) {
	t.Parallel()
	alone := lifeAmongSecrets(t, false)
	for user, received := range lifeAmongSecrets(t, true) {
		if !bytes.Equal(received, alone[user]) {
			t.Errorf("%s got other bytes: %d in place of %d", user, len(received), len(alone[user]))
		}
	}
}
