package game_test

import (
	"slices"
	"testing"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
)

func TestASessionSaysOfWhichTypeEachOwnedEntityIs(t *testing.T) {
	f := newFarm(t, nil)
	give := func(typeName string) client.ID {
		return f.do(client.Spawn{Type: typeName, Owner: "ann", Map: "field", At: along(5)}).ID
	}
	ewe, farmer, ram := give("Sheep"), give("Farmer"), give("Sheep")
	f.crashAll()
	for _, role := range []client.Role{client.Player, client.Server} {
		session := must(f.Connect("ann", role, ambittest.Link{})).Session()
		flock := session.OwnedByType["Sheep"]
		if !slices.Equal(session.OwnedByType["Farmer"], []client.ID{farmer}) || len(flock) != 2 || !slices.Contains(flock, ewe) || !slices.Contains(flock, ram) {
			t.Errorf("as a %s, ann owns %v", role, session.OwnedByType)
		}
	}
}
