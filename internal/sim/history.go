package sim

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/loom"
	"github.com/ambit-net/ambit/internal/replica"
	"github.com/ambit-net/ambit/internal/schema"
	"github.com/ambit-net/ambit/internal/world"
)

// recovery is how long after the last fault everything must be in order. It outlasts a silent
// connection, and then a command's timeout.
const recovery = 40 * time.Second

//go:embed world
var worldFiles embed.FS

var loadWorld = sync.OnceValues(func() (*world.World, error) {
	files, err := fs.Sub(worldFiles, "world")
	if err != nil {
		return nil, err
	}
	return world.Load(files)
})

// history is a second or so of writers, players and spectators among faults, and the recovery.
//
// Most of it happens in the yard: four groups round the origin, all in view from any of them.
type history struct {
	*trial
	// busy is set while the clients act and faults come.
	busy bool
	// long histories have time for timeouts to run out and for groups to fall idle.
	long bool

	writers, spectators []*witness
	auditor             *witness
	players             []*player
	things              []*thing
	byID                map[uint64]*thing
	births              []*birth
	sparks              sparks
	commands            int
	// counts holds the highest count that each witness has seen of each entity.
	counts map[sighting]int64
	mishaps
}

type sighting struct {
	by *witness
	id uint64
}

// Run plays the history of a seed, and returns the first promise that it breaks, or nil.
func Run(seed uint64, options Options) error {
	h, err := newHistory(seed, options)
	if err != nil {
		return err
	}
	return h.judge(h.play)
}

func newHistory(seed uint64, options Options) (*history, error) {
	loaded, err := loadWorld()
	if err != nil {
		return nil, err
	}
	h := &history{byID: map[uint64]*thing{}, counts: map[sighting]int64{}}
	h.trial = newTrial(seed, new(*loaded), options, h.mayEnd)
	h.long = h.chance(0.01)
	h.world.Limits.CommandTimeout = pick(h.trial, time.Second, 2*time.Second, 8*time.Second)
	h.world.Limits.IdleTimeout = pick(h.trial, 300*time.Millisecond, 1500*time.Millisecond, time.Minute)
	return h, nil
}

func (h *history) play() {
	h.busy, h.Weather = true, h.fairWeather()
	for i := range 1 + h.IntN(2) {
		w := h.connect(fmt.Sprint("writer", i), clientpb.Role_ROLE_SERVER)
		h.writers = append(h.writers, w)
		h.spawnThing(w)
		h.spawnThing(w)
		h.every(pick(h.trial, 60*time.Millisecond, 250*time.Millisecond), func() { h.command(w) })
	}
	for i := range h.IntN(3) {
		h.addPlayer(fmt.Sprint("player", i))
	}
	h.addSpectator()

	length := h.between(400*time.Millisecond, 1400*time.Millisecond)
	if h.long {
		length = h.between(5*time.Second, 25*time.Second)
	}
	h.run(200 * time.Millisecond)
	h.planFaults(length)
	h.run(length)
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
		if h.busy {
			do()
			h.After(h.between(0, gap), again)
		}
	}
	h.After(h.between(0, gap), again)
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
	link := loom.Link{Delay: h.between(0, 20*time.Millisecond), Jitter: h.between(0, 20*time.Millisecond)}
	return newWitness(h.Loom, h.verdict, loom.ClientConfig{User: user, Role: role, Gateway: h.IntN(2), Link: link}, h.hear)
}

