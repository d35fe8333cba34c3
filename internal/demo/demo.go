// Package demo holds the world that ambit dev serves when it is given none.
package demo

import (
	"embed"
	"io/fs"
)

//go:embed world
var files embed.FS

// World returns the demo's world folder.
func World() fs.FS {
	world, _ := fs.Sub(files, "world")
	return world
}
