package group

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/route"
	"github.com/ambit-net/ambit/internal/schema"
)

const (
	// maxErrands bounds the commands, and again the promises, that a group has under way.
	maxErrands = 1 << 14
	// promiseRetry is the pause before a promise that got no outcome is tried again.
	promiseRetry = time.Second
)

type promise struct {
	*nodepb.Promise
	// sendAt is zero while it is under way.
	sendAt time.Time
	kept   bool
}

// errands is the commands that game logic has sent to other groups.
type errands struct {
	router   *route.Router
	underWay int

	promises []*promise
	promised []*nodepb.Promise
	kept     []string
}

func (e *errands) apply(now time.Time, record *nodepb.Record) {
	for _, p := range record.GetPromised() {
		e.promises = append(e.promises, &promise{Promise: p, sendAt: now})
	}
	e.promises = slices.DeleteFunc(e.promises, func(p *promise) bool { return slices.Contains(record.GetKept(), p.GetKey()) })
}

func (e *errands) collect(record *nodepb.Record, scope grain.Scope) {
	if scope == grain.Changes {
		record.Promised, record.Kept = e.promised, e.kept
	} else {
		for _, p := range e.promises {
			if !p.kept {
				record.Promised = append(record.Promised, p.Promise)
			}
		}
	}
	e.promised, e.kept = nil, nil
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
	g.k.Later(func() {
		// If the command left before its cause was stored, a crash would have the rule send it again.
		g.k.Commit()
		g.router().Send(g.k.Now, command, g.k.Now, route.SinkFunc(func(*nodepb.Outcome) { e.underWay-- }))
	})
	return nil
}

// Promise implements logic.Scope.
func (s *scope) Promise(command, otherwise *clientpb.Command) error {
	g := (*Group)(s)
	switch {
	case !forEntity(command) || otherwise != nil && !forEntity(otherwise):
		return refusal(notForLogic())
	case len(g.play.errands.promises) >= maxErrands:
		return refusal(clientpb.Failf(unavailable, "the group has %d promises to keep already", maxErrands))
	}
	g.k.Later(func() { g.promise(command, otherwise) })
	return nil
}

func (g *Group) promise(command, otherwise *clientpb.Command) {
	e := &g.play.errands
	p := &nodepb.Promise{Key: schema.FormatID(g.k.NewID()), Command: command, Otherwise: otherwise}
	command.Key = p.GetKey()
	e.promises, e.promised = append(e.promises, &promise{Promise: p, sendAt: g.k.Now}), append(e.promised, p)
	g.k.CommitUnseen()
}

// advanceErrands sends after all that is committed has been stored, a promise's own record included.
func (g *Group) advanceErrands() (wakeAt time.Time) {
	e := &g.play.errands
	e.promises = slices.DeleteFunc(e.promises, func(p *promise) bool { return p.kept })
	for _, p := range e.promises {
		if !p.sendAt.IsZero() && !g.k.Now.Before(p.sendAt) {
			g.sendPromise(p)
		}
		wakeAt = grain.Earliest(wakeAt, p.sendAt)
	}
	if e.router == nil {
		return wakeAt
	}
	e.router.SetReachable(!g.k.Stalled())
	send, routeAt := e.router.Flush(g.k.Now)
	for _, envelope := range send {
		g.k.Send(envelope)
	}
	return grain.Earliest(wakeAt, routeAt)
}

func (g *Group) sendPromise(p *promise) {
	p.sendAt = time.Time{}
	command := &nodepb.Command{Body: p.GetCommand(), Role: clientpb.Role_ROLE_SERVER, Promised: true}
	g.router().Send(g.k.Now, command, g.k.Now, route.SinkFunc(func(outcome *nodepb.Outcome) {
		failure := outcome.GetFailure()
		// An outcome with no seq is the router's own word that none came.
		if code := failure.GetCode(); code == unavailable || code == rateLimited || code == unknown && outcome.GetSeq() == 0 {
			p.sendAt = g.k.Now.Add(promiseRetry)
			return
		}
		p.kept, g.play.errands.kept = true, append(g.play.errands.kept, p.GetKey())
		g.k.Touch()
		if failure != nil && p.GetOtherwise() != nil {
			g.promise(p.GetOtherwise().CloneVT(), nil)
		} else if failure != nil {
			g.k.Log.Warn("a promised command was refused", "group", g.k.Name, "entity", schema.FormatID(p.GetCommand().GetId()), "cause", failure.GetMessage())
		}
	}))
}
