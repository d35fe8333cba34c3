package predict

import "github.com/ambit-net/ambit/client"

// maxUpdates bounds what waits for a frame. Beyond it the store starts again from the replica.
const maxUpdates = 1 << 17

type updateKind uint8

const (
	// reassigned is for an entity that has arrived, or has a new owner, level or parent.
	reassigned updateKind = iota
	moved
	teleported
	changed
	// removed is for an entity that has gone out of view.
	removed
	destroyed
)

// update is an entity as a callback found it. Callbacks may run on another goroutine and several
// times between two frames, so they only take notes.
type update[S any] struct {
	entity client.Entity
	kind   updateKind
	// asOf is when an entity arrived or left, or zero if that is long past.
	asOf instant
	sample[S]
	// onMap is empty in an update that cannot have changed the map.
	onMap string
	level client.Level
	owner string
	// report is the model's field, if this client holds it.
	report client.Value
	// parent is set if the entity is attached to one in the replica, which was then at anchor.
	parent client.Entity
	anchor vector
}

func (m *Manager) listener() client.Listener {
	note := func(e client.Entity, kind updateKind) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if s := m.byType[e.Type()]; s != nil {
			s.note(e, kind)
		}
	}
	noteReassigned := func(e client.Entity) { note(e, reassigned) }
	setOffline := func(offline bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.offline, m.resumed = offline, m.resumed || !offline
	}
	return client.Listener{
		Add: noteReassigned, Level: noteReassigned, Owner: noteReassigned, Parent: noteReassigned,
		Move: func(e client.Entity, motion client.Motion) {
			if motion.Teleport {
				note(e, teleported)
				m.noteEvent(event{kind: jumped, entity: e})
			} else {
				note(e, moved)
			}
		},
		Change: func(e client.Entity, field string, value client.Value) {
			note(e, changed)
			m.noteEvent(event{kind: fieldChanged, entity: e, field: field, value: value})
		},
		Call: func(call client.Called) {
			e, _ := m.client.Entity(call.ID)
			m.noteEvent(event{kind: called, entity: e, call: &call})
		},
		Carried: func(e client.Entity) { m.noteEvent(event{kind: offsetChanged, entity: e}) },
		Remove: func(e client.Entity, isDestroyed bool) {
			if isDestroyed {
				note(e, destroyed)
			} else {
				note(e, removed)
			}
		},
		Disconnected: func(client.Disconnection) { setOffline(true) },
		Resumed:      func() { setOffline(false) },
	}
}

func (s *store[I, S]) note(e client.Entity, kind updateKind) {
	switch {
	case s.stale:
	case len(s.inbox) >= maxUpdates:
		s.inbox, s.stale = nil, true
	default:
		n := s.read(e, kind)
		if kind == reassigned || kind >= removed {
			n.asOf = s.manager.asOf()
		}
		s.inbox = append(s.inbox, n)
	}
}

func (s *store[I, S]) read(e client.Entity, kind updateKind) update[S] {
	n := update[S]{entity: e, kind: kind, sample: s.observe(e), level: e.Level(), owner: e.Owner()}
	if kind == reassigned || kind == teleported {
		n.onMap = e.Map()
	}
	if s.Field != "" && !s.Independent && n.owner != "" {
		n.report = e.Field(s.Field)
	}
	if id := e.Parent(); id != 0 {
		if parent, ok := s.manager.client.Entity(id); ok {
			n.parent, n.anchor = parent, vector(parent.MapAt())
		}
	}
	return n
}

// observe returns what any viewer can tell of an entity's state.
func (s *store[I, S]) observe(e client.Entity) sample[S] {
	seen := sample[S]{taken: instantOf(e.Time()), at: vector(e.MapAt())}
	seen.state = s.Place(seen.state, seen.at)
	if s.Observe != nil {
		seen.state = s.Observe(seen.state, e)
	}
	return seen
}

func (s *store[I, S]) applyUpdates(resumed bool) (newest instant) {
	m := s.manager
	m.mu.Lock()
	stale := s.stale
	s.inbox, s.taken = s.taken[:0], s.inbox
	m.mu.Unlock()
	if stale {
		m.client.Inspect(s.resync)
	}
	for i := range s.taken {
		n := &s.taken[i]
		if n.kind == moved && n.level != client.Background {
			newest = max(newest, n.taken)
		}
		s.apply(n)
	}
	clear(s.taken)
	if resumed {
		for _, in := range s.instances {
			in.local.forgetInputs()
			in.geometry = m.geometryOf(in.onMap)
		}
	}
	return newest
}

// resync makes up the updates that bring the store level with the replica. No callback may be running.
func (s *store[I, S]) resync() {
	m := s.manager
	for _, in := range s.instances {
		if now, _ := m.client.Entity(in.entity.ID()); now != in.entity {
			s.taken = append(s.taken, update[S]{entity: in.entity, kind: removed})
		}
	}
	for _, e := range m.client.Entities() {
		if e.Type() == s.Type {
			s.taken = append(s.taken, s.read(e, teleported))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.stale = false
}

func (s *store[I, S]) apply(n *update[S]) {
	in := s.byEntity[n.entity]
	switch {
	case n.kind >= removed:
		if in != nil && in.drawable.ending == "" {
			s.depart(in, n)
		}
		return
	case in == nil:
		in, n.kind = s.admit(n.entity), teleported
	}
	if n.kind == teleported || n.kind == reassigned {
		in.onMap, in.geometry = n.onMap, s.manager.geometryOf(n.onMap)
		s.chooseServices(in, n)
	}
	in.jumped = in.jumped || n.kind == teleported
	switch {
	case in.local != nil:
		in.local.note(n)
	case in.mask == 0:
	case n.kind == teleported:
		in.timeline.restart(n.sample)
	case n.kind == moved:
		in.timeline.add(s.continuing(in, n.sample), &s.manager.clock, in.mask)
		in.revised = true
	case s.Observe != nil:
		in.timeline.amend(s.continuing(in, n.sample), &s.manager.clock, in.mask)
		in.revised = true
	}
	if in.drawable == nil {
		s.giveDrawable(in, n)
	}
}
