// Package demo is the game that ambit dev serves when it is given no world: its files, its logic and its page.
// Its logic uses only what any game can. It knows nothing of nodes.
package demo

import (
	"embed"
	"io/fs"
	"net/http"
	"strconv"
	"time"

	"github.com/ambit-net/ambit/client"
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
func Page() http.Handler {
	// WebTransport has a port of its own, and perhaps a host.
	return page.Handler(files, "page", "https:")
}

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

// The crowd comes a few at a time, and there is never more than one.
const (
	CrowdSize   = 2000
	crowdBatch  = 50
	crowdPause  = 100 * time.Millisecond
	crowdStay   = 45 * time.Second
	crowdRadius = 40

	crowdTimer = "pour"
	leaveTimer = "leave"
)

// portalReach is a little more than the page asks for, since a player's position runs ahead of the server's.
const portalReach = 8

var (
	leadsTo    = game.NewField("leads_to")
	crowdUntil = game.NewField("crowd_until")
)

// arrivals lie a few steps from the portal that leads back.
var arrivals = map[string]client.Point{"meadow": {16, 8, 0}, "cavern": {10, 8, 0}}

func travel(c game.Context, player game.Entity, _ game.Call) (any, error) {
	for portal := range c.Within("Portal", player.At(), portalReach) {
		to := portal.Text(leadsTo)
		return nil, c.Send(client.Teleport{ID: player.ID(), Map: to, At: arrivals[to]})
	}
	return nil, &client.Error{Code: client.ErrInvalid, Message: "there is no portal here; walk into one"}
}

func summon(c game.Context, fountain game.Entity, _ game.Call) (any, error) {
	if c.Now().Unix() < fountain.Int(crowdUntil) {
		return nil, &client.Error{Code: client.ErrConflict, Message: "the crowd is here already; wait until it has gone"}
	}
	fountain.SetInt(crowdUntil, c.Now().Add(crowdStay+CrowdSize/crowdBatch*crowdPause).Unix())
	spawnCrowd(c, fountain, strconv.Itoa(CrowdSize))
	return nil, nil
}

// spawnCrowd spawns one batch, and sets a timer for the next. The data is how many bots are still to come.
func spawnCrowd(c game.Context, fountain game.Entity, data string) {
	for range crowdBatch {
		if bot, err := c.Spawn(newBot(c.Map(), crowdRadius)); err == nil {
			bot.After(crowdStay, leaveTimer, "")
		}
	}
	if left, _ := strconv.Atoi(data); left > crowdBatch {
		fountain.After(crowdPause, crowdTimer, strconv.Itoa(left-crowdBatch))
	}
}

func leave(c game.Context, bot game.Entity, _ string) { _ = c.Send(client.Destroy{ID: bot.ID()}) }
