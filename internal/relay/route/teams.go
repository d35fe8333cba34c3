package route

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// ChangeTeam carries out an op team that has passed World.CheckTeamOp, and gives done the reply. One router's ops on
// the teams of one kind take effect in order.
//
// The reply to a command that is Promised is kept until its sender posts the letter that TeamHeard returns.
func (r *Router) ChangeTeam(now time.Time, command *nodepb.Command, done func(*clientpb.Reply)) {
	partition := partitionOfTeam(command.GetBody())
	q := r.byPartition[partition]
	if q == nil {
		q = r.newQueue(0, partition)
		r.byPartition[partition] = q
	}
	r.enqueue(now, q, command, now, SinkFunc(func(outcome *nodepb.Outcome) {
		done(&clientpb.Reply{Members: outcome.GetMembers(), Failure: outcome.GetFailure()})
	}))
}

// TeamHeard returns the letter by which a group says that it has stored the reply to an op team that it promised.
func TeamHeard(body *clientpb.Command) *nodepb.Letter {
	return &nodepb.Letter{To: partitionOfTeam(body), Lazy: true, Body: &nodepb.Letter_Heard{Heard: nodepb.TeamKey("", body)}}
}

func partitionOfTeam(body *clientpb.Command) string {
	return space.DirectoryOfTeams(schema.KindOf(body.GetTeam().GetTeam())).String()
}
