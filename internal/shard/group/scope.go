package group

import (
	"cmp"
	"errors"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// scope is a group as a logic.Scope, and local an item as a logic.Entity. Both are conversions, so
// calling a rule allocates nothing.
type (
	scope Group
	local item
)

func (l *local) ID() uint64                             { return l.id }
func (l *local) Type() *schema.Type                     { return l.array.typ }
func (l *local) Name() string                           { return l.name }
func (l *local) Owner() string                          { return l.owner }
func (l *local) Parent() uint64                         { return (*item)(l).peek().parent }
func (l *local) Metres() [3]float64                     { return (*item)(l).metres() }
func (l *local) Value(field *schema.Field) schema.Value { return l.values[field.Index] }
func (l *local) Hidden() bool                           { return l.hidden }
func (l *local) Local() bool                            { return !l.gone }

// itemOf returns nil for a neighbour's entity.
func itemOf(e logic.Entity) *item {
	l, _ := e.(*local)
	return (*item)(l)
}

// maxUnregistered bounds the letters that spawning logic piles up while the store takes no writes.
const maxUnregistered = 1 << 17

var errNotLocal = errors.New("the entity is not in this group; send it a command")

// asLogic is the sender of the commands of game logic: a server that is no user.
var asLogic = &nodepb.Command{Role: clientpb.Role_ROLE_SERVER}

func refusal(failure *clientpb.Failure) error {
	if failure == nil {
		return nil
	}
	return logic.RefusalError{Failure: failure}
}

func (s *scope) Now() time.Time            { return s.k.Now }
func (s *scope) TickLength() time.Duration { return time.Second / time.Duration(s.k.World.TickRate) }
func (s *scope) Map() string               { return cmp.Or(s.play.mapName, s.k.Key.Map) }
func (s *scope) Schema() *schema.Schema    { return s.k.World.Schema }

func (s *scope) Find(id uint64) logic.Entity {
	if it := s.byID[id]; it != nil {
		return (*local)(it)
	}
	return (*Group)(s).findNeighbour(id)
}

func (s *scope) Write(e logic.Entity, field *schema.Field, value schema.Value) error {
	g, it, r := (*Group)(s), itemOf(e), request{Command: asLogic}
	if !e.Local() {
		return errNotLocal
	}
	if failure := r.checkAuthority(it, field.ClientWrites, field.Name); failure != nil {
		return refusal(failure)
	}
	writes := [...]fieldWrite{{field, value}}
	if failure := g.checkSizes(it, writes[:]); failure != nil {
		return refusal(failure)
	}
	if field.Notify == clientpb.Notify_NOTIFY_ALWAYS && g.eventsPileUp() {
		return refusal(clientpb.Failf(unavailable, "the group has too many events waiting"))
	}
	g.undo.checkRoom()
	if g.writeAll(it, "", writes[:]) {
		g.saveSeat(it)
		g.reseat(it, false)
	}
	return nil
}

func (s *scope) Move(e logic.Entity, metres [3]float64) error {
	g, it, r := (*Group)(s), itemOf(e), request{Command: asLogic}
	if !e.Local() {
		return errNotLocal
	}
	if failure := r.checkAuthority(it, it.typ().ClientMoves, "the position"); failure != nil {
		return refusal(failure)
	}
	at, err := it.typ().Quantise(metres)
	if err != nil {
		return refusal(clientpb.Invalid(err))
	}
	g.undo.checkRoom()
	g.saveSeat(it)
	g.move(it, at)
	g.reseat(it, true)
	g.settleLater(it)
	return nil
}

// saveSeat is for a change to how an attached entity stands on its parent.
func (g *Group) saveSeat(it *item) {
	if it.peek().parent == 0 {
		return
	}
	offset, turn := it.more.offset, it.more.turn
	g.onUndo(func() { it.more.offset, it.more.turn = offset, turn })
}

func (s *scope) SetTimer(e logic.Entity, name string, delay time.Duration, data string) error {
	if !e.Local() {
		return errNotLocal
	}
	s.undo.checkRoom()
	return (*Group)(s).setTimer(itemOf(e), name, delay, data)
}

func (s *scope) Send(command *clientpb.Command) (logic.Entity, error) {
	g := (*Group)(s)
	g.undo.checkRoom()
	r := request{Command: &nodepb.Command{Body: command, Role: clientpb.Role_ROLE_SERVER}}
	it := g.byID[command.GetId()]
	switch {
	case g.eventsPileUp() && command.GetSpawn() == nil:
		return nil, refusal(clientpb.Failf(unavailable, "the group has too many events waiting"))
	case command.GetSpawn() != nil:
		return g.spawnForLogic(&r, command.GetSpawn())
	case command.GetKick() != nil:
		g.kick(command.GetKick())
		return nil, nil
	case !forEntity(command):
		return nil, refusal(notForLogic())
	case it == nil || !g.runsHere(command, it):
		return nil, g.sendErrand(r.Command)
	default:
		return nil, refusal(g.runForLogic(&r, it))
	}
}

// runsHere reports whether a rule's command to a local entity can take effect at once.
func (g *Group) runsHere(command *clientpb.Command, it *item) bool {
	if parentID := command.GetAttach().GetParent(); parentID != 0 {
		parent := g.byID[parentID]
		return command.GetKey() == "" && parent != nil && g.mapOf(parent) == g.mapOf(it)
	}
	// A handler must run on its entity's own map.
	return command.GetKey() == "" && (command.GetCall() == nil || !g.abroad(it))
}

func (g *Group) runForLogic(r *request, it *item) *clientpb.Failure {
	command := r.GetBody()
	g.saveFamily(it)
	g.saveHeader(g.byID[command.GetAttach().GetParent()])
	teleport := command.GetTeleport()
	if teleport != nil {
		teleport.Map = cmp.Or(teleport.GetMap(), g.mapOf(it))
	}
	if failure := g.run(r, it); failure != nil {
		return failure
	}
	if r.concernsOthers() && !it.typ().Transient {
		g.k.CommitBeforePublish()
	}
	if teleport != nil {
		g.sendOff(it, teleport.GetMap())
	} else {
		g.settleLater(it)
	}
	return nil
}

func forEntity(command *clientpb.Command) bool {
	return command.Has(clientpb.FromLogic) && command.GetId() != 0
}

func notForLogic() *clientpb.Failure {
	return clientpb.Failf(invalid, "game logic sends commands that change one entity, and they need its id")
}

// spawnForLogic makes the entity here, wherever it belongs, so that the rule can go on to use it.
func (g *Group) spawnForLogic(r *request, spawn *clientpb.Spawn) (logic.Entity, error) {
	if spawn.GetName() != "" {
		return nil, refusal(clientpb.Failf(invalid, "game logic spawns no named entities; place them, or spawn them from a server client"))
	}
	if g.k.UrgentLetters()+g.k.Deferred() >= maxUnregistered {
		return nil, refusal(clientpb.Failf(unavailable, "the cluster is not keeping up with this group's spawns"))
	}
	spawn.Map = cmp.Or(spawn.GetMap(), (*scope)(g).Map())
	it, failure := g.spawn(r, spawn)
	if failure != nil {
		return nil, refusal(failure)
	}
	if !it.typ().Transient {
		g.k.CommitBeforePublish()
	}
	g.settleLater(it)
	if it.owner == g.play.announced {
		g.k.Defer(func() { g.play.lastSpawned = it.id })
	}
	return (*local)(it), nil
}

func (g *Group) kick(kick *clientpb.Kick) {
	if kick.GetUser() == "" {
		return
	}
	eviction := &nodepb.Eviction{Goodbye: &clientpb.Goodbye{Reason: clientpb.Reason_REASON_KICKED, Message: kick.GetReason()}}
	g.k.Defer(func() {
		// A shard that has been replaced judges players by a world that is out of date.
		g.k.Commit()
		g.k.Send(&nodepb.Envelope{Route: nodepb.Route_ROUTE_USER, To: kick.GetUser(), Body: &nodepb.Envelope_Eviction{Eviction: eviction}})
	})
}

func (g *Group) settleLater(it *item) {
	if g.strayed(it) && !g.handOvers.visitors[it] {
		g.noteStray(it, g.k.Now)
	}
}
