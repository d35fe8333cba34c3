package world_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

// changed loads the test world after replacing, in all its files, the first of each pair by the second.
func changed(t *testing.T, pairs ...string) *world.World {
	t.Helper()
	w, err := testworld.With(func(files fstest.MapFS) {
		for pair := range slices.Chunk(pairs, 2) {
			found := false
			for _, file := range files {
				found = found || bytes.Contains(file.Data, []byte(pair[0]))
				file.Data = bytes.ReplaceAll(file.Data, []byte(pair[0]), []byte(pair[1]))
			}
			if !found {
				t.Fatalf("no file has %q", pair[0])
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

var additions = [][]string{
	{"int32 fare = 2;", `int32 fare = 2; int32 seats = 3 [(ambit.v1.field).default_value = "5"];`},
	{"message Words {", "message Gull { option (ambit.v1.entity).extent.x = 3; } message Words {"},
	{"  farm:", "  reef:\n  farm:"},
	{"CREW_BLUE = 2;", "CREW_BLUE = 2; CREW_GOLD = 3;"},
	{"bool dashed = 2;", "bool dashed = 2; bool wavy = 3;"},
	{"rpc Trade(", "rpc Gift(Flag) returns (Deal); rpc Trade("},
}

func TestAdditionsAndTuningFit(t *testing.T) {
	old := testworld.Load().Fingerprint()
	for _, change := range append([][]string{
		{"hoard,", "chest,Barrel,1,1,1,\nhoard,"},
		{"linger: 1s", "tick_rate: 60\nlimits: {field_bytes: 1000}"},
		{"count: 2", "count: 20", "buffer: 5", "buffer: 2", "max_rate: 5", "max_rate: 1"},
		{"chunk_size: 0.5\n    group_chunks: 4", "chunk_size: 1\n    group_chunks: 2"},
		{"x: 60", "x: 61"},
	}, additions...) {
		if err := changed(t, change...).Fits(old); err != nil {
			t.Errorf("%q: %v", change, err)
		}
	}
}

func TestAChangeThatBreaksDataOrClientsIsNamed(t *testing.T) {
	old := testworld.Load().Fingerprint()
	for want, change := range map[string][]string{
		"the type of Ferry.fare was int32 and is now string": {"int32 fare", "string fare"},
		"Ferry.toll has the number that was Ferry.fare's":    {"int32 fare", "string toll"},
		"Ferry.fare has a new number":                        {"fare = 2", "fare = 3"},
		"the field Ferry.fare is gone":                       {"int32 fare = 2;", "int32 seats = 3;"},
		"the type of Sailor.kit.rations":                     {"map<string, int32>", "map<string, uint64>"},
		"the type of Border.width":                           {"uint32 width", "sint32 width"},
		"the type of Offer.amount":                           {"uint32 amount", "bool amount"},
		"the precision of Dinghy.load":                       {"precision: 0.5", "precision: 0.25"},
		"the wrap of Sailor.yaw":                             {"wrap: 360", "wrap: 180"},
		"the number of Crew.CREW_BLUE":                       {"CREW_BLUE = 2", "CREW_BLUE = 3"},
		"the call Sailor.Trade is gone":                      {"rpc Trade", "rpc Barter"},
		"position_precision of Dinghy":                       {"position_precision: 0.05", "position_precision: 0.1"},
		"relevancy of Errand":                                {"RELEVANCY_OWNER", "RELEVANCY_MAP"},
		"transient of Ripple":                                {"transient = true", "transient = false"},
		"the type Whale is gone":                             {"Whale", "Orca"},
		"the map maps.farm is gone":                          {"farm:", "ranch:"},
		"instanced of maps.wreck":                            {"instanced: true", "instanced: false"},
		"name of the world":                                  {"name: harbour", "name: port"},
		"Ferry on maps.farm needs groups of another size":    {"always_on: true", "border_margin: 19.9"},
		"maps.market has groups of 4 m (chunk_size times group_chunks), and entities are stored in groups of 2 m; " +
			"change it back, or move the data with `ambit export`, then `ambit import` into a fresh store": {"chunk_size: 0.5", "chunk_size: 1"},
	} {
		err := changed(t, change...).Fits(old)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want just %q, got:\n%v", want, err)
		}
	}
}

func TestOldAndNewNodesJoinInEitherOrder(t *testing.T) {
	older := testworld.Load()
	for _, addition := range additions {
		newer := changed(t, addition...)
		stored := must(newer.Joins(must(older.Joins(nil))))
		if again := must(newer.Joins(must(older.Joins(stored)))); !bytes.Equal(again, stored) || !bytes.Equal(stored, newer.Fingerprint()) {
			t.Errorf("%q: an old node's restart has changed what the store knows of the newer world", addition)
		}
	}
}

func TestAWorldThatIsNeitherOlderNorNewerDoesNotJoin(t *testing.T) {
	stored := testworld.Load().Fingerprint()
	for _, change := range [][]string{{"Whale", "Orca"}, {"fare = 2", "fare = 3"}, {"int32 fare", "bool fare"}, {"chunk_size: 0.5", "chunk_size: 1"}} {
		if _, err := changed(t, change...).Joins(stored); err == nil {
			t.Errorf("%q joins", change)
		}
	}
}

// Stores hold these bytes, so a later release must go on reading them and find that they fit.
const storedFingerprint = `{"version":1,"parts":{` +
	`"field A 1":{"kind":"field","name":"A.n","within":["type A"],"traits":{"name":"n","precision":"none","type":"int32","wrap":"none"}},` +
	`"field A 2":{"kind":"field","name":"A.name","within":["type A"],"traits":{"name":"name","precision":"none","type":"string","wrap":"none"}},` +
	`"map m":{"kind":"map","name":"maps.m","traits":{"instanced":"false","side":"40"}},` +
	`"type A":{"kind":"type","name":"A","traits":{"extent":"none","position_precision":"0.01","relevancy":"RELEVANCY_SPATIAL","transient":"false"}},` +
	`"world":{"kind":"world","name":"the world","traits":{"name":"w"}}}}`

func TestTheFingerprintIsStableAndVersioned(t *testing.T) {
	w := must(load())
	if got := string(w.Fingerprint()); got != storedFingerprint {
		t.Errorf("got %s", got)
	}
	for stored, want := range map[string]string{`{"version":2,"parts":7}`: "upgrade Ambit", `{`: "damaged", `{"version":1,"parts":{"world":{},"x":null}}`: "damaged"} {
		if _, err := w.Joins([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", stored, err)
		}
	}
}