// addSpectator mostly takes a writer for one, which sees private fields too.
func (h *history) addSpectator() {
	w := h.writers[0]
	if h.chance(0.5) {
		w = h.connect("spectator", clientpb.Role_ROLE_SPECTATOR)
		h.spectators = append(h.spectators, w)
	}
	w.look("", standpoint{onMap: pick(h.trial, yard, yard, yard, cellar), point: h.inYard()})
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

func (h *history) hear(w *witness, event replica.Event) {
	switch e := event.Entity; event.Kind {
	case replica.Add, replica.Change, replica.Level:
		h.checkCount(w, e)
	case replica.Remove:
		h.checkRemove(w, e, event.Destroyed)
	case replica.Disconnected:
		if !h.mayDisconnect(w, event.Reason) {
			h.fail(disconnected, "%s: %s", w.user, event.Text)
		}
	default:
	}
}

// mayDisconnect allows for a login that the cluster cannot answer in time, and for one that is
// overtaken by an earlier one which the directory had not heard of, or has forgotten.
func (h *history) mayDisconnect(w *witness, reason clientpb.Reason) bool {
	if reason == clientpb.Reason_REASON_REPLACED {
		return slices.ContainsFunc(h.players, func(p *player) bool { return p.user == w.user && (p.hasty || p.strayed && h.regrouped) })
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

func (h *history) checkRemove(w *witness, e *replica.Entity, destroyed bool) {
	t := h.byID[e.ID]
	if t == nil {
		return
	}
	if destroyed && h.ledger.living[e.ID] != nil {
		h.fail(resurrected, "%s was told that %x was destroyed, and it is still stored", w.user, e.ID)
	}
	// A player who was out of touch for longer than linger has nothing left to see from.
	elsewhere := func(p *player) bool { return p.user == w.user && (p.strayed || h.ledger.last[p.avatar] != nil) }
	if !t.mayHaveLeft() && !slices.ContainsFunc(h.players, elsewhere) {
		h.fail(flickered, "%s lost %x, which never left its view", w.user, e.ID)
	}
	// What it learns on its return may come by a slow feed, or from another group.
	delete(h.counts, sighting{w, e.ID})
}

func (h *history) mayEnd(f *fact) bool {
	if f.typ.OnDisconnect == schema.Destroy {
		return h.cutOff || h.troubled || slices.ContainsFunc(h.players, func(p *player) bool { return p.user == f.header.GetOwner() && p.strayed })
	}
	return h.byID[f.id] != nil && h.byID[f.id].doomed
}

// witnesses returns the clients that are still there.
func (h *history) witnesses() []*witness {
	all := slices.Concat(h.writers, h.spectators)
	if h.auditor != nil {
		all = append(all, h.auditor)
	}
	for _, p := range h.players {
		if p.witness != nil {
			all = append(all, p.witness)
		}
	}
	return slices.DeleteFunc(all, func(w *witness) bool { return w.Replica.Ended() })
}

func (h *history) recover() {
	difference := errors.New("the sparks cannot be read")
	h.await(recovery, diverged, func() error {
		witnesses := h.witnesses()
		if err := replies(witnesses); err != nil {
			return errors.Join(err, difference)
		}
		if err := h.playersSettled(); err != nil {
			return err
		}
		if facts := h.withSparks(); facts != nil {
			difference = (&model{h.world, facts}).differences(witnesses)
		}
		return difference
	})
	h.checkBirths()
	for _, t := range h.things {
		h.checkWrites(t)
		h.checkSettings(t)
	}
	h.checkReachable()
}

// audit returns a server at a gateway of its own, which has no entity in its mirror.
func (h *history) audit() *witness {
	if h.auditor == nil || h.auditor.Replica.Ended() {
		h.AddGateway()
		config := loom.ClientConfig{User: "auditor", Role: clientpb.Role_ROLE_SERVER, Gateway: len(h.Gateways()) - 1}
		h.auditor = newWitness(h.Loom, h.verdict, config, h.hear)
	}
	return h.auditor
}

// checkReachable shows that the directory still finds everything.
func (h *history) checkReachable() {
	auditor := h.audit()
	var ask func(f *fact, tries int)
	ask = func(f *fact, tries int) {
		auditor.do(get(f.id), func(reply *clientpb.Reply) {
			switch {
			case reply.GetFailure() == nil || h.ledger.living[f.id] == nil:
			case tries > 0 && (passing(reply) || h.byID[f.id] == nil):
				// The directory may not have heard yet of what no reply has named.
				h.later(auditor, time.Second, func() { ask(f, tries-1) })
			default:
				h.fail(lost, "%x is stored in %v, and a get of it ends with %v", f.id, f.group, reply.GetFailure())
			}
		})
	}
	for _, id := range sortedKeys(h.ledger.living) {
		ask(h.ledger.living[id], 3)
	}
	if !h.RunUntil(recovery, func() bool { return h.failed() || auditor.awaited == 0 }) {
		h.fail(unanswered, "the auditor awaits %d replies", auditor.awaited)
	}
}
