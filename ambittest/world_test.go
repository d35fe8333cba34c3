package ambittest_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

var meadow = os.DirFS("testdata/meadow")

func TestTheSameSeedGivesTheSameHistoryOnOneGoroutine(t *testing.T) {
	play := func(seed uint64) (history []string) {
		w := must(ambittest.New(ambittest.Config{World: meadow, Logic: hopping(), Shards: 3, Loss: 0.05, Seed: seed}))
		goroutines := runtime.NumGoroutine()
		c := must(w.Connect("keeper", client.Server, ambittest.Link{RoundTrip: 80 * time.Millisecond, Jitter: 30 * time.Millisecond, Loss: 0.05}))
		c.Listen(client.Listener{Move: func(e client.Entity, _ client.Motion) {
			history = append(history, fmt.Sprint(w.Now(), e.At()))
		}})
		must(w.Do(c, client.View{Follow: must(w.Do(c, client.Spawn{Type: "Hare", Map: "meadow"})).ID}))
		w.Run(4 * time.Second)
		w.CrashShard(1)
		w.Run(8 * time.Second)
		if now := runtime.NumGoroutine(); now > goroutines {
			t.Errorf("goroutines went from %d to %d", goroutines, now)
		}
		return history
	}
	if first := play(1); len(first) < 50 || !slices.Equal(first, play(1)) || slices.Equal(first, play(2)) {
		t.Errorf("a history of %d moves does not follow from its seed", len(first))
	}
}

func TestALinkDelaysAsItSays(t *testing.T) {
	const ms, frame = time.Millisecond, ambittest.FrameLength
	for _, c := range []struct {
		link        ambittest.Link
		least, most time.Duration
	}{
		{ambittest.Link{}, 0, 0},
		{ambittest.Link{RoundTrip: 150 * ms}, 150 * ms, 150 * ms},
		{ambittest.Link{RoundTrip: 150 * ms, Jitter: 30 * ms}, 150 * ms, 200 * ms},
		{ambittest.Link{RoundTrip: 150 * ms, Loss: 0.3}, 150 * ms, 450 * ms},
	} {
		w := must(ambittest.New(ambittest.Config{World: meadow}))
		ann := must(w.Connect("ann", client.Player, c.link))
		var trips []time.Duration
		for range 200 {
			sent := w.Now()
			must(w.Do(ann, client.Ping{}))
			trips = append(trips, w.Now().Sub(sent))
		}
		// A reply is seen in the next frame.
		if (slices.Min(trips)-c.least).Abs() > frame+ms || (slices.Max(trips)-c.most).Abs() > frame+ms {
			t.Errorf("%+v: pings took %v to %v", c.link, slices.Min(trips), slices.Max(trips))
		}
	}
}

func TestACrashStopsTheWorldUntilItFailsOverAndKeepsWhatWasAcknowledged(t *testing.T) {
	w := must(ambittest.New(ambittest.Config{World: meadow}))
	c := must(w.Connect("keeper", client.Server, ambittest.Link{}))
	id := must(w.Do(c, client.Spawn{Type: "Hare", Map: "meadow", Fields: client.Fields{"ears": 7}})).ID
	w.CrashShard(0)
	crashed := w.Now()
	hare := must(w.Do(c, client.Get{ID: id})).Entities[0]
	if took := w.Now().Sub(crashed); took < time.Second || hare.Field("ears").Float() != 7 {
		t.Errorf("after %v the ears are %v", took, hare.Field("ears"))
	}
}

func TestACutClientComesBackAfterTheOutage(t *testing.T) {
	w := must(ambittest.New(ambittest.Config{World: meadow}))
	c := must(w.Connect("ann", client.Player, ambittest.Link{}))
	resumed, cut := false, w.Now()
	c.Listen(client.Listener{Resumed: func() { resumed = true }})
	w.Cut(c, 5*time.Second)
	if !w.Until(func() bool { return resumed }) || w.Now().Sub(cut) < 5*time.Second {
		t.Errorf("resumed is %v after %v", resumed, w.Now().Sub(cut))
	}
	c.Close()
	if _, err := w.Do(c, client.Ping{}); !errors.Is(err, client.ErrClosed) {
		t.Errorf("a closed client gave %v", err)
	}
	if w.Until(func() bool { return false }) {
		t.Error("a wait for nothing succeeded")
	}
}

func TestMistakesAreToldWithTheirCause(t *testing.T) {
	var misspelt game.Logic
	misspelt.OnSpawn("Hair", func(game.Context, game.Entity) {})
	for want, config := range map[string]ambittest.Config{
		"Config.World": {}, "world.yaml": {World: fstest.MapFS{}},
		"Config.Loss": {World: meadow, Loss: 1}, "Hair": {World: meadow, Logic: &misspelt},
	} {
		if _, err := ambittest.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
	w := must(ambittest.New(ambittest.Config{World: meadow}))
	if _, err := w.Connect("", client.Player, ambittest.Link{}); err == nil || !strings.Contains(err.Error(), "name") {
		t.Errorf("a user with no name got %v", err)
	}
	w.OnFrame(func(time.Time) { w.Run(time.Second) })
	defer func() {
		if why := fmt.Sprint(recover()); !strings.Contains(why, "cannot let time pass") {
			t.Errorf("waiting within a frame gave %s", why)
		}
	}()
	w.Run(time.Second)
}
