//go:build unix

package shard

import (
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/relay"
)

// childNATS makes the test binary a shard of counters, which runs until its input ends.
const childNATS = "SHARD_TEST_CHILD_NATS"

func TestMain(m *testing.M) {
	url := os.Getenv(childNATS)
	if url == "" {
		m.Run()
		return
	}
	w := testworld.Load()
	conn, err := relay.Connect(relay.Config{World: w.Name, Name: relay.NewName("child"), Secret: "secret", URL: url})
	if err == nil {
		_, err = Start(Config{World: w, Relay: conn, NewGrain: newCounter})
	}
	if err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (r *rig) startChild() *os.Process {
	binary, err := os.Executable()
	r.must(err)
	child := exec.CommandContext(r.Context(), binary)
	child.Env, child.Stderr = append(os.Environ(), childNATS+"="+r.server.URL()), os.Stderr
	_, err = child.StdinPipe()
	r.must(err)
	r.must(child.Start())
	r.Cleanup(func() { _ = child.Wait() })
	return child.Process
}

func TestAFrozenShardIsReplacedAndThenRejoinsWithNothingStale(t *testing.T) {
	r := newRig(t, relay.ServerConfig{Listen: "127.0.0.1:0"})
	child, other, grains := r.startChild(), r.launch(Config{}), keys(90)
	r.until("both serve", func() bool { return other.Members() == 2 })
	r.ask(write(""), grains...)

	r.must(child.Signal(syscall.SIGSTOP))
	r.agree(other)
	r.insist(write(""), grains...)
	want := r.ask(touch(), grains...)
	// Half of the grains leave memory, so the child gets no migration to replace the copy that it still has.
	for runner := range other.activeRunners {
		if runner.key.Cell[0]/4%2 == 1 {
			runner.activation.Retire()
		}
	}

	r.must(child.Signal(syscall.SIGCONT))
	r.until("the child has its share back", func() bool {
		return other.Members() == 2 && !slices.ContainsFunc(other.Grains(), func(g GrainStats) bool { return !other.node.Owns(g.Key) })
	})
	for key, got := range r.insist(touch(), grains...) {
		if got.stored != want[key].stored {
			t.Errorf("%s answered with %d writes, want %d", key, got.stored, want[key].stored)
		}
	}
	if groupsOn(other) == len(grains) {
		t.Error("the child has no groups")
	}
}
