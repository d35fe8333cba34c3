//go:build unix

package gen_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// reader follows a page: it runs the sh blocks in one shell, writes a block whose first line names a file, and
// applies the diffs.
type reader struct {
	t *testing.T
	// dir is where the shell is. The log has all that the shell and its jobs have printed.
	dir, log string
	shellIn  io.Writer
	shellOut *bufio.Reader
}

// newReader starts the shell in a process group of its own, which ends with the test, background jobs and all.
func newReader(t *testing.T) *reader {
	r := &reader{t: t, dir: t.TempDir(), log: filepath.Join(t.TempDir(), "log")}
	shell := exec.Command("bash", "-e")
	shell.Dir = r.dir
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "AMBIT_") })
	// With no proxy, a go.mod or a go.sum that lacks something fails.
	shell.Env = append(shell.Env, "GOPROXY=off", "GOWORK=off", "TMPDIR="+t.TempDir(),
		"npm_config_prefer_offline=true", "npm_config_audit=false", "npm_config_fund=false",
		"PATH="+filepath.Dir(testcluster.Ambit(t))+":"+os.Getenv("PATH"))
	log := must(os.Create(r.log))
	defer log.Close()
	shell.Stderr = log
	r.shellIn, r.shellOut = must(shell.StdinPipe()), bufio.NewReader(must(shell.StdoutPipe()))
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		_ = shell.Wait()
		if t.Failed() {
			t.Logf("the shell printed:\n%s", r.printed())
		}
	})
	// This ends the group too if the test is interrupted, which closes the shell's input.
	r.run("trap 'kill -9 -$$' EXIT")
	return r
}

func (r *reader) printed() string { return string(must(os.ReadFile(r.log))) }

// run returns what was printed meanwhile. A command that fails ends the shell, and so the test.
func (r *reader) run(script string) string {
	r.t.Helper()
	before := len(r.printed())
	fmt.Fprintf(r.shellIn, "{\n%s\n} </dev/null >&2; test $? = 0; pwd\n", script)
	dir, err := r.shellOut.ReadString('\n')
	if err != nil {
		r.t.Fatalf("this failed:\n%s", script)
	}
	r.dir = strings.TrimSpace(dir)
	return r.printed()[before:]
}

func (r *reader) write(path, text string) {
	if err := os.WriteFile(filepath.Join(r.dir, path), []byte(text), 0o644); err != nil {
		r.t.Fatal(err)
	}
}

func (r *reader) patch(path, hunk string) {
	var before, after string
	for line := range strings.Lines(hunk) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	text := string(must(os.ReadFile(filepath.Join(r.dir, path))))
	if strings.Count(text, before) != 1 {
		r.t.Fatalf("%s should have this once:\n%s", path, before)
	}
	r.write(path, strings.Replace(text, before, after, 1))
}

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	fileName  = regexp.MustCompile(`^(?://|#|<!--) (\S+)(?: -->)?$`)
)

// follow returns what the commands printed.
func (r *reader) follow(page string) (printed string) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		first, rest, _ := strings.Cut(block[2], "\n")
		switch language := block[1]; {
		case language == "sh":
			printed += r.run(block[2])
		case language == "diff":
			r.patch(strings.TrimPrefix(first, "--- "), rest)
		case fileName.MatchString(first):
			r.write(fileName.FindStringSubmatch(first)[1], rest)
		default:
			r.t.Fatalf("this block names no file, so nothing would run it:\n%s", block[2])
		}
	}
	return printed
}
