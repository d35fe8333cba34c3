package demo_test

import (
	"errors"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/cli"
	"github.com/ambit-net/ambit/internal/cmd/demo"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// play starts the demo, and puts a player on the meadow.
func play(t *testing.T, bots int, at client.Point) (*client.Client, client.Entity) {
	w, err := world.Load(demo.World())
	if err == nil {
		err = w.SetLogic((*logic.Declarations)(demo.Logic()))
	}
	if err != nil {
		t.Fatal(err)
	}
	cluster := testcluster.Start(t, testcluster.Config{World: w})
	if err := demo.Populate(testcluster.Context(t), cluster.Dial("ops", client.Server), bots); err != nil {
		t.Fatal(err)
	}
	ada := cluster.Dial("ada", client.Player)
	id := testcluster.Do(t, ada, client.Spawn{Type: "Player", Map: "meadow", At: at}).ID
	testcluster.Do(t, ada, client.View{Follow: id})
	if err := ada.WaitSynced(testcluster.Context(t)); err != nil {
		t.Fatal(err)
	}
	me, _ := ada.Entity(id)
	return ada, me
}

func botsInView(c *client.Client) (bots []client.Entity) {
	for _, e := range c.Entities() {
		if e.Type() == "Bot" {
			bots = append(bots, e)
		}
	}
	return bots
}

func TestBotsWalkAtEveryLevel(t *testing.T) {
	ada, _ := play(t, cli.DefaultDemoBots, client.Point{})
	first, walked := map[client.Entity]client.Point{}, map[client.Level]bool{}
	testcluster.Eventually(t, "a bot has moved at each level", func() bool {
		for _, bot := range botsInView(ada) {
			if from, met := first[bot]; !met {
				first[bot] = bot.At()
			} else if bot.At() != from {
				walked[bot.Level()] = true
			}
		}
		return len(walked) == 3
	})
}

func TestAPortalTakesOnlyThoseWhoStandInIt(t *testing.T) {
	ada, me := play(t, 0, client.Point{22, 20, 0})
	travel := client.Call{ID: me.ID(), Method: "Travel"}
	testcluster.Do(t, ada, travel)
	testcluster.Eventually(t, "the player is in the cavern", func() bool { return me.Map() == "cavern" })
	if _, err := ada.Do(t.Context(), travel); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("away from the portal: %v", err)
	}
}

func TestThereIsOneCrowdAtATime(t *testing.T) {
	ada, _ := play(t, 0, client.Point{})
	fountain, _ := ada.Named("meadow", "fountain")
	summon := client.Call{ID: fountain.ID(), Method: "Summon"}
	testcluster.Do(t, ada, summon)
	testcluster.Eventually(t, "most of the crowd is in view", func() bool { return len(botsInView(ada)) > demo.CrowdSize*3/4 })
	if _, err := ada.Do(t.Context(), summon); !errors.Is(err, client.ErrConflict) {
		t.Errorf("a second crowd: %v", err)
	}
}
