package replay_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/cmd/recording"
	"github.com/ambit-net/ambit/internal/cmd/replay"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

// circling has six walkers go half-way round a circle in a second. One leaves early and one comes late.
func circling(radius float64) *recording.Recording {
	walks := &recording.Recording{HasYaw: true}
	for walker, life := range [][2]int{{0, 30}, {0, 30}, {0, 30}, {0, 30}, {0, 15}, {10, 30}} {
		track := recording.Track{ID: fmt.Sprint("w", walker)}
		for step := life[0]; step <= life[1]; step++ {
			angle := float64(walker) + float64(step)/10
			at := [3]float64{radius * math.Cos(angle), radius * math.Sin(angle), 0}
			track.Samples = append(track.Samples, recording.Sample{T: float64(step) / 30, At: at, Yaw: math.Mod(angle*100, 360)})
		}
		walks.Tracks = append(walks.Tracks, track)
	}
	return walks
}

func ownCluster(t *testing.T, walks *recording.Recording) *testcluster.Cluster {
	w, err := world.Load(replay.World(walks))
	if err != nil {
		t.Fatal(err)
	}
	w.Limits.CommandTimeout, w.Limits.AuthenticateTimeout = testcluster.Patience/2, testcluster.Patience
	return testcluster.Start(t, testcluster.Config{World: w})
}

func run(t *testing.T, options replay.Options) replay.Report {
	t.Helper()
	report, err := replay.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%+v", report)
	return report
}

func checkPassed(t *testing.T, report replay.Report) {
	t.Helper()
	if err := report.Err(); err != nil || report.HandOvers == 0 || report.Updates == 0 || report.MaxError > 0.01 || report.Latency.P50 == 0 {
		t.Fatalf("%+v", report)
	}
}

func TestARecordingArrivesExactlyAcrossBorders(t *testing.T) {
	t.Parallel()
	walks, played := circling(5), 0
	report := run(t, replay.Options{Recording: walks, Target: bots.Target{URL: ownCluster(t, walks).URL()}, Progress: func(done, _ int) { played = done }})
	checkPassed(t, report)
	if report.Entities != 6 || report.Samples != 161 || played != 161 {
		t.Errorf("played %d samples", played)
	}
}

func TestWhatIsOutOfViewOnAnOperatorsMapIsNotMissingAndNothingIsLeftBehind(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{})
	checkPassed(t, run(t, replay.Options{
		Recording: circling(35),
		Target: bots.Target{
			URL: cluster.URL(), Map: "caves", Type: "Sailor",
			Token: func(user string, role client.Role) (string, error) { return cluster.Token(user, role), nil },
		},
	}))
	if left := testcluster.Do(t, cluster.Dial("ops", client.Server), client.List{Map: "caves"}).Entities; len(left) > 0 {
		t.Errorf("%d entities are left", len(left))
	}
}

func TestATypeThatPlayersCannotSpawnIsAnError(t *testing.T) {
	t.Parallel()
	options := replay.Options{Recording: circling(5), Target: bots.Target{URL: testcluster.Start(t, testcluster.Config{}).URL(), Map: "coast", Type: "Barrel"}}
	if _, err := replay.Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), "cannot spawn a Barrel") {
		t.Fatalf("got %v", err)
	}
}

// tamperingProxy passes messages on, after edit has had each command of a client.
func tamperingProxy(t *testing.T, target string, edit func(*clientpb.Command)) string {
	pump := func(ctx context.Context, from, to *websocket.Conn, change func([]byte) []byte) {
		defer to.CloseNow() //nolint:errcheck // The other half has ended.
		for {
			_, message, err := from.Read(ctx)
			if err != nil || to.Write(ctx, websocket.MessageBinary, change(message)) != nil {
				return
			}
		}
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		near, acceptErr := websocket.Accept(w, r, nil)
		far, _, err := websocket.Dial(t.Context(), target, nil) //nolint:bodyclose // Dial closes it.
		if acceptErr != nil || err != nil {
			return
		}
		go pump(t.Context(), far, near, func(message []byte) []byte { return message })
		pump(t.Context(), near, far, func(message []byte) []byte {
			var m clientpb.ClientMessage
			if m.UnmarshalVT(message) == nil {
				for _, cmd := range m.Commands {
					edit(cmd)
				}
				message, _ = m.MarshalVT()
			}
			return message
		})
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestAReplayNoticesEachKindOfFault(t *testing.T) {
	t.Parallel()
	walks := circling(5)
	first := walks.Tracks[0].Samples
	ping := &clientpb.Command_Ping{Ping: &clientpb.Ping{}}
	for want, edit := range map[string]func(*clientpb.Command){
		"never wrote": func(cmd *clientpb.Command) {
			if set := cmd.GetSet(); set != nil {
				set.At.Z += 0.02
			}
		},
		"stepped back": func(cmd *clientpb.Command) {
			if at := cmd.GetSet().GetAt(); !cmd.Quiet && at.GetX() == first[len(first)-1].At[0] {
				at.X, at.Y = first[0].At[0], first[0].At[1]
			}
		},
		"and not at": func(cmd *clientpb.Command) {
			if cmd.GetSet() != nil {
				cmd.Op = ping
			}
		},
		"the yaw": func(cmd *clientpb.Command) {
			if set := cmd.GetSet(); set != nil {
				set.Fields = nil
			}
		},
		"never removed": func(cmd *clientpb.Command) {
			if cmd.GetDestroy() != nil {
				cmd.Op = ping
			}
		},
		"absent at the end": func(cmd *clientpb.Command) {
			if spawn := cmd.GetSpawn(); spawn != nil && spawn.At.X == first[0].At[0] {
				spawn.At.Z = 1000
			} else if set := cmd.GetSet(); set != nil {
				cmd.Op = ping
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			short := walks
			if want == "absent at the end" {
				short = &recording.Recording{Tracks: walks.Tracks[:2]}
			}
			url := tamperingProxy(t, ownCluster(t, short).URL(), edit)
			if err := run(t, replay.Options{Recording: short, Target: bots.Target{URL: url}, Patience: time.Second}).Err(); err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestRecordedMovementArrivesExactly(t *testing.T) {
	for name, speed := range map[string]float64{"quake_4on4": 128, "crowd_bottleneck": 8, "street_lyon": 32} {
		t.Run(name, func(t *testing.T) {
			file, err := os.Open(testworld.Recording(t, name+".csv"))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			walks, err := recording.Read(name, file)
			if err != nil {
				t.Fatal(err)
			}
			checkPassed(t, run(t, replay.Options{Recording: walks, Target: bots.Target{URL: ownCluster(t, walks).URL()}, Speed: speed}))
		})
	}
}
