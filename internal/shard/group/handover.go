package group

import (
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// visitLasts is how long an entity that came to meet a parent waits for the attach.
	visitLasts = 2 * time.Second
	// strayRetry is how soon to try again a hand-over that could not start.
	strayRetry = 100 * time.Millisecond
)

type stray struct {
	item *item
	at   time.Time
}

type handOvers struct {
	// strays may belong in another group.
	strays   []stray
	visitors map[*item]bool

	traces     map[uint64]*trace
	traceOrder []*trace
}

// resumeHandOvers rebuilds what is not stored because it follows from what is.
func (g *Group) resumeHandOvers() {
	for it := range g.items() {
		g.link(it)
		g.followRest(it)
		g.excuse(it)
		g.resumePlans(it)
		if g.strayed(it) {
			g.noteStray(it, g.k.Now)
		}
	}
	for it := range g.items() {
		// Format 1 let riders be concealed.
		if it.peek().parent == 0 && len(it.peek().children) > 0 {
			g.setDownRiders(it)
		}
	}
	// These too have their times from the last shard's clock, and will go with this one's.
	for entity := range g.inLetters() {
		entity.Header.TravelledBy = 0
	}
	g.restoreTraces()
}

func (g *Group) strayed(it *item) bool {
	return !it.gone && it.peek().parent == 0 && it.peek().berth == nil && !it.array.foreign && !g.rules.Keeps(g.k.Key, it.typ(), it.at)
}

func (g *Group) noteStray(it *item, at time.Time) {
	if g.handOvers.visitors == nil {
		g.handOvers.visitors = map[*item]bool{}
	}
	g.handOvers.strays = append(g.handOvers.strays, stray{it, at})
	g.handOvers.visitors[it] = true
}

// settleAfter hands an entity over if a command has put it outside the group.
func (g *Group) settleAfter(r *request, it *item) {
	// A handler may have teleported it to another map, where its position is no stray's.
	g.depart()
	switch {
	case it.gone:
	case r.destination.Kind != 0:
		g.handOver(it, r.destination, false)
	case !g.strayed(it) || g.handOvers.visitors[it]:
	case g.k.Stalled():
		g.noteStray(it, g.k.Now.Add(strayRetry))
	default:
		g.handOver(it, g.rules.GroupOf(g.k.Key.Map, it.typ(), it.at), false)
	}
}

func (g *Group) settleStrays() (wakeAt time.Time) {
	h := &g.handOvers
	waiting := h.strays[:0]
	for _, s := range h.strays {
		if due := !g.k.Now.Before(s.at); due && (!g.strayed(s.item) || g.k.EnsureActive() && !g.k.Stalled()) {
			delete(h.visitors, s.item)
			if g.strayed(s.item) {
				g.handOver(s.item, g.rules.GroupOf(g.k.Key.Map, s.item.typ(), s.item.at), false)
			}
			continue
		} else if due {
			s.at = g.k.Now.Add(strayRetry)
		}
		waiting, wakeAt = append(waiting, s), deadline.Earliest(wakeAt, s.at)
	}
	clear(h.strays[len(waiting):])
	h.strays = waiting
	return wakeAt
}

// handOver puts an entity, and all that is attached to it, in a letter. It is never taken back:
// the target may have stored it and lost only its acknowledgement.
func (g *Group) handOver(root *item, to space.Key, visiting bool) {
	target := to.String()
	transfer := &nodepb.Handover{ForAttach: visiting}
	for _, it := range root.tree(nil) {
		it.revision++
		if to.Map != g.k.Key.Map {
			g.listName(it, g.k.Key.Map, listing{removed: true})
			g.listName(it, to.Map, listing{})
		}
		entity := it.whole()
		entity.Header.Generation++
		if it.awakeIndex != 0 {
			it.plans().Tick = max(it.plans().GetTick(), g.play.tick)
		}
		entity.Marks, entity.LogicState = g.encodeMarks(it), it.peek().plans
		transfer.Entities = append(transfer.Entities, entity)
		transfer.Receipts = append(transfer.Receipts, g.receipts.takeOut(g.k.Now, it.id)...)
		transfer.Events = append(transfer.Events, g.recent.carried(g.k.Now, it)...)
		g.sendDirectCallsOf(it)
		// Gateways hear at once where it is going, so that only viewers of the target keep it.
		it.extra().boundFor = target
		g.touchHeader(it)
		if it.more.awaitsSpawnHooks {
			// Nobody may see it before OnSpawn has.
			g.untrack(it)
		}
		g.remove(it)
		g.noteTracked(it)
		g.traceDeparture(it, target)
		g.stats.HandOvers++
	}
	transfer.Horizon = g.horizon.forgotten
	g.k.SendLetter(&nodepb.Letter{To: target, Body: &nodepb.Letter_Handover{Handover: transfer}})
}

