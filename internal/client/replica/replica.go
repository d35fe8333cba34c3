// Package replica is the core of a client: its copy of the entities in view, its commands, and
// when to dial again. It takes messages and times, and gives messages and events. It owns no
// goroutine, socket, lock or clock, and knows nothing of groups.
//
// After any call, and at WakeAt, a shell calls Advance and then does what Linked, NeedsToken,
// NextDial, StandbyLinked, NextStandby, SecondLinked, NextSecond, Outgoing, OutgoingSecond and Events ask of it.
//
// A command goes from Submit (command.go) to Outgoing (connection.go). A frame goes from Receive through frame.go and
// update.go to Events. An owner's writes show at once (writes.go). After a lost connection, link.go dials again, and
// resume.go repeats the lasting commands and reports what has changed meanwhile. A move to another gateway is in
// steering.go. Positions are held in the map's coordinates:
// coordinates.go converts them, and focus.go keeps that conversion near the view.
package replica

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Config says who the client is and where it connects.
type Config struct {
	// URLs are dialled in order. There must be at least one.
	URLs  []string
	Token string
	// Renewable means that the shell can fetch tokens.
	Renewable bool
	// User and Role serve in place of a token at a development gateway.
	User string
	Role clientpb.Role
	// Patience is how long a command may wait for a connection, and a first login for a gateway that is well. Zero means 10 s.
	Patience time.Duration
	Rand     *rand.Rand
}

// Replica is one client, over any number of connections.
type Replica struct {
	config Config
	link   link
	// conn is nil between connections.
	conn *connection
	// welcome is the latest, and nil before the first.
	welcome *clientpb.Welcome
	schema  *schema.Schema
	clock   clock
	// teams is those that the user is in.
	teams []string
	// viewedMaps is nil unless a gateway has told of them.
	viewedMaps []string

	entities map[uint64]*Entity
	named    map[mapName]*Entity
	// ownWrites holds, for entities that this client owns, the writes that the gateway may not have seen.
	ownWrites map[uint64][]ownWrite

	coordinates atomic.Pointer[Coordinates]
	focus       focus

	queue   queue
	lasting lasting
	// resume is set from the loss of a connection until the replica is current again.
	resume *resumption
	// reportedStalled is what the user last heard.
	reportedStalled bool
	// changedOver is set until the shell has heard of that.
	changedOver bool

	batch         batch
	events, spare []Event
}

type mapName struct{ onMap, name string }

// New returns a client that wants to dial at once.
func New(config Config) *Replica {
	config.Patience = cmp.Or(config.Patience, 10*time.Second)
	r := &Replica{
		config:    config,
		link:      link{token: config.Token, stale: config.Renewable && config.Token == ""},
		entities:  map[uint64]*Entity{},
		named:     map[mapName]*Entity{},
		ownWrites: map[uint64][]ownWrite{},
		lasting:   lasting{pins: map[uint64]clientpb.Level{}, online: map[string]bool{}},
		batch:     batch{written: map[entityField]bool{}},
	}
	r.coordinates.Store(&Coordinates{})
	return r
}

// Entity returns the entity with this id, or nil.
func (r *Replica) Entity(id uint64) *Entity { return r.entities[id] }

// Named returns the entity that has this name on this map, or nil.
func (r *Replica) Named(onMap, name string) *Entity { return r.named[mapName{onMap, name}] }

// Entities yields the replica in no order.
func (r *Replica) Entities() iter.Seq[*Entity] { return maps.Values(r.entities) }

// Welcome returns the latest Welcome, or nil.
func (r *Replica) Welcome() *clientpb.Welcome { return r.welcome }

// Schema returns that of the latest Welcome, or nil.
func (r *Replica) Schema() *schema.Schema { return r.schema }

// Events hands over what has happened. The slice is good until the next call of Events.
// Entities show the present, so a shell takes the events after each message.
func (r *Replica) Events() []Event {
	clear(r.spare)
	r.events, r.spare = r.spare[:0], r.events
	return r.spare
}

