package promise

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/relay/route"
)

// changeTeam repeats an op team with the promise's key. Its partition keeps the reply until this group has stored it.
func (q *Queue) changeTeam(p *promise) {
	if failure := q.k.World.CheckTeamOp(p.GetCommand().GetTeam()); failure != nil {
		q.settle(p, refused(failure))
		return
	}
	// The append is a fence check. A shard that has been replaced must not ask after its successor has had the reply.
	q.k.Commit()
	q.Sender.Router().ChangeTeam(q.k.Now, p.command(), q.ask(p, func(reply *clientpb.Reply) {
		q.k.SendLetter(route.TeamHeard(p.GetCommand()))
		q.settle(p, reply)
	}))
}
