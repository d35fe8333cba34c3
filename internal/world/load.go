package world

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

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
	w, placedFiles := readSettings(text, &mistakes)
	if files := compile(fsys, &mistakes); files != nil {
		w.Schema = readTypes(files, &mistakes)
		w.Schema.LimitNesting(w.Limits.NestingDepth)
		w.checkDefaults(&mistakes)
		for _, m := range w.Maps {
			if file := placedFiles[m]; file != "" && len(w.Schema.Types) > 0 {
				w.readPlaced(fsys, file, m, &mistakes)
			}
		}
	}
	if err := mistakes.orNil(); err != nil {
		return nil, err
	}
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
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	nearest, found := spelling.Nearest(path.Base(name), names)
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

// Map returns the map with the given name, or for an instance such as dungeon/42, its pattern.
func (w *World) Map(name string) (*Map, error) {
	base, instance, isInstance := strings.Cut(name, "/")
	m := w.mapNamed(base)
	switch {
	case m == nil:
		names := make([]string, len(w.Maps))
		for i, m := range w.Maps {
			names[i] = m.Name
		}
		return nil, fmt.Errorf("unknown map %s; %s", spelling.Quote(base), spelling.Hint(base, names))
	case m.Instanced && !isInstance:
		return nil, fmt.Errorf("map %s is instanced; name a copy of it, such as %s/1", base, base)
	case isInstance && !m.Instanced:
		return nil, fmt.Errorf("map %s is not instanced; leave out the / and what follows it", base)
	case isInstance && !isName(instance):
		return nil, fmt.Errorf("%s cannot name a copy of map %s; %s", spelling.Quote(instance), base, nameRule)
	}
	return m, nil
}

func (w *World) mapNamed(name string) *Map {
	if i, found := slices.BinarySearchFunc(w.Maps, name, func(m *Map, name string) int { return strings.Compare(m.Name, name) }); found {
		return w.Maps[i]
	}
	return nil
}

// isName reports whether a name is safe as a token of a NATS subject.
func isName(name string) bool {
	return name != "" && len(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}
