// Package access says what a client may do: what its token allows, and how fast the world's limits let it act.
// It knows nothing of connections, or of what commands do.
package access

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
)

// Identity is what a token says.
type Identity struct {
	User string
	Role clientpb.Role
	// Maps is empty if the token has no such claim.
	Maps []string
	// Tokenless means that the client was taken at its word, as at a development gateway.
	Tokenless bool
	// Expires is zero for never.
	Expires time.Time
}

func (id *Identity) IsPlayer() bool { return id.Role == clientpb.Role_ROLE_PLAYER }

func (id *Identity) IsServer() bool { return id.Role == clientpb.Role_ROLE_SERVER }

// AllowsMap reports whether the token's maps claim allows a map.
func (id *Identity) AllowsMap(name string) bool { return world.MapAllowed(id.Maps, name) }

// MapRules returns the rules of a map, if the map exists and the token allows it.
func (id *Identity) MapRules(w *world.World, name string) (*world.Map, *clientpb.Failure) {
	rules, err := w.Map(name)
	if err != nil {
		return nil, clientpb.Invalid(err)
	}
	if !id.AllowsMap(name) {
		return nil, clientpb.Failf(clientpb.Code_CODE_FORBIDDEN, "the token does not allow the map %s", name)
	}
	return rules, nil
}

// Invited reports whether the client may enter a map in which it owns nothing. A token with no maps
// claim allows every ordinary map, but no instance: an instance's name is easy to guess.
func (id *Identity) Invited(rules *world.Map, name string) bool {
	return id.AllowsMap(name) && (!rules.Instanced || rules.Open || len(id.Maps) > 0 || id.IsServer() || id.Tokenless)
}

// MakesInstances reports whether the client's view brings an instance into being, with its placed entities.
func (id *Identity) MakesInstances() bool { return id.IsPlayer() || id.IsServer() || id.Tokenless }
