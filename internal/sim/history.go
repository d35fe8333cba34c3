package sim

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// recovery is how long after the last fault everything must be in order. It outlasts a silent
// connection, and then a command's usual timeout.
const recovery = 40 * time.Second

// history is a second or so of some workloads among faults, and the recovery.
//
// Most of it happens in the yard: four groups round the origin, all in view from any of them.
type history struct {
	*trial
	kind      *kind
	workloads []workload
	// busy is set while the clients act and faults come, and lull while they seldom act.
	busy, lull bool
	// long histories have time for timeouts to run out and for groups to fall idle.
	long bool
	// patience is how long the recovery may take.
	patience time.Duration

	// servers send the workloads' commands. clients holds the servers and every other witness that is not in players.
	servers, clients []*witness
	auditor          *witness
	players          []*player
	transients       transients
	backups          backups
	// commands counts commands and replies, to put them in order.
	commands int
	// spawned holds the entities whose spawns were acknowledged.
	spawned map[uint64]bool
	// settings holds all that were sent to each entity.
	settings map[uint64][]*setting
	// counts holds the highest count that each witness has seen of each entity.
	counts map[sighting]int64
	// paths is nil unless clients use datagrams.
	paths *rand.Rand
	// steered is set if the gateways steer.
	steered  bool
	hotSpots hotSpots
	// balancing is zero unless the shards balance.
	balancing simcluster.Balancing
	faultState
}

type sighting struct {
	by *witness
	id uint64
}

// Run plays the history of a seed, and returns the first guarantee that it breaks, or nil.
func Run(seed uint64, options Options) error {
	kind, err := kindOf(seed, options.Kind)
	if err != nil {
		return err
	}
	h := &history{kind: kind, spawned: map[uint64]bool{}, settings: map[uint64][]*setting{}, counts: map[sighting]int64{}, patience: recovery}
	options.Steering = options.Steering || isSteered(seed)
	h.steered = options.Steering
	h.trial = newTrial(seed, worldOf(kind, seed), options, h.explainsEnd)
	h.oracle.changed = h.checkStored
	h.backups.plant = options.PlantInExport
	h.long = h.chance(0.01)
	h.world.Limits.CommandTimeout = pick(h.trial, time.Second, 2*time.Second, 8*time.Second)
	h.world.Limits.IdleTimeout = pick(h.trial, 300*time.Millisecond, 1500*time.Millisecond, time.Minute)
	if err := h.planDisaster(options.Disaster); err != nil {
		return err
	}
	h.note("a history of the kind %s, with the loops %v, coarse: %v", kind.name, h.world.Schema.Loops, h.world.Coarse())
	h.paths = pathRand(seed)
	h.planBalancing(seed, options)
	return h.judge(h.play)
}

func (h *history) play() {
	h.busy, h.Faults = true, h.baseFaults()
	h.skewClocks()
	h.shiftLoad()
	for _, user := range []string{"server0", "server1"}[:1+h.IntN(2)] {
		h.servers = append(h.servers, h.join(user, clientpb.Role_ROLE_SERVER))
	}
	for _, start := range h.kind.workloads {
		h.workloads = append(h.workloads, start(h))
	}

	h.every(2*time.Second, h.backUp)

	length := h.between(400*time.Millisecond, h.kind.length)
	if h.long {
		length = h.between(5*time.Second, 25*time.Second)
	}
	if h.steered {
		length += steeringTime
		h.steerRestlessly()
	}
	h.run(200 * time.Millisecond)
	h.planFaults(length)
	h.run(length)
	if h.disaster != nil && !h.failed() {
		h.disaster()
	}
	h.busy = false
	h.endFaults()
	h.recover()
}

// every repeats something at random times, at most a gap apart, while the history is busy.
func (h *history) every(gap time.Duration, do func()) {
	if h.long {
		gap *= 3
	}
	var again func()
	again = func() {
		if !h.busy {
			return
		}
		if !h.lull || h.chance(0.01) {
			do()
		}
		h.After(h.between(0, gap), again)
	}
	h.After(h.between(0, gap), again)
}

// eachServer has each server do something again and again, some at a rush and some at leisure.
func (h *history) eachServer(do func(*witness)) {
	for _, w := range h.servers {
		h.every(pick(h.trial, 60*time.Millisecond, 250*time.Millisecond), func() { do(w) })
	}
}

// later has a witness do something after a while, and counts that as a reply that it awaits.
func (h *history) later(w *witness, d time.Duration, do func()) {
	w.awaited++
	h.After(d, func() {
		w.awaited--
		do()
	})
}

func (h *history) connect(user string, role clientpb.Role) *witness {
	link := simcluster.Link{Delay: h.between(0, 20*time.Millisecond), Jitter: h.between(0, 20*time.Millisecond), Datagrams: h.newPath(user)}
	return newWitness(h.Cluster, h.verdict, simcluster.ClientConfig{User: user, Role: role, Gateway: h.IntN(2), Link: link}, h.checkEvent)
}

// join connects a client that stays to the end.
func (h *history) join(user string, role clientpb.Role) *witness {
	w := h.connect(user, role)
	h.clients = append(h.clients, w)
	return w
}

// watch has a map watched by a spectator, or by a server, which sees private fields too.
func (h *history) watch(onMap string) {
	w, viewName := h.servers[0], onMap
	if h.chance(0.5) {
		w, viewName = h.join("spectator-"+onMap, clientpb.Role_ROLE_SPECTATOR), ""
	}
	w.look(viewName, viewpoint{onMap: onMap, point: h.inYard()})
}

const yard, cellar = "plain", "cellar"

