package sim

import (
	"strconv"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// bustle does all manner of things at once.
func (s *stroll) bustle() {
	for range 20 + s.IntN(100) {
		s.act()
		s.run(s.between(0, pick(s.trial, time.Millisecond, 80*time.Millisecond)))
	}
	s.settle()
}

func (s *stroll) act() {
	id, thing, player := s.anything(), pick(s.trial, s.things...), pick(s.trial, s.players...)
	switch n := s.IntN(100); {
	case n < 20:
		to := s.near(thing)
		s.master.do(move(thing, to), s.expect(thing, "at", to))
	case n < 35:
		s.walk(player)
	case n < 55:
		s.write(s.master, id)
	case n < 60:
		s.write(player, s.avatars[player])
	case n < 68:
		onMap, to := pick(s.trial, s.maps...), s.place()
		s.master.do(teleport(id, onMap, to), s.expect(id, "map", onMap, "at", to))
	case n < 75:
		s.moveView(pick(s.trial, s.sightseers...))
	case n < 83:
		s.master.do(attach(id, pick(s.trial, 0, s.anything(), s.anything())), s.expect(id, "carried", true))
	case n < 88:
		hidden := s.chance(0.4)
		s.master.do(hide(id, hidden), s.expect(id, "hidden", hidden))
	case n < 93:
		owner := pick(s.trial, "", "ann", "bob", "cyd")
		s.master.do(own(thing, owner), s.expect(thing, "owner", owner))
	case n < 95:
		s.doomed[thing] = true
		s.master.do(destroy(thing), s.expect(thing, "destroyed", true))
	case n < 98:
		s.spawnCrate()
	default:
		pick(s.trial, s.witnesses[1:]...).Stall(s.between(0, 3*time.Second))
	}
}

func (s *stroll) walk(player *witness) {
	e := player.Replica.Entity(s.avatars[player])
	if e == nil {
		return
	}
	to := e.Type.Metres(e.At)
	for axis := range 2 {
		to[axis] += float64(s.IntN(2001)-1000) / pick(s.trial, 100.0, 1000)
	}
	command := move(e.ID, to)
	command.Quiet = true
	// The server's teleports race with the owner's moves, so the model takes what is stored.
	s.expect(e.ID, "carried", true)(nil)
	player.do(command, nil)
}

// write sets a few of the fields that hold numbers or text, among those that the writer may.
func (s *stroll) write(w *witness, id uint64) {
	ent := s.oracle.living[id]
	if ent == nil {
		return
	}
	op, pairs := &clientpb.Set{}, []any{}
	for _, field := range ent.typ.Fields {
		write := number(field.Name, s.IntN(pick(s.trial, 2, 360)))
		if field.HasData() {
			write = text(field.Name, strings.Repeat("tide", pick(s.trial, 0, 30))+strconv.Itoa(s.IntN(10)))
		}
		mayWrite := field.ClientWrites != w.isServer() || ent.header.GetOwner() == ""
		if value, err := field.FromWrite(write); err == nil && mayWrite && s.chance(0.4) {
			op.Fields = append(op.Fields, write)
			pairs = append(pairs, field.Name, value)
		}
	}
	w.do(set(id, op), s.expect(id, pairs...))
}

// steadily makes a change after which no viewer may have lost what it saw both before and after.
func (s *stroll) steadily(change func()) {
	clear(s.removes)
	before := map[*witness]map[uint64]sight{}
	for _, w := range s.witnesses {
		before[w] = s.model().seen(w)
	}
	change()
	s.settle()
	for _, w := range s.witnesses {
		after := s.model().seen(w)
		for _, id := range s.removes[w] {
			if before[w][id] != unseen && after[id] != unseen {
				s.fail(flickered, "%s lost %x for a while", w.user, id)
			}
		}
	}
}

// shiftThings moves each loose thing once, except those that carry a viewer.
func (s *stroll) shiftThings() {
	s.steadily(func() {
		carriers := map[uint64]bool{}
		for _, id := range s.avatars {
			carriers[s.model().root(s.oracle.living[id]).id] = true
		}
		for _, id := range s.things {
			if ent, to := s.oracle.living[id], s.near(id); ent != nil && ent.header.GetParent() == 0 && !carriers[id] {
				s.master.do(pick(s.trial, move(id, to), teleport(id, "", to)), s.expect(id, "at", to))
			}
		}
	})
}

// shiftViewers moves one player, on foot or by teleport, and the spectators.
func (s *stroll) shiftViewers() {
	s.steadily(func() {
		player := pick(s.trial, s.players...)
		if id, onMap, to := s.avatars[player], pick(s.trial, s.maps...), s.place(); s.chance(0.5) {
			s.master.do(teleport(id, onMap, to), s.expect(id, "map", onMap, "at", to))
		} else {
			s.walk(player)
		}
		for _, w := range s.sightseers[1:] {
			w.look("", viewpoint{onMap: w.views[""].onMap, point: s.place()})
		}
	})
}

// glanceAway takes a spectator elsewhere for less than the removal delay, which must cost it nothing.
func (s *stroll) glanceAway() {
	w := pick(s.trial, s.sightseers[1:]...)
	home := w.views[""]
	if delay := s.model().rules(home.onMap).RemovalDelay; delay > 0 {
		s.steadily(func() {
			w.look("", viewpoint{onMap: home.onMap, point: s.place()})
			s.run(s.between(0, delay-150*time.Millisecond))
			w.look("", home)
		})
	}
}
