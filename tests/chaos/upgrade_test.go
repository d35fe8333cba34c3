//go:build unix

package chaos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// node starts a shard or a gateway of the cluster on another version of the world.
func (c *cluster) node(role, world string) *process {
	env := append(testcluster.Secrets(), "AMBIT_LISTEN="+anyPort)
	return testcluster.Run(c.t, env, testcluster.Ambit(c.t), role, world, "--nats", c.NATS[0].URL)
}

func TestOldAndNewNodesAndClientsWorkTogetherThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	old := worldDir(t)
	crabs := []string{"message Ripple {", "message Crab {\n  option (ambit.v1.entity) = {};\n  int32 legs = 1;\n}\n\nmessage Ripple {"}
	next := worldDir(t, append(crabs,
		"repeated Flag stamps = 9;", "repeated Flag stamps = 9;\n  int32 hoops = 10 [(ambit.v1.field).default_value = \"5\"];",
		"  farm:\n", "  beach: {}\n  farm:\n")...)
	if check := ambit(t, "check", next, "--against", old); check.Wait() != 0 {
		t.Fatal("the new world may not replace the old")
	}
	c := start(t, old, 1, 2, 1)
	oldURL := c.urls()[0]
	writers, oldViewer := startWriters(t, oldURL), watch(t, "old", market, oldURL)

	// One shard of each version, and a gateway of each.
	terminate(t, c.shards[0])
	c.shards[0], c.gateways = c.node("shard", next), append(c.gateways, c.node("gateway", next))
	c.awaitWhole()
	newURL := c.urls()[1]
	ops, newViewer := dial(t, "ops", client.Server, newURL), watch(t, "new", market, newURL)
	writers.progress()
	for _, e := range newViewer.Entities() {
		if hoops := e.Field("hoops").Int(); hoops != 5 {
			t.Errorf("a stored barrel shows %d hoops, and not the new field's default", hoops)
		}
	}

	terminate(t, c.shards[1])
	c.shards[1] = c.node("shard", next)
	c.awaitWhole()
	testcluster.Do(t, ops, client.Set{ID: writers.ids[0], Fields: client.Fields{"hoops": 7}})
	crab := testcluster.Do(t, ops, client.Spawn{Type: "Crab", Map: market, At: client.Point{1, 1, 1}, Fields: client.Fields{"legs": 8}}).ID
	testcluster.Do(t, ops, client.Spawn{Type: "Crab", Map: "beach"})

	if refused := c.node("shard", old); refused.Wait() != 1 || !strings.Contains(refused.Stderr.String(), "Crab") {
		t.Error("a shard that lacks the type of a stored entity was not refused for that")
	}
	// One that lacks only a field takes groups that have it, and must pass them on whole.
	straggler := c.node("shard", worldDir(t, crabs...))
	c.shards = append(c.shards, straggler)
	c.awaitWhole()
	writers.progress()
	terminate(t, straggler)

	final := writers.audit()
	oldViewer.undisturbed(final)
	newViewer.undisturbed(final)
	if hoops, legs := get(t, ops, client.Get{ID: writers.ids[0]}).Field("hoops").Int(), get(t, ops, client.Get{ID: crab}).Field("legs").Int(); hoops != 7 || legs != 8 {
		t.Errorf("%d hoops and %d legs are left of 7 and 8", hoops, legs)
	}
	if _, held := oldViewer.Entity(crab); held || len(oldViewer.Entities()) != barrels {
		t.Errorf("the old client holds %v", oldViewer.Entities())
	}
	if export := ambit(t, "export", "--nats", c.NATS[0].URL); export.Wait() != 0 || !strings.Contains(export.Stdout.String(), `"legs":8`) {
		t.Error("an export lacks what only the new world has")
	}
}

func TestAWorldThatDoesNotFitIsRefusedUntilItIsExportedAndImported(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t), 1, 1, 1)
	writers := startWriters(t, c.urls()...)
	regrouped := worldDir(t, "group_chunks: 4", "group_chunks: 9")
	for remedy, misfit := range map[string]*process{
		"ambit export": c.node("shard", regrouped),
		"maps.market":  c.node("gateway", regrouped),
		"Barrel.mark":  c.node("shard", worldDir(t, "string mark = 2;", "bytes mark = 2;", ",Dark rum,", ",,", ",Pine tar,", ",,")),
		"Barrel.tilt":  c.node("shard", worldDir(t, "float tilt = 5;", "float lean = 5;")),
	} {
		if code := misfit.Wait(); code != 1 || misfit.Stdout.String() != "" || !strings.Contains(misfit.Stderr.String(), remedy) {
			t.Errorf("a node whose world does not fit exited with %d, and did not say %q", code, remedy)
		}
	}
	final := writers.audit()

	export, file := ambit(t, "export", "--nats", c.NATS[0].URL), filepath.Join(t.TempDir(), "harbour.jsonl")
	checkExport(t, export, writers.stocks())
	must(t, os.WriteFile(file, []byte(export.Stdout.String()), 0o600))
	if refused := ambit(t, "import", regrouped, file, "--nats", c.NATS[0].URL); refused.Wait() != 1 || !strings.Contains(refused.Stderr.String(), "is running") {
		t.Error("import did not refuse a world that is running")
	}
	data := t.TempDir()
	if imported := ambit(t, "import", regrouped, file, "--data", data); imported.Wait() != 0 {
		t.Fatal("import failed")
	}
	viewer := watch(t, "viewer", market, dev(t, regrouped, data, anyPort).Ready()["url"])
	viewer.undisturbed(final)
	if held := len(viewer.Entities()); held != barrels {
		t.Errorf("the regrouped market has %d entities", held)
	}
}
