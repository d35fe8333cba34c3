package archive

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func TestTeamsTheirEntitiesAndTheirKeysOutlastAnExportAndAnImport(t *testing.T) {
	w, dir := worldWith(t, "\nmaps:", "\nteams: {crew: {}, fleet: {}}\nmaps:"), t.TempDir()
	join := client.WithKey("join", client.Team{Team: "crew/1", Add: []string{"ann", "bob"}})
	before := serve(t, w, dir)
	before.do(join)
	before.do(client.Team{Team: "crew/1", Remove: []string{"bob"}})
	before.do(client.Team{Team: "fleet/north", Add: []string{"ann"}})
	before.do(client.Spawn{Type: "Barrel", Map: "caves", Name: "ours", Teams: []string{"fleet/north", "crew/1"}})
	before.stop()
	text := exportFolder(t, dir, time.Now())

	after := serve(t, w, importFolder(t, w, text))
	for what, got := range map[string][]string{
		"the barrel's teams": after.named("caves", "ours").Teams(),
		"ann's teams":        after.cluster.Dial("ann", client.Player).Session().Teams,
	} {
		if !slices.Equal(got, []string{"crew/1", "fleet/north"}) {
			t.Errorf("%s are %v", what, got)
		}
	}
	if members := after.do(join).Members; !slices.Equal(members, []string{"ann"}) {
		t.Errorf("after a repeat of the keyed add, the members are %v", members)
	}

	_, err := read(testworld.Load(), text)
	if err == nil || strings.Count(err.Error(), "declares no kind of team") != 3 {
		t.Errorf("a world without the kinds must refuse both teams and the barrel, and says: %v", err)
	}
}
