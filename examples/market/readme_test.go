package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/test/testcluster"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

func TestTheReadmesCommandsPrintWhatItSays(t *testing.T) {
	for _, tool := range []string{"bash", "curl", "jq"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip("the README needs " + tool)
		}
	}
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	// The first block builds and starts the server. The test does that itself, to choose the folder and the ports.
	var script, want string
	for _, block := range shellBlock.FindAllStringSubmatch(string(readme), -1)[1:] {
		script += block[1]
	}
	for line := range strings.Lines(script) {
		if printed, isOutput := strings.CutPrefix(line, "# "); isOutput {
			want += printed
		}
	}

	bin := t.TempDir()
	output, err := exec.Command("go", "build", "-buildvcs=false", "-o", bin, ".").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	server := testcluster.Run(t, nil, filepath.Join(bin, "market"), "dev", "--shards", "2", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	address := strings.TrimSuffix(strings.TrimPrefix(server.Ready()["url"], "ws://"), "/ws")

	env := []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "no_proxy=127.0.0.1"}
	shell := testcluster.Run(t, env, "bash", "-e", "-c", strings.ReplaceAll(script, "127.0.0.1:7700", address))
	if code := shell.Wait(); code != 0 || want == "" || shell.Stdout.String() != want {
		t.Errorf("the commands exited with %d, and printed:\n%s\nThe README says:\n%s", code, &shell.Stdout, want)
	}
}
