package rules

import (
	"errors"
	"io/fs"
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/examples/shooter/world"
)

// The camp's east wall has its faces at x = 6.5 and 7.5, and runs from y = -2 to 2.
const eastWall = 6.5

func TestAWallStopsAPlayerAlikeOnBothSides(t *testing.T) {
	h := newHunt(t, false)
	ada := h.join("ada", -4, 1)
	furthest := 0.0
	h.OnFrame(func(time.Time) { furthest = max(furthest, ada.drawnAt()[0]) })
	ada.stick.X = 1
	h.Run(4 * time.Second)
	if x := ada.me.At()[0]; x != eastWall-playerRadius || math.Abs(furthest-x) > 0.001 {
		t.Errorf("ada stopped at %v, and was drawn as far as %v", x, furthest)
	}
	ada.stick.Y = -1
	h.Run(2 * time.Second)
	if x := ada.me.At()[0]; x < eastWall+1 || ada.players.Corrections() > 0 {
		t.Errorf("ada should slide round the wall, and is at %v after %d corrections", ada.me.At(), ada.players.Corrections())
	}
}

func TestAStrafingRifleHitsARunningWolfWhereItIsDrawn(t *testing.T) {
	h := newHunt(t, false)
	ada, bob := h.join("ada", 10, -13), h.join("bob", -10, -24)
	tracers := 0
	bob.manager.Listen(predict.Listener{Call: func(client.Called) { tracers++ }})
	// The wolf runs at bob, across ada's line of fire.
	wolf := ada.sees(h.wolf(-10, -4))
	h.await("the wolf is in the open", func() bool { return ada.manager.At(wolf)[1] < -9 })
	ada.stick.Y = 1
	for range 3 {
		h.Run(12 * frame)
		ada.Send(ada.aim(world.CallPlayerFireRifle, ada.manager.At(wolf)), nil)
	}
	h.Run(time.Second)
	if left := h.all(world.TypeWolf); len(left) > 0 || ada.me.Kills() != 1 || tracers != 3 {
		t.Errorf("%d wolves are left, ada has %d kills, and bob saw %d tracers", len(left), ada.me.Kills(), tracers)
	}
}

func TestABoltShowsAtTheClickAndLandsOnAWolfTwoBordersAway(t *testing.T) {
	h := newHunt(t, false)
	ada, bob := h.join("ada", -3, -22), h.join("bob", 5, -20)
	h.sleepingWolf(18, -22)
	hers, his := ada.landings(), bob.landings()
	if bolt := ada.loose(client.Point{18, -22, 0}); bolt.At() != ada.drawnAt() {
		t.Errorf("in the frame of the click, the bolt is at %v", bolt.At())
	}
	h.Run(2 * time.Second)
	hit := client.Point{18 - wolfRadius - boltRadius, -22, 0}
	if len(*hers) != 1 || len(*his) != 1 || distance((*hers)[0], hit) > 0.05 || distance((*his)[0], hit) > 0.05 {
		t.Errorf("the bolt hit at %v; ada saw it land at %v, and bob at %v", hit, *hers, *his)
	}
	if left := h.all(world.TypeWolf); len(left) > 0 || ada.me.Kills() != 1 {
		t.Errorf("%d wolves are left, and ada has %d kills", len(left), ada.me.Kills())
	}
}

func TestAWallStopsBothWeapons(t *testing.T) {
	h := newHunt(t, false)
	ada := h.join("ada", 0, 0)
	behind := client.Point{9, 0, 0}
	wolf, landings := h.sleepingWolf(behind[0], behind[1]), ada.landings()
	must(h.Do(ada.Client, ada.aim(world.CallPlayerFireRifle, behind)))
	ada.loose(behind)
	h.Run(2 * time.Second)
	if health := (world.WolfView{Entity: h.get(wolf).Entity}).Health(); health != 60 || len(*landings) != 1 || (*landings)[0][0] != eastWall {
		t.Errorf("the wolf has %d health, and the bolt landed at %v", health, *landings)
	}
}

func TestABoltThatHitsNothingEndsWhereNobodyWatches(t *testing.T) {
	h := newHunt(t, false)
	h.do(client.Spawn{Type: world.TypeBolt, Map: world.MapForest, At: client.Point{-30, -24, 0}})
	h.Run(time.Second)
	if bolts := h.all(world.TypeBolt); len(bolts) != 1 || bolts[0].At()[0] < -15 {
		t.Fatalf("after a second the bolts are %v", bolts)
	}
	h.Run(time.Second)
	if bolts := h.all(world.TypeBolt); len(bolts) > 0 {
		t.Errorf("a bolt has outlived its lifetime, at %v", bolts[0].At())
	}
}

