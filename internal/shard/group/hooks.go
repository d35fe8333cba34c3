package group

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// handlerOf returns the game's handler for the command, if it is a call that has one.
func handlerOf(r *request, it *item) logic.Handler {
	if call := r.GetBody().GetCall(); call != nil && it != nil {
		return it.array.rules.Handlers[call.GetMethod()]
	}
	return nil
}

// handlerRule returns the name under which a method's handler runs.
func handlerRule(method string) string { return "handler " + method }

func (g *Group) handleCall(r *request, it *item, method *schema.Method, args string) *clientpb.Failure {
	call := logic.Call{From: r.GetUser(), Args: args, Key: r.GetBody().GetKey()}
	if seenAt := r.GetBody().GetCall().GetSeenAt(); seenAt != 0 {
		call.SeenAt = time.UnixMicro(seenAt)
	}
	var failure *clientpb.Failure
	end := g.runRule(handlerRule(method.Name), it, func() bool {
		var result string
		result, failure = handlerOf(r, it)((*scope)(g), (*local)(it), call)
		if failure != nil {
			return false
		}
		result, err := method.Result(result)
		if err != nil {
			failure = clientpb.Failf(unknown, "the handler of %s gave a result that does not fit: %v", method.Name, err)
			return false
		}
		r.result = result
		return true
	})
	if end == heldBack {
		return clientpb.Failf(unavailable, "the handler of %s is held back in this group, because it did not return; see the shard's log", method.Name)
	}
	if end == panicked {
		return clientpb.Failf(unknown, "the handler of %s panicked, and what it did was undone", method.Name)
	}
	return failure
}

func (r *request) announces() bool {
	return r.GetInternalCommand() == nodepb.InternalCommand_INTERNAL_COMMAND_JOINED || r.GetInternalCommand() == nodepb.InternalCommand_INTERNAL_COMMAND_LEFT
}

// announcePlayer runs the hooks for a player. The outcome waits for the last that they spawn for
// it, whose listing follows the others, so that the player's welcome lists them all.
func (g *Group) announcePlayer(r *request) {
	if g.k.World.Logic == nil {
		return
	}
	var owned []logic.Owned
	for _, listing := range r.GetOwned() {
		owned = append(owned, logic.Owned{ID: listing.GetId(), Type: listing.GetType()})
	}
	g.play.announced, g.play.lastSpawned = r.GetUser(), 0
	for _, hook := range g.k.World.Logic.Presence {
		if hook.Map == g.k.Key.Map && hook.Leaves == (r.GetInternalCommand() == nodepb.InternalCommand_INTERNAL_COMMAND_LEFT) {
			g.runRule("hook for a player", nil, func() bool {
				hook.Run((*scope)(g), r.GetUser(), owned)
				return true
			})
			g.depart()
		}
	}
	r.spawned, g.play.announced = g.play.lastSpawned, ""
}

// endAnnouncement lets the receipt of an announcement expire.
func (g *Group) endAnnouncement(session *nodepb.Session) {
	g.keepFor(userKey(session.GetUser(), directory.AnnouncementKey(session)))
}
