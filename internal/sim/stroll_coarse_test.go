package sim

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// The model allows a world that stands still no error at all, so a value that stayed coarse would fail a history.
func TestEveryReplicaComesToRestExactlyAtCoarseLevels(t *testing.T) {
	levels := []string{"{background: {precision: 4}}", "{midground: {precision: 0.25}, background: {precision: 1}}", "{midground: {precision: 30}}"}
	// These are no channels, so their small changes are held back.
	const firstField, slowFields = "string nickname = 1;", `
		float thirst = 20 [(ambit.v1.field) = {level: LEVEL_MIDGROUND precision: 1 far_precision: 200}];
		float mood = 21 [(ambit.v1.field) = {level: LEVEL_BACKGROUND precision: 1 far_precision: 180 wrap: 360}];`
	forSeeds(t, 18, func(seed uint64, options Options) error {
		w, err := testworld.With(func(files fstest.MapFS) {
			const groups, fine = "    group_chunks: 5\n", "precision: 1.40625"
			settings, types := files["world.yaml"], files["harbour.proto"]
			settings.Data = append(settings.Data, "levels: "+levels[seed%3]+"\n"...)
			if seed%2 == 0 {
				settings.Data = []byte(strings.ReplaceAll(string(settings.Data), groups, groups+"    loop: {x: 160, y: 160}\n"))
			}
			types.Data = []byte(strings.Replace(string(types.Data), fine, fine+" far_precision: 90", 1))
			types.Data = []byte(strings.Replace(string(types.Data), firstField, firstField+slowFields, 1))
		})
		if err != nil {
			return err
		}
		s := newStroll(seed, w, options)
		return s.judge(s.play)
	})
}

func TestAPositionThatIsCoarserThanItsLevelAllowsFailsAHistory(t *testing.T) {
	for seed := range uint64(20) {
		w, err := testworld.With(func(files fstest.MapFS) { files["world.yaml"].Data = append(files["world.yaml"].Data, coarseLevels...) })
		if err != nil {
			t.Fatal(err)
		}
		s := newStroll(seed, w, Options{})
		// The cluster keeps the world that it was given, and the judge goes by one whose background is four times as fine.
		s.world = new(*w)
		s.world.Maps = nil
		for _, m := range w.Maps {
			finer := new(*m)
			finer.Levels[schema.Background].Precision /= 4
			s.world.Maps = append(s.world.Maps, finer)
		}
		if errors.Is(s.judge(s.play), astray) {
			return
		}
	}
	t.Error("no history failed")
}