// inYard favours the borders, and keeps clear of the yard's edge by more than the margin.
func (h *history) inYard() [3]float64 {
	along := func() float64 { return pick(h.trial, -1.0, 1) * pick(h.trial, 0.5, 1.5, 3, 15) }
	return [3]float64{along(), along(), 5}
}

func (h *history) anywhere() (onMap string, at [3]float64) {
	at = h.inYard()
	at[0] += pick(h.trial, 0.0, 0, 30, -100)
	return pick(h.trial, yard, yard, cellar), at
}

func (h *history) checkEvent(w *witness, event replica.Event) {
	h.checkMove(w, event)
	switch e := event.Entity; event.Kind {
	case replica.Add, replica.Change, replica.Level:
		h.checkCount(w, e)
	case replica.Remove:
		if event.Destroyed && h.oracle.living[e.ID] != nil {
			h.fail(resurrected, "%s was told that %x was destroyed, and it is still stored", w.user, e.ID)
		}
		// When the entity returns its count may be older: it may come by a slow feed, or from another group.
		delete(h.counts, sighting{w, e.ID})
	case replica.Disconnected:
		if !h.mayDisconnect(w, event.Reason) && !h.lostInSteering(event.Text) {
			h.fail(disconnected, "%s: %s", w.user, event.Text)
		}
	default:
	}
	for _, load := range h.workloads {
		load.observe(w, event)
	}
}

// mayDisconnect reports whether the faults so far excuse a disconnection. A first login may always fail, if the cluster
// cannot answer in time. A login may be replaced by the same player's earlier one, if the directory had not yet heard
// of that one, or has forgotten it in a fail-over.
func (h *history) mayDisconnect(w *witness, reason clientpb.Reason) bool {
	if reason == clientpb.Reason_REASON_REPLACED {
		return slices.ContainsFunc(h.players, func(p *player) bool { return p.user == w.user && (p.leftMidLogin || p.strayed && h.reactivated) })
	}
	return h.cutOff || w.Replica.Welcome() == nil
}

func (h *history) checkCount(w *witness, e *replica.Entity) {
	field := e.Type.Fields
	if len(field) == 0 || field[0].Name != "count" || e.Level == schema.Background {
		return
	}
	key, count := sighting{w, e.ID}, e.Values[0].N
	if count < h.counts[key] {
		h.fail(regressed, "%s saw the count of %x go from %d to %d", w.user, e.ID, h.counts[key], count)
	}
	h.counts[key] = count
}

func (h *history) checkStored() {
	for _, load := range h.workloads {
		load.stored()
	}
}

func (h *history) explainsEnd(ent *entity) bool {
	return slices.ContainsFunc(h.workloads, func(load workload) bool { return load.mayEnd(ent) })
}

// witnesses returns the clients that are still there.
func (h *history) witnesses() []*witness {
	all := slices.Clone(h.clients)
	for _, p := range h.players {
		if p.witness != nil {
			all = append(all, p.witness)
		}
	}
	return slices.DeleteFunc(all, func(w *witness) bool { return w.Replica.Ended() })
}

// recover waits until the world is at rest and every replica agrees with it, and then makes the last checks.
func (h *history) recover() {
	if h.reactivated {
		// After a fail-over, timers fall due by the new shard's clock.
		h.patience += h.clockSpread
	}
	obstacle := errors.New("the transient entities cannot be read")
	h.await(h.patience, diverged, func() error {
		witnesses := h.witnesses()
		if err := replies(witnesses); err != nil {
			return errors.Join(err, obstacle)
		}
		if entities := h.withTransients(); entities != nil {
			obstacle = h.obstacle(entities, witnesses)
		}
		return obstacle
	})
	if h.failed() {
		return
	}
	h.checkReachable()
	for _, load := range h.workloads {
		load.finish()
	}
	h.await(h.patience, unanswered, func() error { return replies(h.witnesses()) })
}

func (h *history) obstacle(entities map[uint64]*entity, witnesses []*witness) error {
	for _, load := range h.workloads {
		if err := load.unsettled(entities); err != nil {
			return err
		}
	}
	return (&model{h.world, entities}).differences(witnesses)
}

// auditorClient returns a server at a gateway of its own, which has no entity in its mirror.
func (h *history) auditorClient() *witness {
	if h.auditor == nil || h.auditor.Replica.Ended() {
		h.AddGateway()
		config := simcluster.ClientConfig{User: "auditor", Role: clientpb.Role_ROLE_SERVER, Gateway: len(h.Gateways()) - 1}
		h.auditor = newWitness(h.Cluster, h.verdict, config, h.checkEvent)
		h.clients = append(h.clients, h.auditor)
	}
	return h.auditor
}

// checkReachable shows that the directory still finds everything.
func (h *history) checkReachable() {
	for _, id := range sortedKeys(h.oracle.living) {
		// The directory may not have heard yet of what no reply has named.
		const lag = 3 * time.Second
		h.retryUntil(h.auditorClient(), get(id), lag, lost, func(reply *clientpb.Reply) bool {
			if reply.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND && h.oracle.living[id] != nil && h.spawned[id] {
				h.fail(lost, "%x is stored and its spawn was acknowledged, but a get does not find it", id)
			}
			return succeeded(reply) || h.oracle.living[id] == nil
		})
	}
}

// spawnOnce spawns an entity in the yard, and calls back if that is acknowledged.
func (h *history) spawnOnce(typeName, owner string, then func(id uint64), fields ...*clientpb.Write) {
	h.try(h.servers[0], &attempt{}, spawn(typeName, yard, h.inYard(), owner, fields...), func(reply *clientpb.Reply) { then(reply.GetId()) })
}

// serving returns a server that serves a method.
func (h *history) serving(method string) *witness {
	w := pick(h.trial, h.servers...)
	h.retryUntil(w, serve(method), h.patience, unanswered, succeeded)
	return w
}
