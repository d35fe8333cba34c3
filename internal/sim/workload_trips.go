package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// registrarTimeout is short, so that a lost answer is made up for within a history.
const registrarTimeout = 200 * time.Millisecond

// trips is the workload of clients who have tripRules wait for requests. Each request and each continuation
// must happen once, and each reply must be true.
type trips struct {
	*history
	unchecked
	customer *witness
	couriers []uint64
	// quitters holds the couriers that a trip may destroy.
	quitters map[uint64]bool
	orders   []*tripOrder
	// lines counts the lines in all logs, as of the last record.
	lines map[entry]int
	// keys holds the key with which the outside service has heard of each step, by the step's cause.
	keys map[entry]string
}

type tripOrder struct {
	attempt
	trip
}

func startTrips(h *history) workload {
	w := &trips{history: h, quitters: map[uint64]bool{}, lines: map[entry]int{}, keys: map[entry]string{}}
	w.tapRegistrar()
	w.customer = h.join("customer", clientpb.Role_ROLE_PLAYER)
	for range 3 {
		h.spawnOnce("Courier", w.customer.user, func(id uint64) { w.couriers = append(w.couriers, id) })
	}
	if h.chance(0.3) {
		h.watch(yard)
	}
	for _, server := range h.servers {
		h.every(300*time.Millisecond, func() { w.command(server) })
	}
	return w
}

// tapRegistrar has this history see each attempt at the outside service, and fail some.
func (w *trips) tapRegistrar() {
	rules := *w.world.Logic
	declared := rules.Services[registrar.Name]
	tapped := *declared
	tapped.Run = func(ctx context.Context, key, args string) (string, *clientpb.Failure) {
		cause := fromJSON[trip](args).cause()
		if w.lines[cause] == 0 {
			w.fail(premature, "the outside service was called before %q was stored", cause)
		}
		if first := w.keys[cause]; first != "" && first != key {
			w.fail(repeated, "the outside service was called after %q with the keys %s and %s", cause, first, key)
		}
		w.keys[cause] = key
		if w.busy && w.chance(0.3) {
			return "", clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "the line is bad")
		}
		return declared.Run(ctx, key, args)
	}
	rules.Services = map[string]*logic.Service{registrar.Name: &tapped}
	w.world.Logic = &rules
}

func (w *trips) command(server *witness) {
	if len(w.couriers) == 0 {
		return
	}
	courier := pick(w.trial, w.couriers...)
	switch n := w.IntN(10); {
	case n < 2:
		server.do(move(courier, w.inYard()), ignore)
	case n < 3:
		w.spawnOnce("Courier", w.customer.user, func(id uint64) {
			w.quitters[id] = true
			w.order(server, id, trip{Steps: []tripStep{pick(w.trial, setStep, callStep)}, Quits: true})
		})
	default:
		w.order(pick(w.trial, server, w.customer), courier, trip{Steps: w.plan(), Roams: w.chance(0.6)})
	}
}

// plan ends with a step that can be refused.
func (w *trips) plan() (steps []tripStep) {
	for range w.IntN(3) {
		steps = append(steps, pick(w.trial, []tripStep{spawnStep, findStep}, []tripStep{serviceStep}, []tripStep{setStep},
			[]tripStep{pick(w.trial, openStep, dropStep, callStep, transactStep)})...)
	}
	return append(steps, pick(w.trial, setStep, callStep, transactStep, serviceStep))
}

func (w *trips) order(by *witness, courier uint64, e trip) {
	e.Token, e.Peer, e.Refused = fmt.Sprint("e", len(w.orders)), pick(w.trial, w.couriers...), w.chance(0.25)
	o := &tripOrder{trip: e}
	w.orders = append(w.orders, o)
	w.issue(by, &o.attempt, call(courier, "Run", e), func(reply *clientpb.Reply) { w.checkReply(o, reply) })
}

// checkReply takes a final reply. The lines of a courier that quits may still be on their way.
func (w *trips) checkReply(o *tripOrder, reply *clientpb.Reply) {
	end := entry{o.Token, wentWell}
	if reply.GetFailure() != nil {
		end.event = wentBadly
	}
	switch {
	case !o.Quits && w.lines[end] == 0:
		w.fail(unstored, "the trip %s got the reply %v, and %q is not stored", o.Token, reply, end)
	case end.event == wentWell && (o.Refused || fromJSON[trip](reply.GetResult()).Token != o.Token):
		w.fail(misheard, "the trip %+v got the reply %v", o.trip, reply)
	}
}

func (w *trips) mayEnd(ent *entity) bool {
	return w.quitters[ent.id] || ent.group.Map == instances[0]
}

func (w *trips) stored() {
	clear(w.lines)
	var inOrder []entry
	for _, id := range sortedKeys(w.oracle.living) {
		if ent := w.oracle.living[id]; ent.typ.Name == "Courier" {
			inOrder = append(inOrder, linesOf(ent)...)
		}
	}
	for _, line := range inOrder {
		w.lines[line]++
	}
	for _, line := range inOrder {
		if w.lines[line] > 1 || line.event == wentWell && w.lines[entry{line.token, wentBadly}] > 0 {
			w.fail(repeated, "the store has the line %q, and another for the same step", line)
		}
	}
	// A world that has been restored may make a request anew.
	maps.DeleteFunc(w.keys, func(cause entry, _ string) bool { return w.lines[cause] == 0 })
}

func linesOf(courier *entity) (lines []entry) {
	for log := []byte(courier.value("log").Data); len(log) > 0; {
		_, _, tagSize := protowire.ConsumeTag(log)
		line, size := protowire.ConsumeString(log[tagSize:])
		lines, log = append(lines, parseEntry(line)), log[tagSize+size:]
	}
	return lines
}

func (w *trips) unsettled(map[uint64]*entity) error {
	if promised := w.oracle.promised(); len(promised) > 0 {
		return unkept.errorf("%d requests and outcomes are still stored, such as %v", len(promised), promised[0])
	}
	return nil
}

func (w *trips) finish() {
	for _, o := range w.orders {
		if w.lines[entry{o.Token, tookEffect}] == 0 {
			continue
		}
		w.checkSteps(o.trip)
		if o.command.GetKey() == "" || o.sent < w.keysFrom {
			continue
		}
		w.retryUntil(o.by, o.command, w.patience, unanswered, func(reply *clientpb.Reply) bool {
			if !temporary(reply) {
				w.checkReply(o, reply)
			}
			return !temporary(reply)
		})
	}
}

// checkSteps checks that a trip that began has ended, and that each step took effect just if its continuation was told so.
func (w *trips) checkSteps(e trip) {
	has := func(token string, event entryKind) bool { return w.lines[entry{token, event}] > 0 }
	if !has(e.Token, wentWell) && !has(e.Token, wentBadly) {
		w.fail(unkept, "the trip %+v began, and never ended", e)
	}
	if has(e.Token, wentBadly) && !e.Refused && !slices.Contains(e.Steps, transactStep) && w.oracle.living[e.Peer] != nil {
		w.fail(unkept, "the trip %+v was refused for no reason", e)
	}
	for done, step := range e.Steps {
		token := e.stepToken(done)
		effect := has(token, tookEffect) || has(token+"/inner", wentWell)
		leavesLine := slices.Contains([]tripStep{setStep, callStep, transactStep, spawnStep}, step)
		if leavesLine && effect != has(token, wentWell) {
			w.fail(misreported, "the step %s of %+v took effect: %v, and its continuation was told otherwise", token, e, effect)
		}
	}
}
