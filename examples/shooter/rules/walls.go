package rules

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/shooter/world"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/host"
)

// Wall is a box round a centre, with its sides along the axes.
type Wall struct {
	Name   string
	Centre client.Point
	// Half is half of the wall's size, along x and along y.
	Half [2]float64
}

// Walls never change while the game runs, so rules in all groups can share them. web/walls.ts is the client's copy of
// PushOut and Stop. Both sides keep the walls in the order of their names, so as to get the same results in a corner.
type Walls []Wall

// ReadWalls returns the walls that the world places in the forest.
func ReadWalls(files fs.FS) (Walls, error) {
	rows, err := host.Placed(files, world.MapForest)
	if err != nil {
		return nil, err
	}
	var walls Walls
	for _, row := range rows {
		if row.Type != world.TypeWall {
			continue
		}
		width, depth := row.Field(world.FieldWallWidth).Float(), row.Field(world.FieldWallDepth).Float()
		if width <= 0 || depth <= 0 {
			return nil, fmt.Errorf("the wall %s is %v m by %v m; give it a width and a depth above zero", row.Name, width, depth)
		}
		walls = append(walls, Wall{Name: row.Name, Centre: row.At, Half: [2]float64{width / 2, depth / 2}})
	}
	slices.SortFunc(walls, func(a, b Wall) int { return cmp.Compare(a.Name, b.Name) })
	return walls, nil
}

// Clients learn of walls from the Wall entities. A stored world places each row only once, so after an edit of the file
// the clients would predict against walls that the rules no longer have. This system makes each entity follow its row.
func addWalls(logic *game.Logic, walls Walls) {
	follow := func(c game.Context, e world.Wall) {
		i := slices.IndexFunc(walls, func(w Wall) bool { return w.Name == e.Name() })
		switch {
		case i < 0 && !e.Hidden():
			// A destroyed entity would not be placed again if its row came back.
			send(c, client.Hide{ID: e.ID()})
		case i >= 0 && e.Hidden():
			send(c, client.Show{ID: e.ID()})
		case i >= 0:
			e.MoveTo(walls[i].Centre)
			e.SetWidth(2 * walls[i].Half[0])
			e.SetDepth(2 * walls[i].Half[1])
		}
	}
	logic.System(game.System{Name: "follow row", Types: []string{world.TypeWall}, Rate: 1, Run: world.ForWall(follow)})
}

// PushOut returns the nearest place at which a round body overlaps no wall. A body that takes a step and is then pushed
// out slides along the wall. The step must be shorter than the radius.
func (walls Walls) PushOut(at client.Point, radius float64) client.Point {
	for _, w := range walls {
		var nearest client.Point
		for axis, half := range w.Half {
			nearest[axis] = min(max(at[axis], w.Centre[axis]-half), w.Centre[axis]+half)
		}
		if gap := distance(nearest, at); gap > 0 && gap < radius {
			at = ahead(nearest, bearing(nearest, at), radius)
		}
	}
	return at
}

// Stop returns where a straight flight ends, and the wall that stopped it short, if any.
func (walls Walls) Stop(from client.Point, angle, metres float64) (end client.Point, hit *Wall) {
	direction := [2]float64{math.Cos(angle), math.Sin(angle)}
	for i, w := range walls {
		// The flight is inside the wall where it is between the wall's faces on both axes at once.
		enters, leaves := 0.0, metres
		for axis, half := range w.Half {
			a := (w.Centre[axis] - half - from[axis]) / direction[axis]
			b := (w.Centre[axis] + half - from[axis]) / direction[axis]
			enters, leaves = max(enters, min(a, b)), min(leaves, max(a, b))
		}
		if enters < leaves {
			metres, hit = enters, &walls[i]
		}
	}
	return ahead(from, angle, metres), hit
}

// Between returns the first wall on the line from one point to another, or nil.
func (walls Walls) Between(from, to client.Point) *Wall {
	_, hit := walls.Stop(from, bearing(from, to), distance(from, to))
	return hit
}

// Waypoint returns where to head so as to reach a goal: the goal itself, or a corner of the wall that is in the way.
// That is enough for walls that stand apart. A maze would need a real path finder.
func (walls Walls) Waypoint(from, goal client.Point, clearance float64) client.Point {
	wall := walls.Between(from, goal)
	if wall == nil {
		return goal
	}
	best, shortest, only := goal, math.Inf(1), Walls{*wall}
	for _, side := range [][2]float64{{-1, -1}, {-1, 1}, {1, -1}, {1, 1}} {
		corner := wall.Centre
		for axis, half := range wall.Half {
			corner[axis] += side[axis] * (half + clearance)
		}
		length := distance(from, corner) + distance(corner, goal)
		if only.Between(corner, goal) != nil {
			// A second corner has to be rounded after this one, so the goal is further than it looks.
			length += 2 * (wall.Half[0] + wall.Half[1])
		}
		// A corner that has been reached must not win again, or the walker would stay there.
		if length < shortest && distance(from, corner) > clearance/2 && only.Between(from, corner) == nil {
			best, shortest = corner, length
		}
	}
	return best
}
