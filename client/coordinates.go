package client

import (
	"errors"
	"fmt"
	"math"

	"github.com/ambit-net/ambit/internal/client/replica"
)

// Coordinates converts between a map's coordinates and the client's, which are those of every position that the client
// gives or takes. The two differ by the origin. On a looping map the client's coordinates also run on past the seam,
// so that whatever is near the view has coordinates near the view's.
//
// A Coordinates is good for the moment at which [Client.Coordinates] returned it.
type Coordinates struct{ c *replica.Coordinates }

// Coordinates returns the present conversion. It takes no lock.
func (c *Client) Coordinates() Coordinates { return Coordinates{c.core.Coordinates()} }

// Origin returns the point, in the map's coordinates, that is zero in the client's.
func (c Coordinates) Origin() Point { return c.c.Origin }

// Loop returns the periods of a map or an instance, in metres. One is zero if its axis does not loop, and all are until
// the client has connected.
func (c Coordinates) Loop(onMap string) Point {
	geometry := c.c.Geometry(onMap)
	return geometry.Periods()
}

// FromMap returns the client's coordinates of a place, such as one that a field or the game's own data holds.
func (c Coordinates) FromMap(onMap string, at Point) Point { return c.c.FromMap(onMap, at) }

// ToMap is the inverse of FromMap. On an axis that loops, the result is from zero up to the period.
func (c Coordinates) ToMap(onMap string, at Point) Point { return c.c.ToMap(onMap, at) }

// SetOrigin moves the origin to a point in the map's coordinates, and runs [Listener.Origin] before it returns.
// Call it from the goroutine that works out the positions to write.
func (c *Client) SetOrigin(origin Point) error {
	for _, metres := range origin {
		if math.IsNaN(metres) || math.IsInf(metres, 0) {
			return fmt.Errorf("the origin is %v; make it three finite numbers", origin)
		}
	}
	c.Inspect(func() {
		c.mu.Lock()
		shift := c.core.SetOrigin(origin)
		c.mu.Unlock()
		if shift != [3]float64{} {
			c.notify(&replica.Event{Kind: replica.Origin, Shift: &shift})
		}
	})
	return nil
}

// KeepOriginWithin has [Client.Poll] move the origin to the view whenever the two are more than a radius apart on some
// axis. Zero stops that. A float32 holds a position to within a quarter of a millimetre up to 8 km from the origin.
//
// The client must be manual. Any other could move the origin between a game's reading a position and writing the next.
func (c *Client) KeepOriginWithin(metres float64) error {
	if !(metres == 0 || metres >= 1) {
		return fmt.Errorf("the origin's radius is %v; make it at least 1 metre, or 0 for an origin that stays put", metres)
	}
	if !c.options.Manual {
		return errors.New("only a manual client moves its origin by itself; set Options.Manual, or call SetOrigin from the game loop")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.core.KeepOriginWithin(metres)
	return nil
}
