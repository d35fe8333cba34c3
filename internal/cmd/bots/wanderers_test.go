package bots_test

import (
	"context"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func TestBotsWalkAndTakeUpTheirEntitiesAgain(t *testing.T) {
	t.Parallel()
	w := testworld.Load()
	w.Linger = testcluster.Patience
	cluster := testcluster.Start(t, testcluster.Config{World: w})
	plan, err := bots.PlanFor(w)
	if err != nil {
		t.Fatal(err)
	}
	ops := cluster.Dial("ops", client.Server)
	places := func() map[client.ID]client.Point {
		found := map[client.ID]client.Point{}
		for _, e := range testcluster.Do(t, ops, client.List{Map: w.Maps[0].Name}).Entities {
			found[e.ID()] = e.At()
		}
		return found
	}
	for range 2 {
		wanderers, err := plan.Join(testcluster.Context(t), cluster.URL(), nil, 3)
		if err != nil {
			t.Fatal(err)
		}
		start := places()
		ctx, stop := context.WithCancel(t.Context())
		var walking sync.WaitGroup
		walking.Go(func() { wanderers.Walk(ctx) })
		testcluster.Eventually(t, "there are three, and each has walked a metre", func() bool {
			now, walked := places(), 0
			for id, at := range now {
				if from, known := start[id]; known && math.Hypot(at[0]-from[0], at[1]-from[1]) > 1 {
					walked++
				}
			}
			return walked == 3 && len(now) == 3
		})
		stop()
		walking.Wait()
	}
}

func TestAWorldWithNothingToWalkSaysSo(t *testing.T) {
	w, err := testworld.With(func(files fstest.MapFS) {
		files["harbour.proto"].Data = []byte(`syntax = "proto3"; import "ambit/v1/options.proto"; message Rock { option (ambit.v1.entity) = {}; }`)
		files["world.yaml"].Data = []byte("name: quarry\nmaps: {pit: {}}")
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := bots.PlanFor(w); err == nil || !strings.Contains(err.Error(), "player_spawns") {
		t.Errorf("got %v", err)
	}
}
