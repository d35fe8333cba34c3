package relay

import (
	"testing"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

func TestAGatewayBelievesTheShardWithTheNewerOverrides(t *testing.T) {
	const key = "field:0,0,0"
	claims := func(version uint64) LastBeacon {
		return LastBeacon{Beacon: &nodepb.Beacon{OverridesVersion: version, Overridden: []uint64{uint64(rendezvous.Grain(key))}}}
	}
	table := placeBy(map[string]LastBeacon{"a": claims(2), "b": claims(1)}, rendezvous.Table{})
	if next := placeBy(map[string]LastBeacon{"a": claims(2), "b": claims(3)}, table); table.Owner(key) != "a" || next.Owner(key) != "b" {
		t.Errorf("the grain is on %s and then on %s", table.Owner(key), next.Owner(key))
	}
}
