package bots_test

import (
	"context"
	"sync"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world"
)

func TestBotsOnALoopingMapKeepToTheirDiscAroundTheCorner(t *testing.T) {
	t.Parallel()
	// Groups of 1 m make a disc of 1.5 m, which a bot crosses in a second.
	w, err := world.Load(bots.World("ring", "maps:\n  ring: {chunk_size: 0.5, group_chunks: 2, loop: {x: 1000, y: 1000}}\n", "Walker", ""))
	if err != nil {
		t.Fatal(err)
	}
	cluster := testcluster.Start(t, testcluster.Config{World: w})
	plan, err := bots.PlanFor(w)
	if err != nil {
		t.Fatal(err)
	}
	wanderers, err := plan.Join(testcluster.Context(t), cluster.URL(), nil, 8)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var walking sync.WaitGroup
	defer walking.Wait()
	defer stop()
	walking.Go(func() { wanderers.Walk(ctx) })
	ops, geometry := cluster.Dial("ops", client.Server), w.Maps[0].Geometry
	last, crossings := map[client.ID]client.Point{}, map[client.ID]int{}
	testcluster.Eventually(t, "each bot has crossed a seam", func() bool {
		for _, e := range testcluster.Do(t, ops, client.List{Map: "ring"}).Entities {
			at := e.MapAt()
			if geometry.Distance(at, client.Point{}) > 2 {
				t.Fatalf("a bot has strayed to %v", at)
			}
			if before, known := last[e.ID()]; known && geometry.Nearest(at, before) != at {
				crossings[e.ID()]++
			}
			last[e.ID()] = at
		}
		return len(crossings) == 8
	})
}