// Receive takes one message from the gateway, and does not keep it. One that is malformed ends
// the connection.
func (r *Replica) Receive(now time.Time, message []byte) {
	if r.conn == nil {
		return
	}
	r.conn.deadline, r.conn.answered = now.Add(silenceLimit), true
	if err := r.receive(now, message, false); err != nil {
		r.Lost(now, fmt.Errorf("the gateway sent what this client cannot read: %w", err))
	}
	r.followFocus()
}

func (r *Replica) receive(now time.Time, message []byte, joined bool) error {
	frame, rest, err := r.conn.split(now, message)
	if err != nil {
		return err
	}
	var m clientpb.ServerMessage
	if err := m.UnmarshalVT(rest); err != nil {
		return err
	}
	if m.Piece != nil {
		if joined || frame != nil {
			return errors.New("a piece within a piece or a frame")
		}
		whole, err := r.conn.join(now, m.Piece)
		if err != nil || whole == nil {
			return err
		}
		return r.receive(now, whole, true)
	}
	if m.Stalled != nil {
		r.setStalled(*m.Stalled)
	}
	if m.Welcome != nil {
		if err := r.welcomed(now, m.Welcome); err != nil {
			return err
		}
	}
	if r.conn.decoder != nil {
		if err := r.apply(frame, m.Events); err != nil {
			return err
		}
		for _, reply := range m.Replies {
			r.replied(now, reply)
		}
		r.synced(m.Events)
		if m.Arrived && r.arriving() {
			r.finishResume()
		}
		r.advanceResume(now)
		r.reportStall()
		if m.Steer != nil {
			r.steer(m.Steer)
		}
	}
	if m.Goodbye != nil && (m.Goodbye.Reason != clientpb.Reason_REASON_STEERED || !r.changeOver(now)) {
		r.disconnect(now, m.Goodbye.Reason, m.Goodbye.Message)
	}
	return nil
}

func (r *Replica) welcomed(now time.Time, w *clientpb.Welcome) error {
	if r.conn.decoder != nil || w.TickRate == 0 || w.Schema == nil {
		return errors.New("a Welcome that is repeated, or lacks the tick rate or the schema")
	}
	types, err := schema.FromProto(w.Schema)
	if err != nil {
		return err
	}
	first := r.welcome == nil
	r.welcome, r.schema = w, types
	r.takeLoops(types)
	r.conn.decoder, r.conn.ackedAt = wire.NewDecoder(types, w.Tick), now
	if r.arriving() {
		r.setTeams(w.Teams)
		return nil
	}
	r.clock = clock{server: time.UnixMicro(w.Time), local: now}
	r.link.expired, r.link.timeouts = false, 0
	r.planRenewal(now, w.Expires)
	if first {
		r.teams = w.Teams
		r.emit(Event{Kind: Ready})
		return nil
	}
	r.setTeams(w.Teams)
	for _, id := range w.Destroyed {
		r.resume.destroyed[id] = true
	}
	r.repeatLasting()
	for _, id := range slices.Sorted(maps.Keys(r.ownWrites)) {
		r.restoreWrites(r.entities[id])
	}
	return nil
}

// Advance does what is due by now.
func (r *Replica) Advance(now time.Time) {
	r.watchSilence(now)
	if r.loggedIn() {
		r.advanceResume(now)
	} else {
		r.expireCommands(now)
	}
	r.followFocus()
}

// WakeAt returns when Advance next has something to do, or zero.
func (r *Replica) WakeAt() time.Time {
	if r.link.ended {
		return time.Time{}
	}
	at := r.link.wakeAt(r.conn != nil)
	if r.conn != nil {
		at = deadline.Earliest(at, r.conn.deadline, r.conn.standbyWakeAt())
	}
	if r.loggedIn() && r.resume != nil {
		at = deadline.Earliest(at, r.resume.wakeAt)
	}
	if !r.loggedIn() && len(r.queue.waiting) > 0 {
		at = deadline.Earliest(at, r.queue.waiting[0].deadline)
	}
	return at
}

func (r *Replica) loggedIn() bool { return r.conn != nil && r.conn.decoder != nil }

func (r *Replica) emit(e Event) { r.events = append(r.events, e) }
