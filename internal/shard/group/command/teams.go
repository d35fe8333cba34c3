package command

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A group knows the teams of its entities, and never who the members are. That is for gateways to know.

// draftTeams gives an entity that is about to be spawned its teams.
func (p *Processor) draftTeams(r *request, e *entity.Entity, names []string) *clientpb.Failure {
	if len(names) == 0 {
		return nil
	}
	if !r.byServer() {
		return clientpb.Failf(forbidden, "only a server may give an entity teams")
	}
	teams, err := p.k.World.EntityTeams(names)
	if err != nil {
		return clientpb.Invalid(err)
	}
	e.MutableExtra().Teams = teams
	return nil
}

// share makes every change to the teams of an entity that exists.
func (p *Processor) share(e *entity.Entity, names []string) *clientpb.Failure {
	teams, err := p.k.World.EntityTeams(names)
	if err != nil {
		return clientpb.Invalid(err)
	}
	if teams != e.Extra().Teams {
		p.Registry.Reindex(e, func() { e.MutableExtra().Teams = teams })
		p.Store.TouchHeader(e)
	}
	return nil
}

// callTeam sends a call to every gateway, since any may hold members.
func (p *Processor) callTeam(r *request, e *entity.Entity, method *schema.Method, event *nodepb.Event) *clientpb.Failure {
	event.Team = e.Extra().Teams.Of(method.Team)
	switch {
	case event.GetTeam() != "":
		p.Feed.Emit(e, event)
		p.Feed.SendDirect(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAYS, Body: &nodepb.Envelope_Call{Call: event}, CallType: e.Type().StoredName()})
	case r.byServer() || e.Owner == r.GetUser():
		return clientpb.Failf(unavailable, "%s goes to a team of the kind %s, and the entity has none", method.Name, method.Team)
	default:
		// A refusal would tell any viewer which entities have a team.
	}
	return nil
}

// shownToTeam reports whether a caller sees a concealed entity by being in teams that have sees_hidden.
func (p *Processor) shownToTeam(r *request, e *entity.Entity) bool {
	for ; e != nil; e = p.Store.Parent(e) {
		shows := func(team string) bool {
			return p.k.World.KindOfTeam(team).SeesHidden && e.Extra().Teams.Of(schema.KindOf(team)) == team
		}
		if e.Parked || e.Type().Relevancy == schema.OwnerOnly || e.Hidden && !slices.ContainsFunc(r.GetTeams(), shows) {
			return false
		}
	}
	return true
}
