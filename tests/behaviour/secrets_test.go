package behaviour_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/testworld"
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
