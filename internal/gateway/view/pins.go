package view

import (
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// pin holds an entity up to a level for one viewer. It takes one of that level's places.
type pin struct {
	level schema.Level
	// anchor keeps the entity on the fast feed, should it be beyond the buffer.
	anchor anchor
}

func (s *Session) pinOf(id uint64) schema.Level {
	if p := s.pins[id]; p != nil {
		return p.level
	}
	return schema.Background
}

func (g *Gateway) seenByID(s *Session, id uint64) *subject {
	if sub := g.stage.byID[id]; sub != nil && s.sees(sub.Slot) {
		return sub
	}
	return nil
}

func (g *Gateway) pin(s *Session, command *clientpb.Command, in *clientpb.Pin) *clientpb.Failure {
	id := command.GetId()
	level, pins := schema.LevelOf(in.GetLevel())
	sub := g.seenByID(s, id)
	switch {
	case !pins && in.GetLevel() != clientpb.Level_LEVEL_UNSPECIFIED:
		return clientpb.Failf(invalid, "there is no level %d", in.GetLevel())
	case pins && sub == nil:
		return clientpb.Failf(notFound, "no entity %016x is in view", id)
	case !pins || level == schema.Background || s.isServer():
		s.unpin(id)
	case s.pinOf(id) != level && !g.roomToPin(s, level, sub.Home.Map.Rules.Levels[level].Count):
		return clientpb.Failf(tooLarge, "the %s is full of pinned entities; unpin one first", level)
	default:
		if s.unpin(id); s.pins == nil {
			s.pins = map[uint64]*pin{}
		}
		s.pins[id] = &pin{level: level}
	}
	if s.rankSoon = true; sub != nil {
		g.holdUp(s, s.holdingOf(sub.Slot), sub)
	}
	s.finish(command, nil)
	return nil
}

func (s *Session) unpin(id uint64) {
	if p := s.pins[id]; p != nil {
		p.anchor.moveTo(nil)
		delete(s.pins, id)
	}
}

// roomToPin makes room, if it must, by forgetting the pins of entities that are out of view.
func (g *Gateway) roomToPin(s *Session, level schema.Level, count int) bool {
	var inView, outOfView []uint64
	for id, p := range s.pins {
		if p.level == level && g.seenByID(s, id) != nil {
			inView = append(inView, id)
		} else if p.level == level {
			outOfView = append(outOfView, id)
		}
	}
	if len(inView)+len(outOfView) >= count {
		for _, id := range outOfView {
			s.unpin(id)
		}
	}
	return len(inView) < count
}

func (g *Gateway) moveAnchors(s *Session) {
	if len(s.pins) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(s.pins)) {
		if sub := g.seenByID(s, id); sub != nil {
			s.pins[id].anchor.moveTo(sub.Home)
		} else {
			s.pins[id].anchor.moveTo(nil)
		}
	}
}
