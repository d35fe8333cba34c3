package client

import "github.com/ambit-net/ambit/internal/proto/clientpb"

// Drop deletes an instance of a map and all that is in it. If the map has evict_to, owned entities are teleported
// there instead. It needs the server role.
type Drop struct {
	Map string
	// IfEmpty has the drop refused with [ErrConflict] if an owned entity is in the instance, or on its way in.
	IfEmpty bool
}

func (d Drop) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Op: &clientpb.Command_Drop{Drop: &clientpb.Drop{Map: d.Map, IfEmpty: d.IfEmpty}}}, nil
}

// Instances gives a page of a map's instances, in the order of their names. It makes none, and needs the server role.
type Instances struct {
	// Map is the map's own name, such as "dungeon".
	Map string
	// After is the NextInstance of the page before.
	After string
}

func (i Instances) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Op: &clientpb.Command_Instances{Instances: &clientpb.Instances{Map: i.Map, After: i.After}}}, nil
}

// Instance is an instance as [Instances] found it.
type Instance struct {
	// Name is the whole name, such as "dungeon/7".
	Name string `json:"name"`
	// Players counts the online players who own an entity in the instance, or on its way in.
	Players int `json:"players"`
}
