package group

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
)

// maxErrands bounds the commands, and again the promises, that a group has under way.
const maxErrands = 1 << 14

// errands is the commands that game logic has sent to other groups.
type errands struct {
	router   *route.Router
	underWay int
}

func (g *Group) router() *route.Router {
	e := &g.play.errands
	if e.router == nil {
		e.router = route.New(route.Config{Sender: g.k.NewID(), Timeout: g.k.World.Limits.CommandTimeout, Hint: g.groupOf})
	}
	return e.router
}

func (g *Group) groupOf(id uint64) string {
	if g.byID[id] != nil {
		return g.k.Name
	}
	if e := g.play.neighbours.entity(id); e != nil {
		return e.Home.Name
	}
	return ""
}

func (g *Group) sendErrand(command *nodepb.Command) error {
	e := &g.play.errands
	if e.underWay >= maxErrands {
		return refusal(clientpb.Failf(unavailable, "the group has %d commands under way already", maxErrands))
	}
	e.underWay++
	g.onUndo(func() { e.underWay-- })
	g.k.Defer(func() {
		// If the command left before its cause was stored, a crash would have the rule send it again.
		g.k.Commit()
		g.router().Send(g.k.Now, command, g.k.Now, route.SinkFunc(func(*nodepb.Outcome) { e.underWay-- }))
	})
	return nil
}

// advanceErrands sends after all that is committed has been stored.
func (g *Group) advanceErrands() time.Time {
	wakeAt := deadline.Earliest(g.advancePromises(), g.advanceServedCalls())
	router := g.play.errands.router
	if router == nil {
		return wakeAt
	}
	router.SetReachable(!g.k.Stalled())
	send, routeAt := router.Flush(g.k.Now)
	for _, envelope := range send {
		g.k.Send(envelope)
	}
	if g.play.promises.stirred {
		return g.k.Now
	}
	return deadline.Earliest(wakeAt, routeAt)
}
