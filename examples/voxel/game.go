package voxel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/chunks"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
)

const earshot = 6

// Game is one player's side of the sandbox. It cannot tell whether its host is in this process.
type Game struct {
	Client *client.Client
	Me     world.PlayerView
	// Stick is for the game loop to set before each frame.
	Stick world.Stick
	// Motion says where to draw an entity, and Ground whether to: only on a chunk that has arrived.
	Motion *predict.Manager
	Ground *chunks.Tracker
	// Growls is how many mobs are to be heard in this frame.
	Growls int

	runner    *game.Runner
	lastFrame time.Time
}

// Join takes a manual client that has connected, and returns when its player is in view.
func Join(ctx context.Context, c *client.Client) (*Game, error) {
	g := &Game{Client: c, Motion: predict.NewManager(c, predict.Options{}), Ground: chunks.Track(c, chunks.Listener{})}
	g.loadChunks()
	g.hearMobs()
	_, err := predict.Register(g.Motion, walking, func(client.Entity) world.Stick { return g.Stick })
	if err := errors.Join(err, g.Motion.Interpolate(world.TypeMob, world.TypeShip, world.TypeKite)); err != nil {
		return nil, err
	}
	// The player is among what the user owns, perhaps beside a kite.
	for _, id := range c.Session().Owned {
		if _, err := c.Do(ctx, client.View{Follow: id}); err != nil {
			return nil, err
		}
		if err := c.WaitSynced(ctx); err != nil {
			return nil, err
		}
		if e, seen := c.Entity(id); seen && e.Type() == world.TypePlayer {
			g.Me.Entity = e
			return g, nil
		}
	}
	return nil, fmt.Errorf("%s has no player; connect with the player role", c.Session().User)
}

func (g *Game) loadChunks() {
	withChunk := func(e client.Entity, do func(...chunks.Chunk)) {
		if e.Type() == world.TypeChunk {
			do(chunks.Locate(g.Client, e.Map(), e.At()).Chunk)
		}
	}
	g.Client.Listen(client.Listener{
		Add:    func(e client.Entity) { withChunk(e, g.Ground.Load) },
		Remove: func(e client.Entity, _ bool) { withChunk(e, g.Ground.Unload) },
	})
}

func (g *Game) hearMobs() {
	rules := &game.Logic{}
	rules.System(game.System{Name: "growl", Types: []string{world.TypeMob}, Where: game.OnClient, Run: func(_ game.Context, mob game.Entity) {
		if distance(mob.At(), g.Me.At()) < earshot {
			g.Growls++
		}
	}})
	g.runner = game.NewRunner(rules, g.Client)
}

// Frame takes in what has arrived, sends the stick, and works out what to draw.
func (g *Game) Frame(now time.Time) error {
	err := g.Motion.Frame(now)
	g.Growls = 0
	if !g.lastFrame.IsZero() {
		g.runner.Frame(now.Sub(g.lastFrame).Seconds())
	}
	g.lastFrame = now
	return err
}

// Block returns what is at a place, and the spot by which to dig or build there. Where no chunk has
// arrived it is air, in no chunk.
func (g *Game) Block(x, y, z int32) (world.Material, world.Spot) {
	spot := world.Spot{X: x, Y: y, Z: z}
	for _, e := range g.Client.Entities() {
		if i, inside := indexIn(e.At(), spot); inside && e.Type() == world.TypeChunk {
			spot.Chunk.ID = e.ID()
			return world.Material(world.ChunkView{Entity: e}.Blocks()[i]), spot
		}
	}
	return world.MaterialAir, spot
}

// Swing returns the call that strikes at what this frame shows.
func (g *Game) Swing() client.Call {
	// A swing has no direction, so the entities nearest to the player count.
	return g.Motion.Aim(world.CallPlayerSwing(g.Me.ID()), g.Motion.At(g.Me.Entity), client.Point{})
}
