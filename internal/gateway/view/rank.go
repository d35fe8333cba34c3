package view

import (
	"math"
	"math/bits"

	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// rankRate is how often each viewer is ranked, in Hz.
	rankRate = 2
	// hysteresis makes an entity count as this much nearer for keeping its level.
	hysteresis = 0.9
	// Up to fewCandidates, or with more than manyArrivals at once, a change is ranked straight away.
	// Otherwise a newcomer goes by the last ranking's cuts until the next.
	fewCandidates = 48
	manyArrivals  = 8
)

// ranking is what a viewer keeps from one ranking to the next.
type ranking struct {
	// rankPhase spreads the viewers' rankings over the ticks.
	rankPhase            int64
	rankSoon             bool
	candidates, arrivals int
	// cuts has the worst score that got into the foreground, and into the midground, or zero if there was room.
	cuts [schema.Background]float32
	// demoted is set if the last ranking left anything out of the foreground.
	demoted bool
}

type candidate struct {
	score, key float32
	slot       uint32
	holding    int32
	// level is the one that it has, and floor its type's minimum.
	level, floor, pinned schema.Level
}

// competes reports whether entities of a type take places in rankings.
func competes(typ *schema.Type) bool {
	return typ.Relevancy == schema.Spatial && typ.MinLevel != schema.Foreground
}

// score is the distance from a point to an entity, over its priority.
func score(from, point *[3]float64, typ *schema.Type) float32 {
	x, y, z := point[0]-from[0], point[1]-from[1], point[2]-from[2]
	return float32(math.Sqrt(x*x+y*y+z*z) / typ.Priority)
}

// floorOf returns the lowest level at which the viewer may hold an entity.
func (s *Session) floorOf(sub *subject) schema.Level {
	if s.isServer() || s.owns(sub) || !competes(sub.Type) {
		return schema.Foreground
	}
	return min(sub.Type.MinLevel, s.pinOf(sub.ID))
}

// placeInRanking gives a level to an entity that has just come into view, or into or out of the buffer.
func (g *Gateway) placeInRanking(s *Session, h *holding, sub *subject) {
	level := s.floorOf(sub)
	if h.far&bitOf(sub.Slot) == 0 && competes(sub.Type) && !s.isServer() {
		at := score(&s.views[0].point, g.stage.point(sub.Slot), sub.Type)
		for l := range level {
			if s.cuts[l] == 0 || at < s.cuts[l] {
				level = l
				break
			}
		}
		s.demoted = s.demoted || level != schema.Foreground
		s.arrivals++
		s.rankSoon = s.rankSoon || s.candidates <= fewCandidates || s.arrivals > manyArrivals
	}
	s.setLevel(h, sub, level, g.stage.round)
}

// holdUp is for an entity whose floor may have changed. If it is ranked, only a ranking demotes it.
func (g *Gateway) holdUp(s *Session, h *holding, sub *subject) {
	bit := bitOf(sub.Slot)
	if floor := s.floorOf(sub); h.far&bit != 0 || floor < h.level(bit) {
		s.setLevel(h, sub, floor, g.stage.round)
	}
}

func (g *Gateway) rankIfDue(s *Session, ticks tickSpan) {
	due := s.rankSoon || ticks.due(g.World, s.rankPhase, rankRate)
	s.rankSoon, s.arrivals = false, 0
	if !due || s.isServer() || len(s.views) == 0 || s.views[0].on == nil {
		return
	}
	g.moveAnchors(s)
	s.candidates = 0
	for i := range s.holdings {
		if h := &s.holdings[i]; competes(g.stage.pages[h.word].typ) {
			s.candidates += bits.OnesCount64(h.seen &^ h.far)
		}
	}
	rules := s.views[0].on.Rules
	if s.candidates <= rules.Levels[schema.Foreground].Count && !s.demoted {
		s.cuts = [schema.Background]float32{}
		return
	}
	rest := g.gatherCandidates(s)
	s.demoted = false
	for level := range schema.Background {
		var chosen []candidate
		chosen, rest, s.cuts[level] = choose(rest, level, rules.Levels[level].Count)
		g.assignLevel(s, chosen, level)
	}
	g.assignLevel(s, rest, schema.Background)
}

func (g *Gateway) gatherCandidates(s *Session) []candidate {
	out, from := g.frames.candidates[:0], &s.views[0].point
	for i := range s.holdings {
		h := &s.holdings[i]
		p := g.stage.pages[h.word]
		if !competes(p.typ) {
			continue
		}
		for near := h.seen &^ h.far; near != 0; near &= near - 1 {
			n := bits.TrailingZeros64(near)
			c := candidate{
				score: score(from, &p.points[n], p.typ), slot: h.word*pageSlots + uint32(n), holding: int32(i),
				level: h.level(near & -near), floor: p.typ.MinLevel, pinned: schema.Background,
			}
			if len(s.pins) > 0 {
				c.pinned = s.pinOf(p.subjects[n].ID)
			}
			if h.aboard&near&-near == 0 {
				if d := s.debtOf(c.slot); d != nil && !d.told {
					c.level = schema.Background
				}
			}
			out = append(out, c)
		}
	}
	g.frames.candidates = out
	return out
}

// choose splits off the candidates that get a level: those whose minimum it is, and the count best others.
func choose(candidates []candidate, level schema.Level, count int) (chosen, rest []candidate, cut float32) {
	free := 0
	for i := range candidates {
		c := &candidates[i]
		switch c.key = c.score; {
		case c.floor == level:
			candidates[i], candidates[free] = candidates[free], candidates[i]
			free++
		case c.pinned <= level:
			c.key = -1
		case c.level <= level:
			c.key *= hysteresis
		}
	}
	if len(candidates) <= free+count {
		return candidates, nil, 0
	}
	selectBest(candidates[free:], count)
	cut = math.SmallestNonzeroFloat32
	for _, c := range candidates[free : free+count] {
		cut = max(cut, c.key)
	}
	return candidates[:free+count], candidates[free+count:], cut
}

// selectBest moves the count candidates with the lowest keys to the front, in linear time.
func selectBest(c []candidate, count int) {
	for low, high := 0, len(c)-1; low < high; {
		pivot, i, j := c[(low+high)/2].key, low, high
		for i <= j {
			for c[i].key < pivot {
				i++
			}
			for c[j].key > pivot {
				j--
			}
			if i <= j {
				c[i], c[j] = c[j], c[i]
				i, j = i+1, j-1
			}
		}
		switch {
		case count <= j:
			high = j
		case count >= i:
			low = i
		default:
			return
		}
	}
}

func (g *Gateway) assignLevel(s *Session, candidates []candidate, level schema.Level) {
	s.demoted = s.demoted || len(candidates) > 0 && level != schema.Foreground
	for i := range candidates {
		c := &candidates[i]
		if h := &s.holdings[c.holding]; h.level(bitOf(c.slot)) != level {
			sub := g.stage.at(c.slot)
			s.setLevel(h, sub, min(level, s.floorOf(sub)), g.stage.round)
		}
	}
}
