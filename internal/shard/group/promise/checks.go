package promise

import (
	"cmp"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// This file refuses, while the rule still runs, the requests that could never be carried out.

// checkRoom lets a continuation go past the bound. It ends a promise itself, and its next request may be a refund.
func (q *Queue) checkRoom() *clientpb.Failure {
	limit := maxPromises
	if q.resuming {
		limit *= 2
	}
	if len(q.held)+int(q.k.Pending().Promises) >= limit {
		return clientpb.Failf(unavailable, "the group has %d promises to keep already", limit)
	}
	return nil
}

func (q *Queue) checkRequest(request logic.Request, mapName string) *clientpb.Failure {
	w := q.k.World
	switch {
	case request.Command != nil:
		return q.checkCommand(request.Command, mapName)
	case request.Service == "":
		if _, err := w.Map(request.Open); err != nil {
			return clientpb.Invalid(err)
		}
	case w.Logic.ServiceNamed(request.Service) == nil:
		return clientpb.Failf(invalid, "the game's logic declares no outside service named %q", request.Service)
	case len(request.Args) > w.Limits.FieldBytes:
		return clientpb.Failf(tooLarge, "the arguments of %q are larger than the limit field_bytes, %d", request.Service, w.Limits.FieldBytes)
	}
	return nil
}

// checkCommand also fills in the map of a command that names none.
func (q *Queue) checkCommand(body *clientpb.Command, mapName string) *clientpb.Failure {
	switch op := body.GetOp().(type) {
	case *clientpb.Command_Spawn:
		op.Spawn.Map = cmp.Or(op.Spawn.GetMap(), mapName)
		_, failure := route.PlanSpawn(q.k.World, op.Spawn, "", 0)
		return cmp.Or(failure, q.checkName("name", op.Spawn.GetName()), q.checkName("owner", op.Spawn.GetOwner()))
	case *clientpb.Command_Get:
		op.Get.Map = cmp.Or(op.Get.GetMap(), mapName)
		if body.GetId() == 0 && op.Get.GetName() == "" {
			return clientpb.Failf(invalid, "get needs an id or a name")
		}
		return q.checkName("name", op.Get.GetName())
	case *clientpb.Command_Drop:
		return route.CheckDrop(q.k.World, op.Drop.GetMap())
	case *clientpb.Command_Instances:
		return route.CheckInstances(q.k.World, op.Instances)
	case *clientpb.Command_Team:
		return q.k.World.CheckTeamOp(op.Team)
	case *clientpb.Command_Share:
		if _, err := q.k.World.EntityTeams(op.Share.GetTeams()); err != nil {
			return clientpb.Invalid(err)
		}
	case *clientpb.Command_Transact:
		return q.checkTransaction(body, mapName)
	}
	if !body.Has(clientpb.FromLogic) {
		return clientpb.Failf(invalid, "game logic cannot promise or await %s", body.Spec().Name)
	}
	if body.GetId() == 0 {
		return clientpb.Failf(invalid, "%s needs the id of an entity", body.Spec().Name)
	}
	return q.checkName("owner", body.GetOwn().GetOwner())
}

func (q *Queue) checkTransaction(body *clientpb.Command, mapName string) *clientpb.Failure {
	if failure := body.CheckTransaction(clientpb.Role_ROLE_SERVER); failure != nil {
		return failure
	}
	for i, command := range body.GetTransact().GetCommands() {
		if failure := q.checkCommand(command, mapName); failure != nil {
			return failure.At(i)
		}
	}
	return nil
}

func (q *Queue) checkName(what, name string) *clientpb.Failure {
	if limit := q.k.World.Limits.NameBytes; len(name) > limit {
		return clientpb.Failf(tooLarge, "the %s is longer than the limit name_bytes, %d", what, limit)
	}
	return nil
}
