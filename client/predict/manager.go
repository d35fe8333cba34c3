package predict

import (
	"cmp"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/ambit-net/ambit/client"
)

const pingEvery = time.Second

// Options tunes a [Manager]. Each member may be left out.
type Options struct {
	// Cushion is how far behind the arriving states other entities are shown, on top of the jitter
	// that is measured. It should cover the gap between two states. The default is 100 ms.
	Cushion time.Duration
	// Smoothing is the time over which a correction is spread. The default is 100 ms.
	Smoothing time.Duration
}

// Manager predicts, interpolates and extrapolates the entities of one client, which may be manual or
// not. It and its [Instances] belong to one goroutine: the game loop.
type Manager struct {
	client  *client.Client
	options Options
	stop    func()

	// mu guards what the client's callbacks use: the members below it, and each store's inbox.
	mu      sync.Mutex
	byType  map[string]modelStore
	offline bool
	resumed bool
	// pingDelay is how long the last ping's reply took to come.
	pingDelay time.Duration
	inbox     eventInbox

	stores   []modelStore
	services [serviceKinds][]func()
	poses    map[client.Entity]*pose
	cargo    map[client.Entity]*cargo

	// drawables holds those that are shown. Arriving and leaving hold those that wait for the drawn clock, as events
	// do, and predicted those that wait for their entities.
	drawables, arriving, leaving, predicted []*Drawable
	// elsewhere holds the drawables that would be drawn if the client viewed their maps.
	elsewhere      []*Drawable
	events         []event
	listeners      []*Listener
	lastPrediction uint64

	user   string
	start  time.Time
	clock  clock
	pingAt time.Duration
	// paused is offline, as of this frame's start.
	paused bool
	err    error
}

// modelStore is a store, whatever its model's types.
type modelStore interface {
	note(e client.Entity, kind updateKind)
	// applyUpdates applies the queued updates, and returns the time of the newest move, or zero.
	applyUpdates(resumed bool) instant
}

// NewManager returns a manager for a client, which need not be connected yet.
func NewManager(c *client.Client, options Options) *Manager {
	options.Cushion = cmp.Or(options.Cushion, 100*time.Millisecond)
	options.Smoothing = cmp.Or(options.Smoothing, 100*time.Millisecond)
	m := &Manager{
		client: c, options: options, byType: map[string]modelStore{},
		poses: map[client.Entity]*pose{}, cargo: map[client.Entity]*cargo{},
	}
	m.stop = c.Listen(m.listener())
	return m
}

// Close stops following the client, and leaves it open.
func (m *Manager) Close() { m.stop() }

// Register has a manager run a model for every entity of its type.
//
// Input says what the player is asking of an entity that this client predicts; nil gives the zero
// input. It is called within Frame: once for each tick, and between ticks while it keeps giving the
// same. A value that differs from the one before is always used.
func Register[I, S any](m *Manager, model Model[I, S], input func(client.Entity) I) (*Instances[S], error) {
	if err := model.check(); err != nil {
		return nil, err
	}
	if input == nil {
		input = func(client.Entity) (zero I) { return zero }
	}
	s := newStore(m, model, input)
	if err := m.add(model.Type, s); err != nil {
		return nil, err
	}
	return &Instances[S]{s.state, s.nth, &s.corrections}, nil
}

