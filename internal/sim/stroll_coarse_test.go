package sim

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/test/testworld"
)

// The model allows a world that stands still no error at all, so a value that stayed coarse would fail a history.
func TestEveryReplicaComesToRestExactlyAtCoarseLevels(t *testing.T) {
	levels := []string{"{background: {precision: 4}}", "{midground: {precision: 0.25}, background: {precision: 1}}", "{midground: {precision: 30}}"}
	forSeeds(t, 18, func(seed uint64, options Options) error {
		w, err := testworld.With(func(files fstest.MapFS) {
			const groups, fine = "    group_chunks: 5\n", "precision: 1.40625"
			settings, types := files["world.yaml"], files["harbour.proto"]
			settings.Data = append(settings.Data, "levels: "+levels[seed%3]+"\n"...)
			if seed%2 == 0 {
				settings.Data = []byte(strings.ReplaceAll(string(settings.Data), groups, groups+"    loop: {x: 160, y: 160}\n"))
			}
			types.Data = []byte(strings.Replace(string(types.Data), fine, fine+" far_precision: 90", 1))
		})
		if err != nil {
			return err
		}
		s := newStroll(seed, w, options)
		return s.judge(s.play)
	})
}
