package entity

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A client that shows a spawn before the authority has made it must recognise the real entity. A reply that named the
// entity could come after the entity itself, and would tell of spawns that the client may not see. So the entity
// carries its origin, which a gateway passes on only with the entity, and only to the user who predicted it.

// spawnLog holds what the running command has spawned, if a client has predicted that.
type spawnLog struct {
	open    bool
	spawned []*Entity
}

// NoteSpawn takes every entity that is spawned in the group.
func (s *Store) NoteSpawn(e *Entity) {
	if log := &s.spawns; log.open {
		before := len(log.spawned)
		log.spawned = append(log.spawned, e)
		s.Undo.Add(func() { log.spawned = log.spawned[:min(before, len(log.spawned))] })
	}
}

// MarkOrigins runs a user's command, and gives each entity that the command spawns an origin. An entity that is
// concealed from the user gets none and is not counted, since a gap in the count would give the entity away.
func (s *Store) MarkOrigins(user string, prediction uint64, run func()) {
	if prediction == 0 || user == "" || s.spawns.open {
		run()
		return
	}
	s.spawns.open = true
	defer func() { s.spawns = spawnLog{} }()
	run()
	counts := map[*Table]uint32{}
	for _, e := range s.spawns.spawned {
		strangers := slices.ContainsFunc(s.Concealers(e), func(owner string) bool { return owner != user })
		if strangers && e.Owner != user {
			continue
		}
		e.MutableExtra().Origin = &nodepb.Origin{User: user, Prediction: prediction, Index: counts[e.Table]}
		counts[e.Table]++
	}
}

// dropOrigins keeps origins out of a record. They are of use for a moment only.
func dropOrigins(record *nodepb.Record) {
	for _, e := range record.GetEntities() {
		if header := e.GetHeader(); header != nil {
			header.Origin = nil
		}
	}
}
