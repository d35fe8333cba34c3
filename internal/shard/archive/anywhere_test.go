package archive

import (
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestAnImportedEntityOfATeamIsHeldFromAnywhere(t *testing.T) {
	w := worldWith(t, "\nmaps:", "\nteams:\n  party: {anywhere: true}\nmaps:")
	o := serve(t, w, importFolder(t, w, header+barrel(`,"name":"keg","teams":["party/1"]`)+end))
	o.do(client.Team{Team: "party/1", Add: []string{"ada"}})
	ada := o.cluster.Dial("ada", client.Spectator)
	testcluster.Do(t, ada, client.View{Map: "coast"})
	must(t, ada.WaitSynced(testcluster.Context(t)))
	if keg, held := ada.Named("caves", "keg"); !held || !keg.Elsewhere() {
		t.Error("at synced, ada does not hold the keg in the caves")
	}
}
