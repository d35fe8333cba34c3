package voxel

import (
	"errors"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/voxel/world"
	"github.com/ambit-net/ambit/game"
)

const (
	chunkSide  = 16
	armsLength = 5
)

var errOutOfReach = errors.New("that block is out of reach")

// A player and a chunk are seldom in one group. Each changes only itself and promises the rest, so
// no crash makes or loses a block.
func addBlocks(rules *game.Logic) {
	rules.OnSpawn(world.TypeChunk, world.ForChunk(generate))
	world.HandlePlayerDig(rules, dig)
	world.HandleChunkBreak(rules, breakBlock)
	world.HandlePlayerBuild(rules, build)
	world.HandleChunkFill(rules, fillBlock)
}

// generate makes a plain at height zero.
func generate(_ game.Context, chunk world.Chunk) {
	blocks := make([]byte, chunkSide*chunkSide*chunkSide)
	for i := range blocks {
		switch z := int(chunk.At()[2]) - chunkSide/2 + i/(chunkSide*chunkSide); {
		case z < -3:
			blocks[i] = byte(world.MaterialStone)
		case z < 0:
			blocks[i] = byte(world.MaterialEarth)
		}
	}
	chunk.SetBlocks(blocks)
}

func dig(c game.Context, player world.Player, _ game.Call, spot world.Spot) error {
	if !reaches(player, spot) {
		return errOutOfReach
	}
	return c.Promise(world.CallChunkBreak(spot.Chunk.ID, world.Work{Spot: spot, By: client.Ref{ID: player.ID()}}), nil)
}

func breakBlock(c game.Context, chunk world.Chunk, _ game.Call, work world.Work) error {
	blocks := chunk.Blocks()
	i, inside := indexIn(chunk.At(), work.Spot)
	if !inside || world.Material(blocks[i]) == world.MaterialAir {
		return nil
	}
	if err := c.Promise(add(work.By.ID, world.FieldPlayerStock, 1), nil); err != nil {
		return err
	}
	blocks[i] = byte(world.MaterialAir)
	chunk.SetBlocks(blocks) // Only the difference is stored and sent.
	return nil
}

func build(c game.Context, player world.Player, _ game.Call, spot world.Spot) error {
	switch {
	case !reaches(player, spot):
		return errOutOfReach
	case player.Stock() == 0:
		return errors.New("you carry no block; dig one")
	}
	refund := add(player.ID(), world.FieldPlayerStock, 1)
	if err := c.Promise(world.CallChunkFill(spot.Chunk.ID, world.Work{Spot: spot}), refund); err != nil {
		return err
	}
	player.SetStock(player.Stock() - 1)
	return nil
}

func fillBlock(_ game.Context, chunk world.Chunk, _ game.Call, work world.Work) error {
	blocks := chunk.Blocks()
	i, inside := indexIn(chunk.At(), work.Spot)
	if !inside || world.Material(blocks[i]) != world.MaterialAir {
		return errors.New("there is no room for a block")
	}
	blocks[i] = byte(world.MaterialBrick)
	chunk.SetBlocks(blocks)
	return nil
}

func reaches(player world.Player, spot world.Spot) bool {
	return distance(player.At(), client.Point{float64(spot.X) + 0.5, float64(spot.Y) + 0.5, float64(spot.Z) + 0.5}) <= armsLength
}

// indexIn returns where a block is among those of the chunk with the given centre.
func indexIn(centre client.Point, spot world.Spot) (index int, inside bool) {
	block := [3]int32{spot.X, spot.Y, spot.Z}
	for axis := 2; axis >= 0; axis-- {
		offset := int(block[axis]) - int(centre[axis]) + chunkSide/2
		if offset < 0 || offset >= chunkSide {
			return 0, false
		}
		index = index*chunkSide + offset
	}
	return index, true
}
