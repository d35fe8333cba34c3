// Stream writes what a gateway sends to a client that sees 10,000 moving entities, and times SDKs on it.
//
//	stream FILE [PROGRAM...]
//
// With programs, it times the Go SDK and each of them in turns, and prints the best of each. docs/conformance.md says
// what such a program does.
package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"text/tabwriter"
	"time"

	"github.com/ambit-net/ambit/client"
)

const (
	timedFrames = 200
	rounds      = 3
	goPasses    = 3
)

type result struct {
	Nanoseconds float64 `json:"ns_per_frame"`
	Allocations float64 `json:"allocs_per_frame"`
	Moves       int     `json:"moves"`
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: stream FILE [PROGRAM...]")
	}
	path, programs := os.Args[1], os.Args[2:]
	messages := generate()
	var file []byte
	for _, message := range messages {
		file = append(binary.LittleEndian.AppendUint32(file, uint32(len(message))), message...)
	}
	err := os.WriteFile(path, file, 0o644)
	if err == nil && len(programs) > 0 {
		err = compare(messages, path, programs)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compare(messages [][]byte, path string, programs []string) error {
	best := make([]result, 1+len(programs))
	keep := func(i int, r result) {
		if best[i].Moves == 0 || r.Nanoseconds < best[i].Nanoseconds {
			best[i] = r
		}
	}
	for range rounds {
		for range goPasses {
			r, err := timeGo(messages)
			if err != nil {
				return err
			}
			keep(0, r)
		}
		for i, program := range programs {
			r, err := timeProgram(program, path)
			if err != nil {
				return fmt.Errorf("%s: %w", program, err)
			}
			if r.Moves != best[0].Moves {
				return fmt.Errorf("%s reports %d moves, and the Go SDK %d", program, r.Moves, best[0].Moves)
			}
			keep(1+i, r)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SDK\tµs a frame\tof Go's time\tallocated in a frame")
	for i, name := range append([]string{"Go"}, programs...) {
		r := best[i]
		fmt.Fprintf(table, "%s\t%.0f\t%.2f\t%v\n", filepath.Base(name), r.Nanoseconds/1000, r.Nanoseconds/best[0].Nanoseconds, r.Allocations)
	}
	return table.Flush()
}

func timeProgram(program, path string) (r result, err error) {
	process := exec.Command(program, path)
	process.Stderr = os.Stderr
	out, err := process.Output()
	if err == nil {
		err = json.Unmarshal(out, &r)
	}
	return r, err
}

type mute struct{}

func (mute) Send([]byte) {}
func (mute) Close()      {}

// sum keeps the compiler from dropping the reads of positions.
var sum float64 //nolint:unused // It is only written.

func timeGo(messages [][]byte) (r result, err error) {
	var gateway client.Receiver
	c, err := client.New("stream", client.Options{Manual: true, Dialer: func(_ string, to client.Receiver) client.Conn {
		gateway = to
		return mute{}
	}})
	if err != nil {
		return r, err
	}
	defer c.Close()
	c.Listen(client.Listener{Move: func(e client.Entity, _ client.Motion) {
		sum += e.At()[0]
		r.Moves++
	}})
	now := startOfTime
	c.Poll(now)
	play := func(messages [][]byte) {
		for _, message := range messages {
			now = now.Add(33 * time.Millisecond)
			gateway.Receive(message)
			c.Poll(now)
		}
	}
	play(messages[:len(messages)-timedFrames])

	var before, after runtime.MemStats
	r.Moves = 0
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	play(messages[len(messages)-timedFrames:])
	r.Nanoseconds = float64(time.Since(began)) / timedFrames
	runtime.ReadMemStats(&after)
	r.Allocations = float64(after.Mallocs-before.Mallocs) / timedFrames
	return r, c.Err()
}
