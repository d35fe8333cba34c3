package route

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Remember notes in which group an entity is.
func (r *Router) Remember(id uint64, group string) {
	if len(r.known) >= maxRemembered || r.now.Sub(r.knownSince) > rememberFor {
		r.known, r.knownBefore, r.knownSince = map[uint64]string{}, r.known, r.now
	}
	r.known[id] = group
}

// guess returns the likeliest group for a line that starts afresh, or "".
func (r *Router) guess(l *line) string {
	if r.Hint != nil {
		if group := r.Hint(l.id); group != "" && group != l.left {
			return group
		}
	}
	if l.group != "" {
		return l.group
	}
	if group := r.known[l.id]; group != "" {
		return group
	}
	return r.knownBefore[l.id]
}

func (r *Router) outcome(from string, outcome *nodepb.Outcome) {
	c := r.commands.get(outcome.GetSeq())
	switch {
	case c == nil:
	case outcome.GetRedirect() != nodepb.Redirect_REDIRECT_UNSPECIFIED:
		r.detour(c, from, outcome)
	case outcome.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND:
		// An earlier attempt may have run before the entity was destroyed.
		c.turnedAway++
		r.fail(c, outcome.GetFailure())
	default:
		if outcome.GetSpawned() != 0 {
			r.Remember(outcome.GetSpawned(), outcome.GetGroup())
		}
		r.ran(c, outcome)
	}
}

// ran ends a command that a group has run, if it has not ended already.
func (r *Router) ran(c *command, outcome *nodepb.Outcome) {
	if c != nil {
		c.line.waitingSince = time.Time{}
		r.conclude(c, outcome)
	}
}

// detour starts a line over when its oldest command is turned away. The later ones then were too.
func (r *Router) detour(c *command, from string, outcome *nodepb.Outcome) {
	l := c.line
	c.turnedAway++
	c.why = outcome.GetFailure()
	if outcome.GetAttempt() != c.attempts || l.sent == 0 {
		return
	}
	if c != l.commands[0] {
		// Those before it have yet to be answered. When they are, it must go again.
		c.bounced = true
		return
	}
	switch outcome.GetRedirect() {
	case nodepb.Redirect_REDIRECT_MOVED:
		l.left, l.group = from, outcome.GetGroup()
	case nodepb.Redirect_REDIRECT_ABSENT:
		// A hand-over may be just behind the command, so ask the same group once more first.
		if l.found.GetGroup() != from && l.detours < 3 {
			break
		}
		if l.found.GetGroup() == from {
			l.doubted = l.found
		}
		l.group = ""
	case nodepb.Redirect_REDIRECT_NO_PARENT:
		r.findParent(c)
	case nodepb.Redirect_REDIRECT_NO_ROOM:
		r.findRoom(c, outcome.GetGroup(), outcome.GetDepth())
	case nodepb.Redirect_REDIRECT_LATE:
		l.ahead = max(l.ahead, outcome.GetHorizon()-r.now.Unix())
	default:
	}
	r.startOver(l)
}

func (r *Router) startOver(l *line) {
	l.sent = 0
	pause := time.Duration(0)
	if l.detours++; l.detours > 1 {
		pause = min(maxPause, time.Millisecond<<min(l.detours, 8))
	}
	r.schedule(l, r.now.Add(pause))
}

// locate asks the directory. A group keeps a trace of whatever leaves until the directory knows,
// so if the directory stands by a group that knows nothing, the entity is no more.
func (r *Router) locate(l *line) {
	l.looking = true
	query := &nodepb.Query{Kind: &nodepb.Query_Locate{Locate: l.id}, FenceCheck: l.doubted != nil}
	// Commands that come later may be for an entity that the directory hears of after it answers.
	asked := l.commands[len(l.commands)-1].seq
	r.Ask(r.now, space.DirectoryOfID(l.id), query, func(finding *nodepb.QueryResult) {
		location := finding.GetLocation()
		missing := location == nil || query.GetFenceCheck() && l.doubted != nil && location.GetRevision() == l.doubted.GetRevision()
		for finding.GetFailure() == nil && missing && len(l.commands) > 0 && l.commands[0].seq <= asked {
			r.fail(l.commands[0], clientpb.NoEntity(l.id))
		}
		if !missing {
			l.group, l.found = location.GetGroup(), location
			l.detours = max(l.detours, 1)
		}
		l.looking, l.doubted = false, nil
		r.schedule(l, r.now)
	})
}

// Peek asks where an entity is and who owns it, as the given user. It takes no turn among the
// entity's commands, which may be waiting for the asker.
func (r *Router) Peek(now time.Time, id uint64, as *nodepb.Command, done func(*nodepb.Outcome)) {
	peek := &nodepb.Command{
		Body: &clientpb.Command{Id: id}, InternalCommand: nodepb.InternalCommand_INTERNAL_COMMAND_PEEK, User: as.GetUser(), Role: as.GetRole(), Maps: as.GetMaps(),
	}
	l := r.newLine(id, "")
	l.aside = true
	r.enqueue(now, l, peek, now, SinkFunc(done))
}

func (r *Router) findParent(c *command) {
	l, seq := c.line, c.seq
	l.looking = true
	r.Peek(r.now, c.unpack().GetBody().GetAttach().GetParent(), c.body, func(outcome *nodepb.Outcome) {
		if c := r.commands.get(seq); c != nil {
			c.body = c.body.CloneVT()
			c.body.ParentGroup, c.body.ParentDepth, c.body.Failure = outcome.GetGroup(), outcome.GetDepth(), outcome.GetFailure()
		}
		l.looking = false
		r.schedule(l, r.now)
	})
}

// findRoom asks a teleport's target to hold room for a number of entities.
func (r *Router) findRoom(c *command, group string, count uint32) {
	l, seq := c.line, c.seq
	l.looking = true
	target, _ := space.ParseKey(group)
	r.Ask(r.now, target, &nodepb.Query{Kind: &nodepb.Query_Room{Room: &nodepb.Room{Id: l.id, Count: count}}}, func(finding *nodepb.QueryResult) {
		if c := r.commands.get(seq); c != nil {
			c.body = c.body.CloneVT()
			c.body.RoomIn, c.body.Failure = group, finding.GetFailure()
		}
		l.looking = false
		r.schedule(l, r.now)
	})
}
