// Package testworld is a world with one of everything, for tests. Its files say what each part is for.
package testworld

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/world"
)

//go:embed files
var embedded embed.FS

// FS returns the world's folder. Copy it to disk with os.CopyFS.
func FS() fs.FS {
	return must(fs.Sub(embedded, "files"))
}

var loaded = sync.OnceValue(func() *world.World { return must(world.Load(FS())) })

// Load returns the world. The caller may change its settings, limits and maps, but shares its schema
// and placed rows with other tests. A node gives its schema the store's history, so a test that changes a
// stored world takes every version from With.
func Load() *world.World {
	w := *loaded()
	w.Maps = nil
	for _, m := range loaded().Maps {
		w.Maps = append(w.Maps, new(*m))
	}
	return &w
}

// With loads the world after edit has changed a copy of its files.
func With(edit func(files fstest.MapFS)) (*world.World, error) {
	files := fstest.MapFS{}
	for _, entry := range must(fs.ReadDir(FS(), ".")) {
		files[entry.Name()] = &fstest.MapFile{Data: must(fs.ReadFile(FS(), entry.Name()))}
	}
	edit(files)
	return world.Load(files)
}

// Recording returns the path of a recording that is kept beside the repository, and skips the test if it is absent.
func Recording(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	path := filepath.Join(dir, "..", "shared", "traces", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("../shared/traces/%s is not beside the repository", name)
	}
	return path
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