// Interpolate smooths the positions of entities of types that have no model. One that this client
// moves itself is shown where it was put.
func (m *Manager) Interpolate(types ...string) error {
	for _, name := range types {
		if err := m.add(name, newStore(m, positionModel(name), nil)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) add(typeName string, s modelStore) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byType[typeName] != nil {
		return fmt.Errorf("the type %s is registered already; give each type one model, or Interpolate it", typeName)
	}
	m.byType[typeName], m.stores = s, append(m.stores, s)
	return nil
}

// Frame polls a manual client, sends the inputs that are due, and works out where to show each
// entity. An error tells of a mistake in a model, such as an input that is NaN; the rest
// of the frame has still run.
func (m *Manager) Frame(now time.Time) error {
	m.client.Poll(now)
	m.mu.Lock()
	resumed, pingDelay := m.resumed, m.pingDelay
	m.paused, m.resumed = m.offline, false
	m.mu.Unlock()
	m.err = nil
	if (m.clock.rate == 0 || resumed) && !m.followGateway(now) {
		return nil
	}
	m.clock.advance(now.Sub(m.start), instantOf(m.client.Now()), pingDelay, m.options.Cushion)
	m.ping()

	var newest instant
	for _, s := range m.stores {
		newest = max(newest, s.applyUpdates(resumed))
	}
	if newest != 0 && !resumed {
		m.clock.measure(newest)
	}
	for _, ofOneKind := range m.services {
		for _, run := range ofOneKind {
			run()
		}
	}
	m.updateDrawables()
	return m.err
}

// updateDrawables ends a frame, and runs its callbacks.
func (m *Manager) updateDrawables() {
	m.takeEvents()
	m.updateCargo(m.events)
	m.followMaps()
	m.showArrivals()
	m.fireEvents()
	m.removeDepartures()
	m.withdrawOverdue()
}

// followGateway starts following a gateway's clock, since each has its own. It reports false until the client has connected.
func (m *Manager) followGateway(now time.Time) bool {
	session := m.client.Session()
	if session.TickRate == 0 {
		return false
	}
	if m.clock.rate == 0 {
		m.start = now
		for _, e := range m.client.Entities() {
			m.addCargo(e)
		}
	}
	m.user, m.clock.rate = session.User, int64(session.TickRate)
	m.pingAt = 0
	return true
}

// ping keeps the client's idea of the gateway's clock fresh.
func (m *Manager) ping() {
	if !m.paused && m.clock.local >= m.pingAt {
		m.pingAt = m.clock.local + pingEvery
		m.client.Send(client.Ping{}, m.pong)
	}
}

func (m *Manager) pong(reply client.Reply, err error) {
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.pingDelay = m.client.Now().Sub(reply.Time)
	}
}

// fail keeps a frame's first error.
func (m *Manager) fail(e client.Entity, err error) {
	if m.err == nil {
		m.err = fmt.Errorf("%s %s: %w", e.Type(), e.ID(), err)
	}
}

// At returns where to draw an entity in this frame, in the client's coordinates. For one that the manager does not move,
// that is its position in the replica, unless the player carries the entity.
func (m *Manager) At(e client.Entity) client.Point {
	p := m.poses[e]
	switch {
	case m.cargo[e] == nil && p != nil && p.mask != 0:
		return m.client.Coordinates().FromMap(p.onMap, client.Point(p.shown))
	case m.cargo[e] == nil:
		return e.At()
	default:
		return m.client.Coordinates().FromMap(e.Map(), client.Point(m.drawnAt(e, 0)))
	}
}

// SeenAt returns the gateway's time at which this frame shows the entities that are not predicted.
// Put it in a [client.Call], and the handler can judge the call by what the player saw. It is zero
// before the first frame with a connection.
func (m *Manager) SeenAt() time.Time {
	if m.clock.rate == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(m.clock.view.now))
}

// Instances gives the states to draw, for the entities of one model.
type Instances[S any] struct {
	state       func(client.Entity) (S, bool)
	nth         func(i int) (client.Entity, S, bool)
	corrections *int
}

// State returns an entity's state in this frame, or false if the last Frame did not know it. An entity that has
// left the replica is known for as long as its [Drawable] is drawn. The state's position is that of [Manager.At].
func (in *Instances[S]) State(e client.Entity) (S, bool) { return in.state(e) }

// All yields every entity of the model that is in the replica, with its state in this frame. [Manager.Drawables] yields
// what is to be drawn, which comes and goes a little later.
func (in *Instances[S]) All() iter.Seq2[client.Entity, S] {
	return func(yield func(client.Entity, S) bool) {
		for i := 0; ; i++ {
			if e, state, ok := in.nth(i); !ok || !yield(e, state) {
				return
			}
		}
	}
}

// Corrections counts the times that the authority has disagreed with a prediction, other than by a
// teleport or a parent's motion. If it rises while nothing pushes the player, Step differs between
// the two sides or inputs are being lost.
func (in *Instances[S]) Corrections() int { return *in.corrections }
