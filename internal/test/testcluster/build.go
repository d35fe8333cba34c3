package testcluster

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

var (
	ambitBinary = sync.OnceValues(func() (string, error) { return build("ambit", "./cmd/ambit") })
	natsBinary  = sync.OnceValues(func() (string, error) { return build("nats-server", "github.com/nats-io/nats-server/v2") })
)

// Ambit returns the path of the ambit command, built from this tree.
func Ambit(t testing.TB) string { return built(t, ambitBinary) }

// NATSServer returns the path of nats-server, built from the module that Ambit embeds.
func NATSServer(t testing.TB) string { return built(t, natsBinary) }

func built(t testing.TB, binary func() (string, error)) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build keeps binaries in one folder for all test packages, where go build links only what has changed.
func build(name, pkg string) (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	binary := filepath.Join(root, ".tools", "test", name)
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(binary + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binary, pkg)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", name, err, output)
	}
	return binary, dependOnSources(root)
}

// dependOnSources lists every folder, since go test repeats a cached result unless something that
// the test looked at has changed, and it cannot know what went into a binary.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name() == "node_modules" || entry.Name()[0] == '.') {
			return filepath.SkipDir
		}
		return nil
	})
}
