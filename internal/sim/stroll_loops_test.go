package sim

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/test/testworld"
)

// A stroll keeps within 70 m of the origin, so with these periods it crosses every seam, and views meet round the back.
func TestEveryReplicaHoldsWhatTheModelSaysOnLoopingMaps(t *testing.T) {
	loops := []string{"{x: 160, y: 160, z: 160}", "{x: 160}", "{y: 160, z: 80}"}
	forSeeds(t, 15, func(seed uint64, options Options) error {
		w, err := testworld.With(func(files fstest.MapFS) {
			const groups = "    group_chunks: 5\n"
			settings := files["world.yaml"]
			settings.Data = []byte(strings.ReplaceAll(string(settings.Data), groups, groups+"    loop: "+loops[seed%3]+"\n"))
		})
		if err != nil {
			return err
		}
		s := newStroll(seed, w, options)
		return s.judge(s.play)
	})
}
