package world

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/ambit-net/ambit/internal/world/spelling"
	"github.com/ambit-net/ambit/internal/world/textfile"
)

const (
	settingsFile = "world.yaml"
	nameRule     = "use 1 to 64 letters, digits, _ and -"
)

// LoadDir loads the world in a folder. The error is Mistakes, with paths from that folder.
func LoadDir(dir string) (*World, error) {
	info, err := os.Stat(dir)
	switch {
	case err != nil:
		return nil, Mistakes{{File: filepath.Join(dir, settingsFile), Line: 1,
			Text: fmt.Sprintf("the folder cannot be opened (%v); name a world's folder, or make one with ambit init", errors.Unwrap(err))}}
	case !info.IsDir():
		return nil, Mistakes{{File: dir, Line: 1, Text: "a world is a folder, and this is a file; name the folder that holds world.yaml"}}
	}
	if above := filepath.Join(dir, ".."); !hasSettings(dir) && hasSettings(above) {
		return nil, Mistakes{{File: filepath.Join(dir, settingsFile), Line: 1, Text: fmt.Sprintf("%v; did you mean the folder above, %s?", errNoFile, spelling.Quote(above))}}
	}
	return Load(os.DirFS(dir))
}

func hasSettings(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, settingsFile))
	return err == nil
}

// Load loads the world at the root of a file system. The error is Mistakes.
func Load(fsys fs.FS) (*World, error) {
	var mistakes Mistakes
	text, err := readFile(fsys, settingsFile, maxSettingsBytes)
	if err != nil {
		// Without world.yaml this may be any folder at all, so it is not searched.
		mistakes.addError(settingsFile, err)
		return nil, mistakes
	}
	w := readSettings(text, &mistakes)
	if files, standard := compile(fsys, &mistakes); files != nil {
		w.Schema = readTypes(files, standard, w.Limits.NestingDepth, w.TeamKinds, &mistakes)
		w.checkDefaults(&mistakes)
		w.checkLoops(&mistakes)
		w.markCoarseTypes()
		for _, m := range w.Maps {
			if m.placedFile != "" && len(w.Schema.Types) > 0 {
				w.readPlaced(fsys, m, &mistakes)
			}
		}
	}
	if err := mistakes.orNil(); err != nil {
		return nil, err
	}
	// Until the world meets a store, its history is what it declares.
	w.Schema.SetHistory(w.fingerprint().history())
	return w, nil
}

var errNoFile = errors.New("there is no such file")

func readFile(fsys fs.FS, name string, limit int) (string, error) {
	// Opening a pipe would wait for ever.
	info, err := fs.Stat(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w; %s", errNoFile, nearestFile(fsys, name))
	}
	if err == nil && !info.Mode().IsRegular() {
		return "", errors.New("this is not an ordinary file; put a text file in its place")
	}
	file, err := fsys.Open(name)
	if err != nil {
		return "", fmt.Errorf("the file cannot be opened (%w); check its permissions", err)
	}
	defer func() { _ = file.Close() }()
	return textfile.Read(name, file, limit)
}

func nearestFile(fsys fs.FS, name string) string {
	entries, _ := fs.ReadDir(fsys, path.Dir(name))
	nearest, found := spelling.Nearest(path.Base(name), spelling.Names(entries, fs.DirEntry.Name))
	_, embedded := fsys.(embed.FS)
	switch {
	case found && name == settingsFile:
		return "rename " + nearest + " to " + settingsFile
	case found:
		return "did you mean " + path.Join(path.Dir(name), nearest) + "?"
	case embedded:
		return "this world is built into the program, so add the file to its go:embed line"
	case name == settingsFile:
		return "name a world's folder, or make one with ambit init"
	default:
		return "give a path from the world's folder"
	}
}

func (w *World) checkDefaults(mistakes *Mistakes) {
	for _, t := range w.Schema.Types {
		if err := w.Limits.checkSizes(t, t.Defaults()); err != nil {
			mistakes.addAt(t.Message, "the defaults of %s are too large: %v", t.Name, err)
		}
	}
}
