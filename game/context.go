package game

import (
	"errors"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// Context is the surroundings of a rule. It and the entities that it gives hold only while the rule runs.
type Context struct {
	// One of scope and runner is set.
	scope  logic.Scope
	runner *Runner
	rate   float64
	// asSeen is set by AsSeen.
	asSeen *logic.Call
}

var errOnClient = errors.New("only the authority can do that, and this system is running on a client")

// OnAuthority reports whether the rule runs in a group, and not in a client.
func (c Context) OnAuthority() bool { return c.scope != nil }

// Now returns the server's time.
func (c Context) Now() time.Time {
	if c.scope == nil {
		return c.runner.client.Now()
	}
	return c.scope.Now()
}

// Dt returns the seconds from one run of the system to the next. On the authority it is fixed: a
// tick that is missed is not made up for.
func (c Context) Dt() float64 {
	switch {
	case c.scope == nil:
		return c.runner.dt
	case c.rate > 0:
		return max(1/c.rate, c.scope.TickLength().Seconds())
	default:
		return c.scope.TickLength().Seconds()
	}
}

// Map returns the name of the map, with that of the instance if it is one.
func (c Context) Map() string {
	if c.scope == nil {
		return c.runner.current.Map()
	}
	return c.scope.Map()
}

// Find looks for an entity by its id. It finds at least every entity that a viewer in this group would hold within its
// buffer, and like [Context.Within] it has the rule run again rather than miss one.
func (c Context) Find(id client.ID) (Entity, bool) {
	if c.scope == nil {
		e, found := c.runner.client.Entity(id)
		return Entity{runner: c.runner, seen: e}, found
	}
	e := c.scope.Find(uint64(id))
	if geometry := c.scope.Geometry(); e != nil && geometry.Loops() {
		if own := c.scope.Own(); own != nil {
			return c.entityNear(geometry, e, own.Metres()), true
		}
	}
	return Entity{scope: c.scope, held: e}, e != nil
}

// Spawn makes an entity, which the rule can use at once wherever it belongs. An empty Map is this one.
// A Name needs [Context.Await].
func (c Context) Spawn(spawn client.Spawn) (Entity, error) {
	if c.scope == nil {
		return Entity{}, errOnClient
	}
	command, err := encode(spawn)
	if err != nil {
		return Entity{}, err
	}
	e, err := c.scope.Send(command)
	return Entity{scope: c.scope, held: e}, errorOf(err)
}

// Send takes a Spawn, Set, Destroy, Teleport, Own, Attach, Hide, Show, Sleep, Wake, Share, Team, Call or Kick.
// For an entity of this group it takes effect at once, and the error is its outcome. Otherwise it is
// sent on its way: it takes effect at most once, in order, and may be lost in a crash.
func (c Context) Send(command client.Command) error {
	if c.scope == nil {
		c.runner.client.Send(command, nil)
		return nil
	}
	encoded, err := encode(command)
	if err != nil {
		return err
	}
	_, err = c.scope.Send(encoded)
	return errorOf(err)
}

// Promise is Send for what must happen exactly once. The command is stored in one piece with the rule's
// changes to this group, and reaches its entity through any crash or outage. If it is refused,
// as when its entity is gone, then otherwise is promised next, unless it is nil.
// It takes what [Context.Await] takes, and promises may overtake each other.
func (c Context) Promise(command, otherwise client.Command) error {
	if c.scope == nil {
		return errOnClient
	}
	first, err := encode(command)
	if err != nil {
		return err
	}
	var second *clientpb.Command
	if otherwise != nil {
		second, err = encode(otherwise)
		if err != nil {
			return err
		}
	}
	return errorOf(c.scope.Promise(first, second))
}

func encode(command client.Command) (*clientpb.Command, error) {
	data, err := client.MarshalCommand(command)
	if err != nil {
		return nil, &client.Error{Code: client.ErrInvalid, Message: err.Error()}
	}
	encoded := &clientpb.Command{}
	return encoded, encoded.UnmarshalVT(data)
}

// must is for what only a mistake in the game's code can cause. The group logs it with the rule.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
