package predict

import "github.com/ambit-net/ambit/client"

// maxNews bounds what waits for a frame. Beyond it the store starts again from the replica.
const maxNews = 1 << 17

type newsKind uint8

const (
	// recast is for an entity that has arrived, or has a new owner, level or parent.
	recast newsKind = iota
	moved
	teleported
	changed
	removed
)

// news is an entity as a callback found it. Callbacks may run on another goroutine and several
// times between two frames, so they only take notes.
type news[S any] struct {
	entity client.Entity
	kind   newsKind
	sample[S]
	level client.Level
	owner string
	// report is the model's field, if this client holds it.
	report    string
	hasReport bool
	// parent is set if the entity is attached to one in the replica, which was then at anchor.
	parent client.Entity
	anchor vector
}

func (m *Manager) listener() client.Listener {
	hear := func(e client.Entity, kind newsKind) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if s := m.byType[e.Type()]; s != nil {
			s.hear(e, kind)
		}
	}
	hearRecast := func(e client.Entity) { hear(e, recast) }
	setOffline := func(offline bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.offline, m.resumed = offline, m.resumed || !offline
	}
	return client.Listener{
		Add: hearRecast, Level: hearRecast, Owner: hearRecast, Parent: hearRecast,
		Move: func(e client.Entity, motion client.Motion) {
			if motion.Teleport {
				hear(e, teleported)
			} else {
				hear(e, moved)
			}
		},
		Change:       func(e client.Entity, _ string, _ client.Value) { hear(e, changed) },
		Remove:       func(e client.Entity, _ bool) { hear(e, removed) },
		Disconnected: func(client.Disconnection) { setOffline(true) },
		Resumed:      func() { setOffline(false) },
	}
}

func (s *store[I, S]) hear(e client.Entity, kind newsKind) {
	switch {
	case s.stale:
	case len(s.inbox) >= maxNews:
		s.inbox, s.stale = nil, true
	default:
		s.inbox = append(s.inbox, s.read(e, kind))
	}
}

func (s *store[I, S]) read(e client.Entity, kind newsKind) news[S] {
	n := news[S]{entity: e, kind: kind, sample: s.observe(e), level: e.Level(), owner: e.Owner()}
	if s.Field != "" && !s.Independent && n.owner != "" {
		if field := e.Field(s.Field); field.Held() {
			n.report, n.hasReport = field.String(), true
		}
	}
	if id := e.Parent(); id != 0 {
		if parent, ok := s.manager.client.Entity(id); ok {
			n.parent, n.anchor = parent, vector(parent.At())
		}
	}
	return n
}

// observe returns what any viewer can tell of an entity's state.
func (s *store[I, S]) observe(e client.Entity) sample[S] {
	seen := sample[S]{taken: instantOf(e.Time()), at: vector(e.At())}
	seen.state = s.Place(seen.state, seen.at)
	if s.Observe != nil {
		seen.state = s.Observe(seen.state, e)
	}
	return seen
}

func (s *store[I, S]) digest(resumed bool) (newest instant) {
	m := s.manager
	m.mu.Lock()
	stale := s.stale
	s.inbox, s.taken = s.taken[:0], s.inbox
	m.mu.Unlock()
	if stale {
		m.client.Inspect(s.survey)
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
		}
	}
	return newest
}

// survey makes up the news that brings the store level with the replica. No callback may be running.
func (s *store[I, S]) survey() {
	m := s.manager
	for _, in := range s.instances {
		if now, _ := m.client.Entity(in.entity.ID()); now != in.entity {
			s.taken = append(s.taken, news[S]{entity: in.entity, kind: removed})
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

func (s *store[I, S]) apply(n *news[S]) {
	in := s.byEntity[n.entity]
	switch {
	case n.kind == removed:
		if in != nil {
			s.remove(in)
		}
		return
	case in == nil:
		in, n.kind = s.admit(n.entity), teleported
	}
	if n.kind == teleported || n.kind == recast {
		s.cast(in, n)
	}
	in.jumped = in.jumped || n.kind == teleported
	switch {
	case in.local != nil:
		in.local.hear(n)
	case in.mask == 0:
	case n.kind == teleported:
		in.timeline.restart(n.sample)
	case n.kind == moved:
		in.timeline.add(n.sample, &s.manager.clock, in.mask)
		in.revised = true
	case s.Observe != nil:
		in.timeline.amend(n.sample, &s.manager.clock, in.mask)
		in.revised = true
	}
}
