package demo

import (
	"bytes"
	"io/fs"
	"regexp"
	"testing/fstest"
)

const settingsFile = "world.yaml"

var loopLine = regexp.MustCompile(`(?m)^ +loop: .*\n`)

// Flatten returns a world's files without the meadow's loop, for a store from before the meadow had one. It reports false
// unless the world's settings are the demo's own, unedited.
func Flatten(files fs.FS) (fs.FS, bool) {
	own, _ := fs.ReadFile(World(), settingsFile)
	given, err := fs.ReadFile(files, settingsFile)
	if err != nil || !bytes.Equal(given, own) {
		return nil, false
	}
	return withSettings{files, fstest.MapFS{settingsFile: {Data: loopLine.ReplaceAll(own, nil)}}}, true
}

// withSettings is a world's folder with another world.yaml.
type withSettings struct{ folder, settings fs.FS }

func (w withSettings) Open(name string) (fs.File, error) {
	if name == settingsFile {
		return w.settings.Open(name)
	}
	return w.folder.Open(name)
}
