package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

const answerTimeout = time.Minute

// playerProgram is another SDK's player. One process plays case after case, and is started again if it fails.
type playerProgram struct {
	// command is for sh, in the repository's root.
	command string
	process *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
}

func (p *playerProgram) start() error {
	process := exec.Command("sh", "-c", "exec "+p.command)
	process.Dir, process.Stderr = "../..", os.Stderr
	in, err := process.StdinPipe()
	if err != nil {
		return err
	}
	out, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err == nil {
		p.process, p.in, p.out = process, in, json.NewDecoder(out)
	}
	return err
}

// stop lets the player end by itself, so that a sanitizer's report of a leak is not cut off.
func (p *playerProgram) stop() error {
	process := p.process
	if process == nil {
		return nil
	}
	p.process = nil
	defer time.AfterFunc(answerTimeout, func() { _ = process.Process.Kill() }).Stop()
	_ = p.in.Close()
	return process.Wait()
}

func (p *playerProgram) play(a action) (said answer, err error) {
	if p.process == nil {
		if err := p.start(); err != nil {
			return said, err
		}
	}
	process := p.process.Process
	defer time.AfterFunc(answerTimeout, func() { _ = process.Kill() }).Stop()
	if _, err = io.WriteString(p.in, jsonOf(a)+"\n"); err == nil {
		err = p.out.Decode(&said)
	}
	if err != nil {
		return said, fmt.Errorf("the player gave no answer: %w (its exit: %v)", err, p.stop()) //nolint:errorlint // The exit may be nil.
	}
	return said, nil
}
