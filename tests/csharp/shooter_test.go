package csharp

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/shooter/rules"
	shooter "github.com/ambit-net/ambit/examples/shooter/world"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

const frameLength = time.Second / 60

// report is a line of ShooterClient.cs.
type report struct {
	Sent                                                           []string
	ID                                                             string
	Corrections, Scrapes, Shots, BoltsShown, BoltsMatched, Tracers int
}

// player is the C# client's process, which runs one frame for each line that it is given.
type player struct {
	t       *testing.T
	in      io.Writer
	out     *json.Decoder
	arrived []byte
}

func startPlayer(t *testing.T, command string) *player {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "exec "+command)
	cmd.Stderr = os.Stderr
	p := &player{t: t, in: must(cmd.StdinPipe()), out: json.NewDecoder(bufio.NewReader(must(cmd.StdoutPipe())))}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return p
}

func (p *player) Receive(_ time.Time, message []byte) {
	p.arrived = fmt.Appendf(p.arrived, " %x", message)
}

func (p *player) Lost(_ time.Time, cause error) { p.t.Errorf("the connection was lost: %v", cause) }

func (p *player) frame(at time.Duration) (said report) {
	must(fmt.Fprintf(p.in, "%d%s\n", at/(100*time.Nanosecond), p.arrived))
	p.arrived = p.arrived[:0]
	if err := p.out.Decode(&said); err != nil {
		p.t.Fatal(err)
	}
	return said
}

// watcher is a server-role client of the Go SDK, which reads how often the player has been handed over.
type watcher struct{ client.Receiver }

func (w watcher) Receive(_ time.Time, message []byte) { w.Receiver.Receive(message) }
func (w watcher) Lost(_ time.Time, cause error)       { w.Receiver.Lost(cause) }

func handOvers(t *testing.T, cluster *simcluster.Cluster, id client.ID) (count uint64) {
	ops := must(client.New("simulated", client.Options{User: "ops", Role: client.Server, Manual: true, Dialer: func(_ string, to client.Receiver) client.Conn {
		return cluster.Gateways()[0].Dial(watcher{to}, simcluster.Link{})
	}}))
	defer ops.Close()
	answered := false
	ops.Send(client.Get{ID: id}, func(reply client.Reply, err error) {
		answered, count = true, must(reply, err).Entities[0].HandOvers
	})
	if !cluster.RunUntil(2*time.Second, func() bool { ops.Poll(cluster.Now()); return answered }) {
		t.Fatal("the get has no reply")
	}
	return count
}

func TestAMinuteOfHandOversInTheShooterNeedsNoCorrection(t *testing.T) {
	command := os.Getenv("AMBIT_CSHARP_SHOOTER")
	if command == "" {
		t.Skip("AMBIT_CSHARP_SHOOTER is not set; .ci/csharp runs this test")
	}
	forest := must(world.Load(shooter.Files))
	if err := forest.SetLogic((*logic.Declarations)(rules.New(must(rules.ReadWalls(shooter.Files))))); err != nil {
		t.Fatal(err)
	}
	cluster := simcluster.New(simcluster.Config{Env: grain.Env{World: forest, Log: slog.Default()}, Seed: 1, Shards: 3})
	ann := startPlayer(t, command)
	conn := cluster.Gateways()[0].Dial(ann, simcluster.Link{Delay: 75 * time.Millisecond, Jitter: 30 * time.Millisecond})

	var last report
	for start := cluster.Now(); cluster.Now().Sub(start) < time.Minute+time.Second; cluster.RunUntil(frameLength, func() bool { return false }) {
		last = ann.frame(cluster.Now().Sub(start))
		for _, message := range last.Sent {
			conn.Send(must(hex.DecodeString(message)))
		}
	}
	crossings := handOvers(t, cluster, must(client.ParseID(last.ID)))
	t.Logf("%d hand-overs: %+v", crossings, last)
	if last.Corrections != 0 || crossings < 30 || last.Scrapes == 0 {
		t.Error("want no correction, in at least 30 hand-overs and some steps along a wall")
	}
	if last.Shots == 0 || last.BoltsShown != last.Shots || last.BoltsMatched != last.Shots || last.Tracers != last.Shots {
		t.Error("want each predicted bolt to be taken over by the real one, and each rifle shot to be seen")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
