package world_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/world"
)

func loadLoop(settings, options string) (*world.World, error) {
	return world.Load(fstest.MapFS{
		"world.yaml": {Data: []byte("name: globe\nmaps:\n  planet:\n    chunk_size: 4\n    " + settings + "\n")},
		"a.proto":    {Data: []byte(`syntax = "proto3"; import "ambit/v1/options.proto"; message Ship { option (ambit.v1.entity) = {` + options + `}; }`)},
	})
}

func TestAPeriodThatDoesNotFitIsRefusedWithOneThatWould(t *testing.T) {
	const ship = "extent: {x: 100, y: 10, z: 10}"
	for _, c := range []struct{ settings, options, want string }{
		{"loop: {x: 4000, y: 160, z: 10000000}", "", ""},
		{"loop: {x: 320}", ship, ""},
		{"loop: {x: 200}", ship + " relevancy: RELEVANCY_MAP", ""},
		{"loop: {x: 4010}", "", "world.yaml:5: maps.planet.loop.x is 4010, which is not a whole number of groups of 40 m (chunk_size times group_chunks); 4000 or 4040 would fit"},
		{"loop: {z: 130}", "", "; 160 would fit"},
		{"loop: {y: 120}", "", "loop.y is 120, which is no wider than a view with a buffer of 1, 120 m; the least period that fits is 160"},
		{"loop: {y: 200}\n    buffer: 2", "", "the least period that fits is 240"},
		{"loop: {x: 4040}", ship, "groups of 160 m (for the extent of Ship); 4000 or 4160 would fit"},
		{"loop: {x: 160}", ship, "no wider than a Ship with what is attached to it, 240.998 m; the least period that fits is 320"},
		{"loop: {x: -40}", "", "loop.x is -40; it must be more than 0"},
		{"loop: {w: 4000}", "", `unknown key "maps.planet.loop.w"`},
		{"loop: 4000", "", "maps.planet.loop must hold keys and values"},
	} {
		if _, err := loadLoop(c.settings, c.options); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v, want %q", c.settings, err, c.want)
		}
	}
}

func TestAStoredMapKeepsItsLoop(t *testing.T) {
	settings := []string{"", "loop: {x: 4000}", "loop: {x: 8000}", "loop: {x: 4000, y: 4000}"}
	for _, before := range settings {
		stored := must(loadLoop(before, "")).Fingerprint()
		for _, after := range settings {
			w := must(loadLoop(after, ""))
			_, joins := w.Joins(stored)
			for _, err := range []error{w.Fits(stored), joins} {
				if (err == nil) != (before == after) || err != nil && !strings.Contains(err.Error(), "loop of maps.planet was") {
					t.Errorf("from %q to %q: %v", before, after, err)
				}
			}
		}
	}
}
