package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 5 * time.Second
)

// Process is a server under measurement.
type Process struct {
	Name string
	URL  string
	cmd  *exec.Cmd
	in   io.WriteCloser
	kill context.CancelFunc
}

// Start runs a server, writes it a line, and waits until it prints "ready url=" and its URL.
// The server must end when its input does. With cpus, a list for taskset, it runs on those alone.
func Start(ctx context.Context, name, cpus string, command []string, firstLine []byte) (*Process, error) {
	if cpus != "" {
		command = append([]string{"taskset", "-c", cpus}, command...)
	}
	ctx, kill := context.WithCancel(ctx)
	p := &Process{Name: name, cmd: exec.CommandContext(ctx, command[0], command[1:]...), kill: kill} //nolint:gosec // Our own servers.
	p.cmd.Stderr = os.Stderr
	out, err := p.cmd.StdoutPipe()
	if err == nil {
		p.in, err = p.cmd.StdinPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		kill()
		return nil, fmt.Errorf("starting the %s server: %w", name, err)
	}
	defer time.AfterFunc(startTimeout, kill).Stop()
	p.tell(string(firstLine))
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if url, ready := strings.CutPrefix(lines.Text(), "ready url="); ready {
			p.URL = url
			return p, nil
		}
	}
	p.Stop()
	return nil, fmt.Errorf("the %s server ended before it was ready", name)
}

// tell writes a line to the server. It ignores failure: a server that has died shows that in other ways.
func (p *Process) tell(line string) { _, _ = io.WriteString(p.in, line+"\n") }

// Stop ends the process.
func (p *Process) Stop() {
	defer p.kill()
	defer time.AfterFunc(stopTimeout, p.kill).Stop()
	_ = p.in.Close()
	_ = p.cmd.Wait()
}

func procFields(pid int, file string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	return strings.Fields(string(text))
}

func numberAt(fields []string, i int) int64 {
	if i >= len(fields) {
		return 0
	}
	n, _ := strconv.ParseInt(fields[i], 10, 64)
	return n
}

func (p *Process) cpu() time.Duration { return cpuOf(p.cmd.Process.Pid) }

// cpuOf returns the time that a process's threads have run, in the kernel too. It is zero off Linux.
func cpuOf(pid int) time.Duration {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	var total int64
	for _, thread := range threads {
		total += numberAt(procFields(pid, "task/"+thread.Name()+"/schedstat"), 0)
	}
	if total == 0 {
		// A kernel without scheduler statistics still counts hundredths of a second.
		stat := procFields(pid, "stat")
		return time.Duration(numberAt(stat, 13)+numberAt(stat, 14)) * 10 * time.Millisecond
	}
	return time.Duration(total)
}

// rss returns the process's resident bytes. It is zero off Linux.
func (p *Process) rss() int64 {
	return numberAt(procFields(p.cmd.Process.Pid, "statm"), 1) * int64(os.Getpagesize())
}
