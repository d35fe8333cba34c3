package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// A courier runs a trip by awaiting one request after another, and passes its caller's reply on each time. The
// handler, each request and each continuation enter a line in some courier's log, under the token of the trip or step.

// trip is the arguments of Courier.Run, and the data of its continuation.
type trip struct {
	Token string `json:"token"`
	// Peer is a courier that is never destroyed.
	Peer uint64 `json:"peer,string"`
	// Steps are those that have yet to end. Done counts the others.
	Steps []tripStep `json:"steps,omitempty"`
	Done  int        `json:"done"`
	// Refused has the last step refused, and so the trip.
	Refused bool `json:"refused"`
	// Roams has the courier change its group at each step, and Quits has it destroyed at the first.
	Roams bool `json:"roams"`
	Quits bool `json:"quits"`
}

// tripStep is a kind of request.
type tripStep string

const (
	setStep tripStep = "set"
	// callStep has the peer run a trip of its own.
	callStep     tripStep = "call"
	transactStep tripStep = "transact"
	// spawnStep gives the step's token as a name, which a findStep that comes next looks for.
	spawnStep tripStep = "spawn"
	findStep  tripStep = "find"
	// These leave no line in a log.
	serviceStep tripStep = "service"
	openStep    tripStep = "open"
	dropStep    tripStep = "drop"
)

const (
	// tookEffect is entered by a request, or by the handler of a trip. The continuation of a request enters
	// wentWell or wentBadly, and so does the last continuation of a trip.
	tookEffect entryKind = "effect"
	wentWell   entryKind = "ok"
	wentBadly  entryKind = "refused"
)

var (
	courierLog = game.NewField("log")

	stepEnded  = game.NewReplyContinuation[game.Entity, trip, trip]("step ended", "Courier", "Run")
	bequeathed = game.NewMapContinuation[string]("bequeathed")
	registrar  = game.Service[trip, string]{Name: "registrar", Timeout: registrarTimeout}
)

// stepToken returns the token of the step that follows so many others.
func (e trip) stepToken(done int) string { return fmt.Sprint(e.Token, "/", done) }

func (e trip) refusesStep() bool { return e.Refused && len(e.Steps) == 1 }

// cause returns the line that is stored with the request of the trip's next step.
func (e trip) cause() entry {
	if e.Done == 0 {
		return entry{e.Token, tookEffect}
	}
	return entry{e.stepToken(e.Done - 1), wentWell}
}

func tripRules() *game.Logic {
	rules := &game.Logic{}
	rules.Handle("Courier", "Run", func(c game.Context, courier game.Entity, call game.Call) (any, error) {
		var e trip
		must(call.Args(&e))
		enterLine(courier, entry{e.Token, tookEffect})
		takeStep(c, courier, e)
		if e.Quits {
			bequeathLines(c, e, entry{e.Token, tookEffect})
			must(c.Send(client.Destroy{ID: courier.ID()}))
		}
		return nil, nil
	})
	stepEnded.Declare(rules, func(c game.Context, courier game.Entity, e trip, outcome game.Outcome) (trip, error) {
		enterLine(courier, entry{e.stepToken(e.Done), endOf(e, outcome)})
		if outcome.Err == nil && len(e.Steps) > 1 {
			e.Steps, e.Done = e.Steps[1:], e.Done+1
			takeStep(c, courier, e)
			return trip{}, nil
		}
		enterLine(courier, entry{e.Token, endOf(e, outcome)})
		return trip{Token: e.Token}, outcome.Err
	})
	stepEnded.IfDestroyed(rules, func(c game.Context, e trip, outcome game.Outcome) (trip, error) {
		if !e.Quits {
			panic("a courier that was never destroyed is taken to be gone")
		}
		bequeathLines(c, e, entry{e.stepToken(0), endOf(e, outcome)}, entry{e.Token, endOf(e, outcome)})
		return trip{Token: e.Token}, outcome.Err
	})
	bequeathed.Declare(rules, func(_ game.Context, token string, outcome game.Outcome) {
		if outcome.Err != nil && !errors.Is(outcome.Err, client.ErrNotFound) {
			panic(fmt.Errorf("the lines of %s did not reach the peer: %w", token, outcome.Err))
		}
	})
	registrar.Declare(rules, func(_ context.Context, _ string, e trip) (string, error) {
		if e.refusesStep() {
			return "", client.ErrConflict
		}
		return e.Token, nil
	})
	return rules
}

// endOf panics if a step has another outcome than it was meant to have. But a transaction may lose a race, and a
// world that has been restored may lack the peer.
func endOf(e trip, outcome game.Outcome) entryKind {
	lostRace := e.Steps[0] == transactStep && outcome.Err != nil
	lacksPeer := e.Steps[0] != findStep && errors.Is(outcome.Err, client.ErrNotFound)
	if !lostRace && !lacksPeer && (outcome.Err != nil) != e.refusesStep() {
		panic(fmt.Errorf("the step %s of %+v ended with %w", e.Steps[0], e, outcome.Err))
	}
	if outcome.Err != nil {
		return wentBadly
	}
	return wentWell
}

func takeStep(c game.Context, courier game.Entity, e trip) {
	then, token := stepEnded.On(courier, e), e.stepToken(e.Done)
	write := logLines(e.Peer, entry{token, tookEffect})
	if e.refusesStep() {
		write.If = client.Fields{"mood": 1}
	}
	switch e.Steps[0] {
	case setStep:
		must(c.Await(write, then))
	case callStep:
		inner := trip{Token: token + "/inner", Peer: e.Peer, Steps: []tripStep{setStep}, Refused: e.refusesStep()}
		must(c.Await(client.Call{ID: client.ID(e.Peer), Method: "Run", Args: inner}, then))
	case transactStep:
		parcel := client.Spawn{Type: "Courier", Map: cellar, At: client.Point{3, -3, 5}}
		must(c.Await(client.Transact{Commands: []client.Command{write, parcel}}, then))
	case spawnStep:
		lines := client.Fields{"log": []string{entry{token, tookEffect}.String()}}
		must(c.Await(client.Spawn{Type: "Courier", Map: yard, Name: token, At: client.Point{-3, 3, 5}, Fields: lines}, then))
	case findStep:
		must(c.Await(client.Get{Map: yard, Name: e.stepToken(e.Done - 1)}, then))
	case serviceStep:
		must(registrar.Await(c, e, then))
	case openStep:
		must(c.AwaitInstance(instances[0], then))
	case dropStep:
		must(c.Await(client.Drop{Map: instances[0]}, then))
	}
	if at := courier.At(); e.Roams && e.Done%3 == 2 {
		must(c.Send(client.Teleport{ID: courier.ID(), Map: cellar, At: at}))
	} else if e.Roams {
		courier.MoveTo(client.Point{-at[0], at[1], at[2]})
	}
}

func enterLine(courier game.Entity, e entry) {
	var lines []string
	courier.Decode(courierLog, &lines)
	courier.Set(courierLog, slices.Concat(lines, []string{e.String()}))
}

func logLines(courier uint64, entries ...entry) client.Set {
	var lines []string
	for _, e := range entries {
		lines = append(lines, e.String())
	}
	return client.Set{ID: client.ID(courier), Edits: []client.Edit{{Field: "log", Append: lines}}}
}

// bequeathLines enters with the peer the lines of a courier that quits.
func bequeathLines(c game.Context, e trip, entries ...entry) {
	must(c.Await(logLines(e.Peer, entries...), bequeathed.With(e.Token)))
}
