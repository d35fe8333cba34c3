package simcluster_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// A knight walks into a view from a group that nobody watches. Its new group crashes before storing it, and comes back
// without it. The knight is then only in the letter of its old group, which may take longer to come back.
func TestAnArrivalThatACrashTakesBackStaysInTheReplica(t *testing.T) {
	for _, outage := range []time.Duration{0, 5 * time.Second, 12 * time.Second} {
		t.Run(outage.String(), func(t *testing.T) {
			sourceIsSilent := false
			taps := simcluster.Taps{Deliver: func(envelope *nodepb.Envelope) {
				if sourceIsSilent && envelope.GetFrom() == "town:2,0,0" {
					envelope.Body = nil
				}
			}}
			env := grain.Env{World: loadRealm(t, realmSettings, realmProto, "")}
			r := realm{rigWith(t, simcluster.Config{Env: env, Shards: 2, Gateways: 2, Taps: taps})}
			knight, ada := r.must(spawnKnight("town", 50)), r.traveller("ada", "")
			// This one keeps the new group occupied, and so followed.
			r.must(spawnKnight("town", 30))
			ada.look("town")
			ada.wantHeard(knight)

			r.must(walkTo(knight, 21))
			r.Run(300 * time.Millisecond)
			r.crashAllShards()
			sourceIsSilent = true
			r.Run(outage)
			sourceIsSilent = false
			r.Run(20 * time.Second)
			ada.wantHeard(knight, "add")
		})
	}
}
