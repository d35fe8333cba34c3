package node_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

// edited is the test world with a transient type, and with pairs of old and new text replaced in its files.
func edited(t *testing.T, replacements ...string) *world.World {
	w, err := testworld.With(func(files fstest.MapFS) {
		files["harbour.proto"].Data = append(files["harbour.proto"].Data, "message Splash { option (ambit.v1.entity).transient = true; int32 rings = 1; }"...)
		for _, file := range files {
			file.Data = []byte(strings.NewReplacer(replacements...).Replace(strings.Replace(string(file.Data), "linger: 1s", "linger: 1m", 1)))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// scene is a player on the coast who sees a transient entity, and counts what a reload must not cause.
type scene struct {
	*node.Node
	ops, ada                   *client.Client
	splash                     client.ID
	removals, outages, resumes atomic.Int32
}

func newScene(t *testing.T, shards int) *scene {
	n, err := node.StartEmbedded(node.Config{World: edited(t), Admin: "127.0.0.1:0", Log: testcluster.Log(t)},
		node.Embedded{Shards: shards, Reloadable: true}, node.Access{Listen: "127.0.0.1:0", Dev: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	if err := n.WaitReady(testcluster.Context(t)); err != nil {
		t.Fatal(err)
	}
	s := &scene{Node: n, ops: testcluster.Dial(t, n.URL(), client.Options{User: "ops", Role: client.Server})}
	s.ada = testcluster.Dial(t, n.URL(), client.Options{User: "ada"})
	s.ada.Listen(client.Listener{
		Remove:       func(client.Entity, bool) { s.removals.Add(1) },
		Disconnected: func(client.Disconnection) { s.outages.Add(1) },
		Resumed:      func() { s.resumes.Add(1) },
	})
	here := client.Point{505, 505, 5}
	s.splash = testcluster.Do(t, s.ops, client.Spawn{Type: "Splash", Map: "coast", At: here, Fields: client.Fields{"rings": 3}}).ID
	testcluster.Do(t, s.ada, client.View{Follow: testcluster.Do(t, s.ada, client.Spawn{Type: "Sailor", Map: "coast", At: here}).ID})
	s.awaitSplash(t, "rings", 3)
	return s
}

func (s *scene) awaitSplash(t *testing.T, field string, want int64) {
	t.Helper()
	testcluster.Eventually(t, "the player has the splash's "+field, func() bool {
		e, held := s.ada.Entity(s.splash)
		return held && e.Field(field).Int() == want
	})
}

func (s *scene) reload(t *testing.T, wantSocketsKept bool, replacements ...string) {
	t.Helper()
	if kept, err := s.Reload(testcluster.Context(t), edited(t, replacements...)); err != nil || kept != wantSocketsKept {
		t.Fatalf("the reload gave %v, %v", kept, err)
	}
}

func TestNewRulesAndRowsArriveOnTheSameSocket(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	far := testcluster.Do(t, s.ops, client.Spawn{Type: "Barrel", Map: "coast", At: client.Point{565, 505, 5}}).ID
	s.reload(t, true, "placed: coast.csv", "placed: coast.csv\n    buffer: 3", "tar,Barrel", "oil,Barrel,506,506,5,1,Oil,\ntar,Barrel", "// The avatar.", "// You.")
	testcluster.Eventually(t, "the wider buffer shows", func() bool {
		_, wider := s.ada.Entity(far)
		return wider
	})
	testcluster.Eventually(t, "the new row shows", func() bool {
		_, placed := s.ada.Named("coast", "oil")
		return placed
	})
	testcluster.Do(t, s.ops, client.Set{ID: s.splash, Edits: []client.Edit{{Field: "rings", Add: 1}}})
	s.awaitSplash(t, "rings", 4)
	if s.outages.Load() != 0 || s.removals.Load() != 0 {
		t.Errorf("the player saw %d outages and %d removals", s.outages.Load(), s.removals.Load())
	}
}

func TestOnlyAWorldsFirstPrecisionMakesClientsResume(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.reload(t, false, "name: harbour", "name: harbour\nlevels: {background: {precision: 1}}")
	testcluster.Eventually(t, "the player resumes", func() bool { return s.resumes.Load() == 1 })
	s.reload(t, true, "name: harbour", "name: harbour\nlevels: {midground: {precision: 0.5}}")
}

func TestClientsResumeWithANewFieldAndLoseNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	url, fields := s.URL(), "int32 rings = 1;"
	for i, field := range []string{"depth", "width"} {
		fields += " int32 " + field + " = " + string(rune('2'+i)) + ` [(ambit.v1.field).default_value = "7"];`
		s.reload(t, false, "int32 rings = 1;", fields)
		testcluster.Eventually(t, "the player resumes", func() bool { return int(s.resumes.Load()) == i+1 })
		s.awaitSplash(t, field, 7)
		s.awaitSplash(t, "rings", 3)
	}
	status, err := s.Relay().Status(t.Context())
	if err != nil || len(status.Shards) != 2 || len(status.Gateways) != 1 || s.URL() != url || s.removals.Load() != 0 {
		t.Errorf("at %s, after %d removals, the status is %+v, %v", s.URL(), s.removals.Load(), status, err)
	}
}

func TestAFieldThatIsTakenOutAndPutBackHasItsValue(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	for i, fields := range []string{"", "int32 rings = 1;"} {
		s.reload(t, false, "int32 rings = 1;", fields)
		testcluster.Eventually(t, "the player resumes", func() bool { return int(s.resumes.Load()) == i+1 })
	}
	s.awaitSplash(t, "rings", 3)
}

func TestAChangeThatDoesNotFitIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	before := s.World()
	for says, change := range map[string][]string{
		"ambit export":  {"group_chunks: 5", "group_chunks: 6"},
		"rings":         {"int32 rings = 1;", "string rings = 1;"},
		"another world": {"name: harbour", "name: port"},
	} {
		if _, err := s.Reload(t.Context(), edited(t, change...)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%v gave %v", change, err)
		}
	}
	testcluster.Do(t, s.ops, client.Set{ID: s.splash, Fields: client.Fields{"rings": 9}})
	if s.awaitSplash(t, "rings", 9); s.World() != before || s.outages.Load() != 0 {
		t.Error("a refused reload changed something")
	}
}

func TestAReloadLeavesNoMetricsOfThePartsThatItReplaced(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.reload(t, false, "int32 rings = 1;", "int32 rings = 1; int32 depth = 2;")
	response, err := http.Get(s.AdminURL() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	nodes := regexp.MustCompile(`node="[^"]+"`).FindAllString(string(metrics), -1)
	slices.Sort(nodes)
	if nodes = slices.Compact(nodes); len(nodes) != 2 {
		t.Errorf("one shard and one gateway run, but there are series of %v", nodes)
	}
}
