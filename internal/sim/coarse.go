package sim

import (
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/fstest"

	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A precision changes how every track is coded, so each kind of history has its world in two forms. The model demands
// exact positions at rest. Until then, each position that a client is sent must be near one that a group has published.

const (
	astray guaranteeError = "a moving entity's position was true to within half its level's precision"

	coarseShare  = 0.3
	coarseLevels = "\nlevels: {midground: {precision: 0.5}, background: {precision: 4}}\n"
)

func isCoarse(seed uint64) bool { return rand.New(rand.NewPCG(seed, 11)).Float64() < coarseShare }

// worldForms is a world as its files have it, and with coarseLevels. Each is loaded once.
type worldForms struct{ exact, coarse func() *world.World }

// formsOf takes nil for a world with no game logic.
func formsOf(files fs.FS, folder string, rules func() *game.Logic) worldForms {
	load := func(moreSettings string) func() *world.World {
		return sync.OnceValue(func() *world.World {
			copied := fstest.MapFS{}
			for _, entry := range valueOf(fs.ReadDir(files, folder)) {
				copied[entry.Name()] = &fstest.MapFile{Data: valueOf(fs.ReadFile(files, folder+"/"+entry.Name()))}
			}
			copied["world.yaml"].Data = append(copied["world.yaml"].Data, moreSettings...)
			w := valueOf(world.Load(copied))
			if rules != nil {
				must(w.SetLogic((*logic.Declarations)(rules())))
			}
			return w
		})
	}
	return worldForms{load(""), load(coarseLevels)}
}

func (f worldForms) of(seed uint64) *world.World {
	if isCoarse(seed) {
		return f.coarse()
	}
	return f.exact()
}

// trails holds every position that has been published, by entity. It is nil in a world with no precision.
type trails map[uint64][]schema.Steps

func (t trails) extend(delta *nodepb.Delta) {
	const fixed = 5 // A packed move starts with an id, x, y, z and the count of its fields.
	if t == nil {
		return
	}
	for _, e := range slices.Concat(delta.GetEntities(), delta.GetDeparted()) {
		t[e.GetId()] = append(t[e.GetId()], schema.Steps{e.GetX(), e.GetY(), e.GetZ()})
	}
	for moves := delta.GetMoves(); len(moves) > 0; moves = moves[fixed+2*moves[fixed-1]:] {
		t[uint64(moves[0])] = append(t[uint64(moves[0])], schema.Steps(moves[1:4]))
	}
}

// checkMove leaves out a client's own entities, which are where the client has put them.
func (t *trial) checkMove(w *witness, event replica.Event) {
	e := event.Entity
	if t.trails == nil || event.Kind != replica.Move || e.Owner == w.user {
		return
	}
	rules, at := valueOf(t.world.Map(e.Map)), e.Type.Metres(e.At)
	allowed := rules.Levels[e.Level].Precision/2 + e.Type.Precision/2
	for _, steps := range t.trails[e.ID] {
		var worst float64
		for axis, published := range e.Type.Metres(steps) {
			worst = max(worst, math.Abs(gap(rules, axis, at[axis], published)))
		}
		if worst <= allowed {
			return
		}
	}
	t.fail(astray, "%s has %x at %v, at the level %v", w.user, e.ID, at, e.Level)
}
