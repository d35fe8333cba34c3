package route

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// This file has the requests that concern a map as a whole. Gateways and groups both make them.

// OpenMap has a map make its placed entities, if it has not yet. That is also how an instance comes into being.
func (r *Router) OpenMap(now time.Time, mapName string, done func(*clientpb.Failure)) {
	open := &nodepb.Query{Kind: &nodepb.Query_Open{Open: true}}
	r.Ask(now, space.MapKey(mapName), open, func(result *nodepb.QueryResult) { done(result.GetFailure()) })
}

// FindName gives the id of the entity that has a name on a map. It opens the map first, since a placed entity may have the name.
func (r *Router) FindName(now time.Time, mapName, name string, done func(id uint64, failure *clientpb.Failure)) {
	r.OpenMap(now, mapName, func(failure *clientpb.Failure) {
		if failure != nil {
			done(0, failure)
			return
		}
		index := space.NameIndex(mapName, name)
		query := &nodepb.Query{Kind: &nodepb.Query_ReadIndex{ReadIndex: index}, FenceCheck: true}
		r.Ask(r.now, space.DirectoryOf(index), query, func(result *nodepb.QueryResult) {
			switch {
			case result.GetFailure() != nil:
				done(0, result.GetFailure())
			case len(result.GetIds()) == 0:
				done(0, clientpb.Failf(clientpb.Code_CODE_NOT_FOUND, "nothing on %s is named %q", mapName, name))
			default:
				done(result.GetIds()[0], nil)
			}
		})
	})
}

// CheckDrop returns the refusal of a drop that names no instance, or nil.
func CheckDrop(w *world.World, mapName string) *clientpb.Failure {
	rules, err := w.Map(mapName)
	switch {
	case err != nil:
		return clientpb.Invalid(err)
	case !rules.Instanced:
		return clientpb.Failf(clientpb.Code_CODE_INVALID, "%s is not an instance, so it cannot be dropped", mapName)
	default:
		return nil
	}
}

// Drop carries out a user's drop command that has passed CheckDrop.
func (r *Router) Drop(now time.Time, user string, command *clientpb.Command, done func(*clientpb.Failure)) {
	query := &nodepb.Query{Kind: &nodepb.Query_Drop{Drop: true}, User: user, Key: command.GetKey(), IfEmpty: command.GetDrop().GetIfEmpty()}
	r.Ask(now, space.MapKey(command.GetDrop().GetMap()), query, func(result *nodepb.QueryResult) { done(result.GetFailure()) })
}
