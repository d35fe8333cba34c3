package replay_test

import (
	"math"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/cmd/recording"
	"github.com/ambit-net/ambit/internal/cmd/replay"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

func loopingCluster(t *testing.T, walks *recording.Recording) *testcluster.Cluster {
	w, err := world.Load(replay.LoopingWorld(walks))
	if err != nil {
		t.Fatal(err)
	}
	w.Limits.CommandTimeout, w.Limits.AuthenticateTimeout = testcluster.Patience/2, testcluster.Patience
	return testcluster.Start(t, testcluster.Config{World: w})
}

func TestARecordingAcrossTheCornerOfALoopingMapArrivesExactlyForTheBytesOfAFlatOne(t *testing.T) {
	file, err := os.Open(testworld.Recording(t, "quake_4on4.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	walks, err := recording.Read("quake_4on4", file)
	if err != nil {
		t.Fatal(err)
	}
	// The two play at once, so that a busy machine skips as many samples in each.
	const speed = 48
	flatOptions := replay.Options{Recording: walks, Target: bots.Target{URL: ownCluster(t, walks).URL()}, Speed: speed}
	loopOptions := replay.Options{Recording: walks, Target: bots.Target{URL: loopingCluster(t, walks).URL()}, Speed: speed, AcrossCorner: true}
	var flat replay.Report
	var flatErr error
	var playing sync.WaitGroup
	playing.Go(func() { flat, flatErr = replay.Run(t.Context(), flatOptions) })
	looping := run(t, loopOptions)
	playing.Wait()
	if flatErr != nil {
		t.Fatal(flatErr)
	}
	checkPassed(t, flat)
	checkPassed(t, looping)
	t.Logf("%.2f bytes an update on the flat map, and %.2f across the corner", flat.BytesPerUpdate, looping.BytesPerUpdate)
	if looping.SeamCrossings < looping.Updates/20 || math.Abs(looping.BytesPerUpdate/flat.BytesPerUpdate-1) > 0.1 {
		t.Errorf("flat: %+v\nlooping: %+v", flat, looping)
	}
}

func TestARecordingThatCrossesSeamsArrivesExactly(t *testing.T) {
	t.Parallel()
	walks := circling(5)
	report := run(t, replay.Options{Recording: walks, Target: bots.Target{URL: loopingCluster(t, walks).URL()}})
	checkPassed(t, report)
	if report.SeamCrossings == 0 {
		t.Error("no seam was crossed")
	}
}

func TestAFlatMapHasNoCornerToLayARecordingAcross(t *testing.T) {
	t.Parallel()
	walks := circling(5)
	_, err := replay.Run(t.Context(), replay.Options{Recording: walks, Target: bots.Target{URL: ownCluster(t, walks).URL()}, AcrossCorner: true})
	if err == nil || !strings.Contains(err.Error(), "does not loop") {
		t.Fatalf("got %v", err)
	}
}

func TestAReplayNoticesATeleport(t *testing.T) {
	t.Parallel()
	walks := circling(5)
	cluster := loopingCluster(t, walks)
	ops := cluster.Dial("ops", client.Server)
	var once sync.Once
	ops.Listen(client.Listener{Move: func(e client.Entity, _ client.Motion) {
		once.Do(func() { ops.Send(client.Teleport{ID: e.ID(), At: e.At()}, nil) })
	}})
	testcluster.Do(t, ops, client.View{Map: replay.MapName})
	report := run(t, replay.Options{Recording: walks, Target: bots.Target{URL: cluster.URL()}, Speed: 0.25})
	if report.Teleports == 0 || report.Err() == nil {
		t.Fatalf("%+v", report)
	}
}
