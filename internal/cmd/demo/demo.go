// Package demo is the game that ambit dev serves when it is given no world: its files, its logic and its page.
// It uses only what any game can, and knows nothing of nodes.
package demo

import (
	"embed"
	"io/fs"
	"net/http"

	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/host/page"
)

//go:embed world page
var files embed.FS

// World returns the demo's world folder.
func World() fs.FS {
	world, _ := fs.Sub(files, "world")
	return world
}

// Page serves the browser's side of the game, which is built from web/demo.
func Page() http.Handler { return page.Handler(files, "page") }

// Logic returns the demo's rules.
func Logic() *game.Logic {
	var rules game.Logic
	rules.System(game.System{Name: "stroll", Types: []string{"Bot"}, Run: stroll})
	rules.System(game.System{Name: "chatter", Types: []string{"Bot"}, Rate: 1, Run: chatter})
	rules.Handle("Player", "Travel", travel)
	rules.Handle("Fountain", "Summon", summon)
	rules.Timer(crowdTimer, spawnCrowd)
	rules.Timer(leaveTimer, leave)
	return &rules
}
