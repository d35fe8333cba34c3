package game

import (
	"errors"
	"iter"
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

// Find looks for an entity in this group, and in the neighbours that [Context.Within] has lately reached.
func (c Context) Find(id client.ID) (Entity, bool) {
	if c.scope == nil {
		e, found := c.runner.client.Entity(id)
		return Entity{runner: c.runner, seen: e}, found
	}
	e := c.scope.Find(uint64(id))
	return Entity{scope: c.scope, held: e}, e != nil
}

// Within yields the entities of a type whose positions are within a radius, across borders, up to two
// groups away. Those of other groups are as of their last tick. A group that has not been looked into
// in the last few seconds shows only in a later tick, unless the type is named in [Logic.Remember].
func (c Context) Within(typeName string, centre client.Point, radius float64) iter.Seq[Entity] {
	return func(yield func(Entity) bool) {
		c.within(typeName, centre, radius, time.Time{}, func(e Entity, _ client.Point) bool { return yield(e) })
	}
}

// WithinAsSeen is Within for where entities were as the caller saw them, up to a second ago, and yields
// those positions too. The type must be named in [Logic.Remember].
func (c Context) WithinAsSeen(call Call, typeName string, centre client.Point, radius float64) iter.Seq2[Entity, client.Point] {
	return func(yield func(Entity, client.Point) bool) { c.within(typeName, centre, radius, call.SeenAt, yield) }
}

func (c Context) within(typeName string, centre client.Point, radius float64, then time.Time, yield func(Entity, client.Point) bool) {
	if c.scope == nil {
		c.runner.within(typeName, centre, radius, yield)
		return
	}
	typ, err := c.scope.Schema().Type(typeName)
	must(err)
	for e, at := range c.scope.Within(typ, centre, radius, then) {
		if !yield(Entity{scope: c.scope, held: e}, at) {
			return
		}
	}
}

// Spawn makes an entity, which the rule can use at once wherever it belongs. An empty Map is this one.
// It cannot have a Name.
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

// Send takes a Spawn, Set, Destroy, Teleport, Own, Attach, Hide, Show, Sleep, Wake, Call or Kick.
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
// It takes neither a Spawn nor a Kick, and promises may overtake each other.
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
