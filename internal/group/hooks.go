package group

import (
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/logic"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/schema"
)

// handlerOf returns the game's handler for the command, if it is a call that has one.
func handlerOf(r *request, it *item) logic.Handler {
	if call := r.GetBody().GetCall(); call != nil && it != nil {
		return it.array.rules.Handlers[call.GetMethod()]
	}
	return nil
}

func (g *Group) handleCall(r *request, it *item, method *schema.Method, args string) *clientpb.Failure {
	call := logic.Call{From: r.GetUser(), Args: args, Key: r.GetBody().GetKey()}
	if seenAt := r.GetBody().GetCall().GetSeenAt(); seenAt != 0 {
		call.SeenAt = time.UnixMicro(seenAt)
	}
	failure := clientpb.Failf(unknown, "the handler of %s failed part of the way", method.Name)
	var result string
	g.guard("handler "+method.Name, it, func() { result, failure = handlerOf(r, it)((*scope)(g), (*local)(it), call) })
	if failure != nil {
		return failure
	}
	var err error
	if r.result, err = method.Result(result); err != nil {
		return clientpb.Failf(unknown, "the handler of %s gave a result that does not fit: %v", method.Name, err)
	}
	return nil
}

func (r *request) announces() bool {
	return r.GetChore() == nodepb.Chore_CHORE_JOINED || r.GetChore() == nodepb.Chore_CHORE_LEFT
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
		if hook.Map == g.k.Key.Map && hook.Leaves == (r.GetChore() == nodepb.Chore_CHORE_LEFT) {
			g.guard("hook for a player", nil, func() { hook.Run((*scope)(g), r.GetUser(), owned) })
		}
	}
	r.spawned = g.play.lastSpawned
}
