package client

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
)

// Entity is a handle on an entity of the replica, whose getters give its present state. The handle
// is the same from Add to Remove, over reconnects too, so it can be compared and used as a map key.
// After Remove it keeps the last state. The zero Entity must not be used.
type Entity struct {
	c *Client
	e *replica.Entity
}

// Entity finds an entity in the replica.
func (c *Client) Entity(id ID) (Entity, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.handle(c.core.Entity(uint64(id)))
}

// Named finds an entity in the replica by its map and name.
func (c *Client) Named(onMap, name string) (Entity, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.handle(c.core.Named(onMap, name))
}

func (c *Client) handle(e *replica.Entity) (Entity, bool) {
	if e == nil {
		return Entity{}, false
	}
	return Entity{c, e}, true
}

// Entities returns the whole replica, ordered by ID.
func (c *Client) Entities() []Entity {
	var all []Entity
	c.mu.Lock()
	for e := range c.core.Entities() {
		all = append(all, Entity{c, e})
	}
	c.mu.Unlock()
	slices.SortFunc(all, func(a, b Entity) int { return cmp.Compare(a.e.ID, b.e.ID) })
	return all
}

// ID returns the entity's id.
func (e Entity) ID() ID { return ID(e.e.ID) }

// Name returns the entity's name on its map, if it has one.
func (e Entity) Name() string { return e.e.Name }

// Type returns the name of the entity's type.
func (e Entity) Type() string {
	defer e.lock().Unlock()
	return e.e.Type.Name
}

// Owner returns the user who owns the entity, if any.
func (e Entity) Owner() string {
	defer e.lock().Unlock()
	return e.e.Owner
}

// Parent returns the entity that this one is attached to, or zero.
func (e Entity) Parent() ID {
	defer e.lock().Unlock()
	return ID(e.e.Parent)
}

// Map returns the map that the entity is on.
func (e Entity) Map() string {
	defer e.lock().Unlock()
	return e.e.Map
}

// Elsewhere reports whether the entity is on a map that the client does not view, as a party member or an entity with
// RELEVANCY_WORLD may be. Its position then says nothing of what is near the client.
func (e Entity) Elsewhere() bool {
	defer e.lock().Unlock()
	return e.c.core.Elsewhere(e.e)
}

// ViewedMaps returns the maps that the client's views are on, as of the replica. It is nil in a world in which no
// entity can be [Entity.Elsewhere]. The caller may not change the slice.
func (c *Client) ViewedMaps() []string {
	defer Entity{c: c}.lock().Unlock()
	return c.core.ViewedMaps()
}

// At returns the position in the client's [Coordinates], even if the entity has a parent. Those are the map's, unless
// the origin has been moved or the map loops.
func (e Entity) At() Point {
	defer e.lock().Unlock()
	return e.c.core.Coordinates().FromMap(e.e.Map, e.e.Type.Metres(e.e.At))
}

// MapAt returns the position in the map's coordinates, as the world stores it.
func (e Entity) MapAt() Point {
	defer e.lock().Unlock()
	return e.e.Type.Metres(e.e.At)
}

// Precision returns the metres to which the entity's type rounds positions.
func (e Entity) Precision() float64 {
	defer e.lock().Unlock()
	return e.e.Type.Precision
}

// Extent returns the half-sizes of the entity's box, which are zero for a point.
func (e Entity) Extent() Point {
	defer e.lock().Unlock()
	return e.e.Type.Extent
}

// Time returns when the last position that was received was taken, by the gateway's clock.
func (e Entity) Time() time.Time {
	defer e.lock().Unlock()
	return e.c.core.TimeOf(e.e.Tick)
}

// Level returns the level of detail at which this client gets the entity.
func (e Entity) Level() Level {
	defer e.lock().Unlock()
	return Level(e.e.Level.String())
}

// Field returns a field by its flat name, such as bag.gold. If the type has no such field, or it
// has not reached this client, the value is not Held and reads as zero.
func (e Entity) Field(name string) Value {
	defer e.lock().Unlock()
	field, err := e.e.Type.Field(name)
	if err != nil || !e.e.Held[field.Index] {
		return Value{}
	}
	return Value{field, e.e.Values[field.Index]}
}

// Fields returns the names of the fields that this client holds.
func (e Entity) Fields() []string {
	defer e.lock().Unlock()
	var names []string
	for i, field := range e.e.Type.Fields {
		if e.e.Held[i] {
			names = append(names, field.Name)
		}
	}
	return names
}

// Resolve finds what a reference held by this entity points to, if that is in the replica now.
// A name is looked up on this entity's map.
func (e Entity) Resolve(ref Ref) (Entity, bool) {
	if ref.ID != 0 {
		return e.c.Entity(ref.ID)
	}
	return e.c.Named(e.Map(), ref.Name)
}

// MarshalJSON prints the entity as ambit connect does.
func (e Entity) MarshalJSON() ([]byte, error) {
	defer e.lock().Unlock()
	return e.e.MarshalJSON()
}

func (e Entity) lock() *sync.Mutex {
	e.c.mu.Lock()
	return &e.c.mu
}

// ClientMoves reports whether the entity's position is its owner's to write, and not the server's.
func (e Entity) ClientMoves() bool {
	defer e.lock().Unlock()
	return e.e.Type.ClientMoves
}

// Heading returns the degrees, from +x towards +y, by which the entity's box is rotated about z. It
// is zero unless the type names a heading field.
func (e Entity) Heading() float64 {
	defer e.lock().Unlock()
	field := e.e.Type.Heading
	if field == nil {
		return 0
	}
	return field.Float(e.e.Values[field.Index])
}