func TestAWolfChasesAcrossBordersAndRoundAWall(t *testing.T) {
	h := newHunt(t, false)
	ada := h.join("ada", -2, 0)
	wolf := h.wolf(18, 0)
	h.await("ada is bitten", func() bool { return ada.me.Health() < fullHealth })
	if got := h.get(wolf); got.HandOvers == 0 || distance(got.At(), ada.me.At()) > biteReach+0.01 {
		t.Errorf("the wolf bit from %v, after %d hand-overs", got.At(), got.HandOvers)
	}
}

func TestADeadPlayerCanNeitherWalkNorShootAndComesBack(t *testing.T) {
	h := newHunt(t, false)
	ada := h.join("ada", 30, -23)
	h.wolf(32, -23)
	h.await("ada is dead", func() bool { return ada.me.Health() == 0 })
	fell := ada.drawnAt()
	ada.stick.X = -1
	for _, weapon := range []func(client.ID, world.Aim) client.Call{world.CallPlayerFireRifle, world.CallPlayerFireCrossbow} {
		if _, err := h.Do(ada.Client, ada.aim(weapon, camp)); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("a dead player's shot gives %v", err)
		}
	}
	h.Run(time.Second)
	if ada.drawnAt() != fell || ada.me.At() != fell {
		t.Errorf("ada fell at %v, is at %v, and is drawn at %v", fell, ada.me.At(), ada.drawnAt())
	}
	h.await("ada is alive, and has walked from the camp to its west wall", func() bool {
		return ada.me.Health() == fullHealth && ada.me.At() == client.Point{playerRadius - eastWall, 0, 0}
	})
}

func TestAPlayerCannotCallWhatOnlyRulesMay(t *testing.T) {
	h := newHunt(t, false)
	ada := h.join("ada", 0, 0)
	wolf := ada.sees(h.sleepingWolf(9, 0))
	for _, call := range []client.Call{world.CallWolfWound(wolf.ID(), world.Blow{Damage: 60}), world.CallPlayerBite(ada.me.ID())} {
		if _, err := h.Do(ada.Client, call); !errors.Is(err, client.ErrForbidden) {
			t.Errorf("%s gives %v", call.Method, err)
		}
	}
}

func TestADenBreedsOnlyWhileAPlayerIsNear(t *testing.T) {
	h := newHunt(t, true)
	ada := h.join("ada", 0, 0)
	h.Run(5 * time.Second)
	if wolves := h.all(world.TypeWolf); len(wolves) > 0 {
		t.Fatalf("%d wolves were bred with ada in the camp", len(wolves))
	}
	h.do(client.Teleport{ID: ada.me.ID(), At: client.Point{18, 12, 0}})
	h.await("ada is bitten", func() bool { return ada.me.Health() < fullHealth })
}

func TestClientsGetTheWallsThatTheRulesHave(t *testing.T) {
	h := newHunt(t, false)
	ada := h.join("ada", 0, 0)
	// This is how a store looks once its file of walls has been edited.
	stale := h.do(client.Get{Map: world.MapForest, Name: "barn"}).Entities[0].ID()
	h.do(client.Set{ID: stale, At: &client.Point{3, 3, 0}, Fields: client.Fields{world.FieldWallWidth: 1}})
	h.do(client.Hide{ID: stale})
	h.do(client.Spawn{Type: world.TypeWall, Map: world.MapForest, Name: "demolished"})
	h.Run(3 * time.Second)

	held := map[Wall]bool{}
	for _, e := range ada.Entities() {
		if wall := (world.WallView{Entity: e}); e.Type() == world.TypeWall {
			held[Wall{e.Name(), e.At(), [2]float64{wall.Width() / 2, wall.Depth() / 2}}] = true
		}
	}
	for _, wall := range h.walls {
		if !held[wall] {
			t.Errorf("ada lacks %v", wall)
		}
	}
	if len(held) != len(h.walls) {
		t.Errorf("ada holds %d walls, and the rules have %d", len(held), len(h.walls))
	}
}

func TestAWallWithNoSizeIsRefusedByName(t *testing.T) {
	files := fstest.MapFS{"forest.csv": {Data: []byte("name,type,x,y,z,width\nsliver,Wall,1,1,0,3\n")}}
	for _, name := range []string{"world.yaml", "shooter.proto"} {
		files[name] = &fstest.MapFile{Data: must(fs.ReadFile(world.Files, name))}
	}
	if _, err := ReadWalls(files); err == nil || !strings.Contains(err.Error(), "sliver") {
		t.Errorf("got %v", err)
	}
}
