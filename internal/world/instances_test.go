package world_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/world"
)

func loadDungeon(settings string) (*world.World, error) {
	return load("world.yaml", "name: w\nmaps:\n  town: {}\n  dungeon: {"+settings+"}\n")
}

func TestAnInstancedMapSaysWhenItIsDroppedAndWhereItsPlayersGo(t *testing.T) {
	m := must(must(loadDungeon("instanced: true, drop_when_empty: 90s, evict_to: {map: town, at: [1, -2.5, 3]}")).Map("dungeon/1"))
	if want := (world.Place{Map: "town", At: [3]float64{1, -2.5, 3}}); m.DropWhenEmpty != 90*time.Second || *m.EvictTo != want {
		t.Errorf("got %v and %v", m.DropWhenEmpty, m.EvictTo)
	}
}

func TestAMistakeInHowInstancesAreDroppedIsNamed(t *testing.T) {
	const instanced, evicts = "instanced: true, ", "evict_to: {map: town, at: [0, 0, 0]}"
	for settings, want := range map[string]string{
		instanced + "drop_when_empty: 1m":                       "needs evict_to",
		instanced + "drop_when_empty: 60, " + evicts:            "a number and a unit",
		instanced + "drop_when_empty: 0s, " + evicts:            "from 100ms",
		"drop_when_empty: 1m":                                   "only an instance can be dropped",
		evicts:                                                  "only an instance can be dropped",
		instanced + "evict_to: town":                            "needs a map and a position",
		instanced + "evict_to: {map: town}":                     "evict_to.at is missing",
		instanced + "evict_to: {at: [0, 0, 0]}":                 "evict_to.map is missing",
		instanced + "evict_to: {map: tovn, at: [0, 0, 0]}":      "did you mean town?",
		instanced + "evict_to: {map: dungeon/1, at: [0, 0, 0]}": "not instanced",
		instanced + "evict_to: {map: dungeon, at: [0, 0, 0]}":   "not instanced",
		instanced + "evict_to: {map: town, at: [0, 0]}":         "three numbers",
		instanced + "evict_to: {map: town, at: [0, north, 0]}":  "not a number",
		instanced + "evict_to: {map: town, at: [0, 1e9, 0]}":    "position y",
	} {
		_, err := loadDungeon(settings)
		wantMistakes(t, err, "world.yaml:4 "+want)
	}
}
