package view

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func (g *Gateway) set(s *Session, command *clientpb.Command, set *clientpb.Set) *clientpb.Failure {
	if failure := g.admitMove(s, command.GetId(), set.GetAt()); failure != nil {
		return failure
	}
	if !command.IsMove() {
		return g.forward(s, command, g.sendBy(command), s)
	}
	move := &g.move
	move.Body, move.User, move.Role, move.Maps, move.Trace = command, s.User, s.Role, s.Maps, ""
	if g.sample(s, move) || s.attaching[command.GetId()] != nil {
		g.send(s, move.CloneVT(), g.sendBy(command), s)
	} else {
		g.router.SendMove(g.now, move, g.sendBy(command), s)
	}
	return nil
}

// outdates reports whether a quiet move writes all that an older one did. Neither may be one that the
// group would refuse, or of which every write must be seen.
func (g *Gateway) outdates(newer, older *nodepb.Command) bool {
	e := g.mirror.Entity(newer.GetBody().GetId())
	// A stranger hears every refusal, or their number would tell whether a hidden entity is mirrored.
	if e == nil || e.Owner != newer.GetUser() && newer.GetRole() != clientpb.Role_ROLE_SERVER {
		return false
	}
	return e.Type.MaxSpeed == 0 && newer.GetUser() == older.GetUser() && newer.GetRole() == older.GetRole() &&
		plainMove(e, newer.GetBody()) && plainMove(e, older.GetBody()) &&
		slices.EqualFunc(newer.GetBody().GetSet().GetFields(), older.GetBody().GetSet().GetFields(), func(a, b *clientpb.Write) bool {
			return a.GetField() == b.GetField()
		})
}

func plainMove(e *mirror.Entity, command *clientpb.Command) bool {
	set := command.GetSet()
	for _, write := range set.GetFields() {
		field, err := e.Type.Field(write.GetField())
		if err != nil || !field.Channel {
			return false
		}
		if _, err := field.FromWrite(write); err != nil {
			return false
		}
	}
	return command.GetQuiet() && command.GetKey() == "" && (set.GetGrant() == 0 || set.GetGrant() == e.Grant) &&
		set.GetAt() != nil && schema.CheckPosition(set.GetAt().Metres()) == nil &&
		set.GetOffset() == nil && len(set.GetEdits())+len(set.GetConditions()) == 0
}

// sendBy keeps a quiet write until just before the next tick. It is seen no later for that, and a
// group gets one message a tick in place of one for each player.
func (g *Gateway) sendBy(command *clientpb.Command) time.Time {
	if !command.GetQuiet() {
		return g.now
	}
	length := g.tickLength()
	usual := g.World.TickStart(g.World.TickAt(g.now) + 1).Add(-length / 5)
	// One that comes later than that may still make the tick, with those that follow it closely.
	if soon := g.now.Add(length / 25); soon.After(usual) {
		return soon
	}
	return usual
}
