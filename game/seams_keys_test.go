package game_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
)

// An SDK knows an entity's map, and so could wrap a move, only while it holds the entity.
func TestAKeyHoldsForAMoveBeyondThePeriodWhetherOrNotItsSenderSeesTheEntity(t *testing.T) {
	f := newGlobe(t, nil)
	wolf := f.put("Wolf", "range", client.Point{})
	keyed := client.WithKey("once", client.Set{ID: wolf, At: &client.Point{-3}})
	f.do(keyed)
	f.do(client.Set{ID: wolf, At: &client.Point{5}})
	f.do(client.View{Map: "range"})
	f.Run(time.Second)
	f.do(keyed)
	f.expectAt("the wolf", wolf, client.Point{5})
}

// A game keeps the place of a keyed command in the map's coordinates, and converts the place for each repeat. The sum
// with the origin then differs in its last bits, and after a lap it is another image.
func TestAKeyHoldsForTheSamePlaceFromAnotherOriginOrLap(t *testing.T) {
	for _, onMap := range []string{"yard", "range"} {
		f := newGlobe(t, nil)
		wolf, first := f.put("Wolf", onMap, client.Point{}), ""
		for _, from := range []client.Point{{}, {1000, -77.7, 0.3}, {-4_000_000.1, 800, 1234.56}} {
			if err := f.server.SetOrigin(from); err != nil {
				t.Fatal(err)
			}
			f.do(client.View{Map: onMap})
			// The place is half a step from a border between groups, and on a seam.
			at := f.server.Coordinates().FromMap(onMap, client.Point{19.995, 0.1, 0})
			spawn := client.Spawn{Type: "Wolf", Map: onMap, At: at}
			got := fmt.Sprint(
				f.do(client.WithKey("spawn", spawn)).ID,
				f.do(client.WithKey("transact", client.Transact{Commands: []client.Command{spawn}})).Replies[0].ID,
			)
			f.do(client.WithKey("teleport", client.Teleport{ID: wolf, Map: onMap, At: at}))
			first = cmp.Or(first, got)
			expect(t, fmt.Sprint("the spawns on ", onMap, " from ", from), got, first)
		}
	}
}

func TestAKeyHoldsForAMoveFromAnotherOrigin(t *testing.T) {
	f := newGlobe(t, nil)
	wolf := f.put("Wolf", "yard", client.Point{})
	f.do(client.WithKey("once", client.Set{ID: wolf, At: &client.Point{0.1}}))
	if err := f.server.SetOrigin(client.Point{1000}); err != nil {
		t.Fatal(err)
	}
	f.do(client.WithKey("once", client.Set{ID: wolf, At: &client.Point{-999.9}}))
	if _, err := f.Do(f.server, client.WithKey("once", client.Set{ID: wolf, At: &client.Point{-999.899}})); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a move to a place a millimetre away passes for a repeat: %v", err)
	}
}

// A client's coordinates run on with each lap, and an SDK cannot wrap them in every command.
func TestCommandsWorkAfterAnyNumberOfLaps(t *testing.T) {
	const laps = 400 * 1e9
	f := newGlobe(t, nil)
	wolf := f.do(client.WithKey("spawn", client.Spawn{Type: "Wolf", Map: "range", At: client.Point{laps + 1}})).ID
	f.expectAt("a keyed spawn", wolf, client.Point{1})
	f.do(client.WithKey("set", client.Set{ID: wolf, At: &client.Point{laps + 2}}))
	f.expectAt("a keyed move", wolf, client.Point{2})
	f.do(client.Teleport{ID: wolf, At: client.Point{-laps - 3}})
	f.expectAt("a teleport with no map", wolf, client.Point{397})
	f.Run(time.Second)
	for box, want := range map[[2]client.Point]int{
		{{laps - 5, -1, -1}, {laps + 5, 1, 1}}: 1, {{laps - 2, -1, -1}, {laps + 5, 1, 1}}: 0, {{-laps, -1, -1}, {laps, 1, 1}}: 1,
	} {
		if got := len(f.do(client.List{Map: "range", Box: &box}).Entities); got != want {
			t.Errorf("the box %v has %d entities, want %d", box, got, want)
		}
	}
	for _, refused := range []client.Command{
		client.Teleport{ID: wolf, At: client.Point{1e13}},
		client.Teleport{ID: wolf, Map: "ring", At: client.Point{0, laps}},
		client.WithKey("far", client.Spawn{Type: "Wolf", Map: "range", At: client.Point{math.NaN()}}),
		client.List{Map: "range", Box: &[2]client.Point{{}, {math.Inf(1)}}},
	} {
		if _, err := f.Do(f.server, refused); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("%v gives %v", refused, err)
		}
	}
}
