package inspect_test

import (
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/inspect"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgateway"
)

// setUp returns a gateway at which vic looks at two barrels, of which one is hidden.
func setUp(t *testing.T) (*testgateway.Parts, *inspect.Inspector) {
	p := testgateway.New(t)
	p.Entities = []*nodepb.Entity{
		{Id: 1, Whole: true, Header: &nodepb.Header{Type: "Barrel", Name: "water"}},
		{Id: 2, Whole: true, Header: &nodepb.Header{Type: "Barrel", Name: "rum", Hidden: true}},
	}
	p.Join("vic", clientpb.Role_ROLE_SPECTATOR).Look()
	return p, inspect.New(p.World, p.Uplink, p.Table, p.Registry)
}

func TestAnExplanationSaysWhyAnEntityIsSeenOrNot(t *testing.T) {
	_, inspector := setUp(t)
	for entity, reason := range map[string]string{"water": "number 1 by distance", "rum": "it is hidden", "gin": "none of the groups"} {
		if got, here := inspector.Explain("vic", entity); !here || got.Seen != (entity == "water") || !strings.Contains(got.Reason, reason) {
			t.Errorf("%s: %+v", entity, got)
		}
	}
}

func TestTrafficIsMeteredOnlyWhileSomebodyAsks(t *testing.T) {
	p, inspector := setUp(t)
	inspector.Inspect("", "")
	p.Publish(&nodepb.Delta{Entities: []*nodepb.Entity{{Id: 1, X: 50}}})
	p.Tick(p.World.TickRate)
	if shares := inspector.Inspect("", "").Traffic.Shares; len(shares) != 1 || shares[0].Field != "position" || shares[0].Rate == 0 {
		t.Errorf("the shares of one move are %+v", shares)
	}
	p.Tick(6 * p.World.TickRate)
	if p.Table.Meter != nil {
		t.Error("the meter runs on")
	}
}
