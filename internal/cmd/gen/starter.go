package gen

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
	"text/template"

	"github.com/ambit-net/ambit/internal/world"
)

//go:embed starter
var starter embed.FS

// Starter writes a small game into a folder that is empty or does not exist.
func Starter(dir string, sdk SDK) error {
	entries, err := os.ReadDir(dir)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	files, err := starterFiles(gameName(filepath.Base(absolute)), sdk)
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

func starterFiles(name string, sdk SDK) (fstest.MapFS, error) {
	files := fstest.MapFS{}
	err := fs.WalkDir(starter, "starter", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var text bytes.Buffer
		err = template.Must(template.ParseFS(starter, path)).Execute(&text, map[string]string{"Name": name})
		files[strings.TrimSuffix(strings.TrimPrefix(path, "starter/"), ".tmpl")] = &fstest.MapFile{Data: text.Bytes()}
		return err
	})
	if err != nil {
		return nil, err
	}
	w, err := world.Load(files)
	if err != nil {
		return nil, err
	}
	code, err := Go(w, "world")
	if err != nil {
		return nil, err
	}
	files["world/"+GoFile] = &fstest.MapFile{Data: code}
	module, err := sdk.moduleFiles(name)
	for path, data := range module {
		files[path] = &fstest.MapFile{Data: data}
	}
	return files, err
}

// unfit holds what the go command or YAML would take for something else: patterns, names that Windows
// reserves, and packages of the standard library that a game might be called after.
var unfit = strings.Fields(`all cmd go main std tool toolchain work vendor internal testdata aux con nul prn null true false
	bufio bytes cmp context crypto embed encoding errors expvar flag fmt hash html image io iter log maps math mime net os
	path plugin reflect regexp runtime slices sort strconv strings structs sync syscall testing time unicode unique unsafe weak`)

// gameName makes of a folder's name one that suits both a world and a module.
func gameName(folder string) string {
	const longest = 50
	name := strings.ToLower(strings.Join(strings.FieldsFunc(folder, isSeparator), "-"))
	name = name[:min(len(name), longest)]
	if name == "" || name[0] <= '9' || slices.Contains(unfit, name) {
		name = "game-" + name
	}
	return strings.TrimSuffix(name, "-")
}