// leaving returns the entities on their way out, as the feeds last told of them.
func (g *Group) leaving() []*nodepb.Entity {
	var out []*nodepb.Entity
	for letter := range g.k.PendingLetters() {
		for _, entity := range letter.GetHandover().GetEntities() {
			trace := g.handOvers.traces[entity.GetId()]
			if trace != nil && trace.GetGeneration()+1 == entity.GetHeader().GetGeneration() {
				frozen := entity.CloneVT()
				frozen.Marks, frozen.LogicState = nil, nil
				frozen.Header.Generation, frozen.Header.BoundFor = trace.GetGeneration(), letter.GetTo()
				out = append(out, frozen)
			}
		}
	}
	return out
}

// ReceiveLetter implements grain.StateMachine.
func (g *Group) ReceiveLetter(letter *nodepb.Letter) bool {
	g.followClock()
	switch body := letter.GetBody().(type) {
	case *nodepb.Letter_Handover:
		return g.takeTransfer(letter)
	case *nodepb.Letter_Seal:
		return g.takeSeal(body.Seal)
	case *nodepb.Letter_Clear:
		g.clear()
	case *nodepb.Letter_Revocation:
		g.revoke(body.Revocation)
	case *nodepb.Letter_Announced:
		g.endAnnouncement(body.Announced)
	case *nodepb.Letter_Promise:
		g.hold(body.Promise)
	default:
		g.k.RefuseLetter(letter)
		return false
	}
	return true
}

func (g *Group) arrive(transfer *nodepb.Handover) {
	g.horizon.raise(transfer.GetHorizon())
	var arrived []*item
	for _, entity := range transfer.GetEntities() {
		if !entity.GetWhole() {
			continue
		}
		if twin := g.byID[entity.GetId()]; twin != nil {
			g.unlink(twin)
		}
		g.restoreEntity(entity)
		it := g.byID[entity.GetId()]
		g.link(it)
		it.shiftClock(g.k.Skew)
		g.resumePlans(it)
		g.noteTracked(it)
		g.room.end(it.id)
		arrived = append(arrived, it)
		if entity.GetHeader().GetGeneration() == 0 && len(it.array.rules.Spawned) > 0 {
			it.extra().awaitsSpawnHooks = true
		}
		if transfer.GetForAttach() && it.peek().parent == 0 {
			g.noteStray(it, g.k.Now.Add(visitLasts))
		} else if g.strayed(it) {
			g.noteStray(it, g.k.Now)
		}
	}
	for _, receipt := range transfer.GetReceipts() {
		it := g.byID[receipt.GetEntity()]
		g.receipts.add(receipt, it != nil && !it.typ().Transient)
	}
	for _, event := range transfer.GetEvents() {
		if it := g.byID[event.GetId()]; it != nil {
			g.republish(it, event)
		}
	}
	// Last, so that a hook finds all that has come with its entity.
	for _, it := range arrived {
		g.resumeSpawnHooks(it)
		g.depart()
	}
}

// LetterDelivered implements grain.StateMachine. Only now may the directory point at a hand-over's target.
func (g *Group) LetterDelivered(letter *nodepb.Letter) {
	g.lettersDelivered = true
	if letter.GetPromise() != nil {
		g.play.promises.travelling--
	}
	if letter.GetSeal() != nodepb.Seal_SEAL_UNSPECIFIED && g.placement != nil {
		g.placement.seals--
	}
	target, _ := space.ParseKey(letter.GetTo())
	for _, entity := range letter.GetHandover().Members() {
		header := entity.GetHeader()
		placed := header.GetGeneration() == 0
		g.postLocation(entity.GetId(), header, letter.GetTo(), !placed && target.Map == g.k.Key.Map)
		if trace := g.handOvers.traces[entity.GetId()]; trace != nil && trace.GetGeneration()+1 == header.GetGeneration() {
			g.reportGone(trace)
		}
	}
}
