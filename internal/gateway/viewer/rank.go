package viewer

import (
	"math"
	"math/bits"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// The foreground and the midground each have room for so many entities. A ranking gives those places to the
// entities with the best scores. Servers are not ranked: they have everything in the foreground.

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
	phase int64
	// soon asks for a ranking in the next round.
	soon                 bool
	candidates, arrivals int
	// cuts has the worst score that got into the foreground, and into the midground, or zero if there was room.
	cuts [schema.Background]float32
	// demoted is set if the last ranking left anything out of the foreground.
	demoted bool
}

// noteChange is for an entity that has come, gone or changed its header.
func (v *Viewer) noteChange(e *table.Entry) {
	r := &v.ranking
	r.soon = r.soon || r.candidates <= fewCandidates && !v.table.Aside(e.Slot)
}

type candidate struct {
	// key is the score, as pins and hysteresis change it for the level that is being filled.
	score, key float32
	slot       uint32
	// page is an index into the viewer's pages.
	page int32
	// level is the one that the entity has, and floor its type's minimum.
	level, floor, pinned schema.Level
}

// competes reports whether entities of a type take places in rankings.
func competes(typ *schema.Type) bool {
	return typ.Relevancy == schema.Spatial && typ.MinLevel != schema.Foreground
}

// Score is the distance from the view to an entity's point, over its type's priority. Lower is better.
func (view *View) Score(point *[3]float64, typ *schema.Type) float32 {
	if view.On != nil && view.On.Rules.Geometry.Loops() {
		image := view.On.Rules.Geometry.Nearest(*point, view.Point)
		point = &image
	}
	return scoreOfImage(&view.Point, point, typ)
}

// scoreOfImage is Score for a point that is the nearest image already. It is small enough to be inlined.
func scoreOfImage(from, point *[3]float64, typ *schema.Type) float32 {
	x, y, z := point[0]-from[0], point[1]-from[1], point[2]-from[2]
	return float32(math.Sqrt(x*x+y*y+z*z) / typ.Priority)
}

// isRanked reports whether an entity that is in sight needs a place in the ranking.
func (v *Viewer) isRanked(page *seenPage, e *table.Entry) bool {
	return page.far&table.Bit(e.Slot) == 0 && competes(e.Type) && !v.id.IsServer()
}

// Rank returns the place of an entity that is in sight, from 1, or zero if it is not ranked.
func (v *Viewer) Rank(e *table.Entry) int {
	if !v.isRanked(v.pageOf(e.Slot), e) || v.Views[0].On == nil {
		return 0
	}
	score, rank := v.Views[0].Score(v.table.Point(e.Slot), e.Type), 1
	for _, c := range v.gatherCandidates() {
		if c.score < score {
			rank++
		}
	}
	return rank
}

// floorOf returns the farthest level at which the viewer may have an entity.
func (v *Viewer) floorOf(e *table.Entry) schema.Level {
	if v.id.IsServer() || v.owns(e) || !competes(e.Type) {
		return schema.Foreground
	}
	return min(e.Type.MinLevel, v.PinnedAt(e.ID))
}

func (v *Viewer) setLevel(page *seenPage, e *table.Entry, level schema.Level) {
	bit := table.Bit(e.Slot)
	if old := page.level(bit); old != level {
		v.markPending(page, e)
		page.atLevel[old] &^= bit
		page.atLevel[level] |= bit
	}
}

// rankNewcomer gives a level to an entity that has just come into sight, or into or out of the buffer.
func (v *Viewer) rankNewcomer(page *seenPage, e *table.Entry) {
	r, level := &v.ranking, v.floorOf(e)
	if v.isRanked(page, e) {
		level = v.levelByCuts(e, schema.Background)
	}
	if v.isRanked(page, e) && !v.table.Aside(e.Slot) {
		r.demoted = r.demoted || level != schema.Foreground
		r.arrivals++
		r.soon = r.soon || r.arrivals > manyArrivals
		v.noteChange(e)
	}
	v.setLevel(page, e, level)
}

// levelByCuts returns the level that the last ranking would have given an entity that now has another.
func (v *Viewer) levelByCuts(e *table.Entry, now schema.Level) schema.Level {
	floor := v.floorOf(e)
	for level := range floor {
		score := v.Views[0].Score(v.table.Point(e.Slot), e.Type)
		if now <= level {
			score *= hysteresis
		}
		if cut := v.ranking.cuts[level]; cut == 0 || score < cut {
			return level
		}
	}
	return floor
}

// rankAside gives levels to the entities that take no place. It follows a ranking.
func (v *Viewer) rankAside() {
	for i := range v.pages {
		page := &v.pages[i]
		if !v.table.Aside(page.index * table.PageSlots) {
			continue
		}
		for near := page.seen &^ page.far; near != 0; near &= near - 1 {
			e := v.table.At(table.FirstSlot(page.index, near))
			v.setLevel(page, e, v.levelByCuts(e, page.level(table.Bit(e.Slot))))
		}
	}
}

// applyFloor is for an entity whose floor may have changed. Within the buffer, only a ranking demotes an entity.
func (v *Viewer) applyFloor(page *seenPage, e *table.Entry) {
	bit := table.Bit(e.Slot)
	if floor := v.floorOf(e); page.far&bit != 0 || floor < page.level(bit) {
		v.setLevel(page, e, floor)
	}
}

func (v *Viewer) rankIfDue() {
	r := &v.ranking
	due := r.soon || v.shared.Ticks.Due(v.shared.world, r.phase, rankRate)
	r.soon, r.arrivals = false, 0
	if !due || v.id.IsServer() {
		return
	}
	// A client with no view may have pinned what it holds from anywhere.
	v.holdPinnedFeeds()
	if len(v.Views) == 0 || v.Views[0].On == nil {
		return
	}
	defer v.rankAside()
	r.candidates = 0
	for i := range v.pages {
		if page := &v.pages[i]; competes(v.table.Pages[page.index].Type) && !v.table.Aside(page.index*table.PageSlots) {
			r.candidates += bits.OnesCount64(page.seen &^ page.far)
		}
	}
	rules := v.Views[0].On.Rules
	if r.candidates <= rules.Levels[schema.Foreground].Count && !r.demoted {
		r.cuts = [schema.Background]float32{}
		return
	}
	rest := v.gatherCandidates()
	r.demoted = false
	for level := range schema.Background {
		chosen, cut := choose(rest, level, rules.Levels[level].Count)
		v.assignLevel(rest[:chosen], level)
		rest, r.cuts[level] = rest[chosen:], cut
	}
	v.assignLevel(rest, schema.Background)
}

func (v *Viewer) gatherCandidates() []candidate {
	out, from := v.worker.candidates[:0], &v.Views[0].Point
	geometry := &v.Views[0].On.Rules.Geometry
	for i := range v.pages {
		page := &v.pages[i]
		slots := v.table.Pages[page.index]
		if !competes(slots.Type) || v.table.Aside(page.index*table.PageSlots) {
			continue
		}
		for near := page.seen &^ page.far; near != 0; near &= near - 1 {
			n, bit := bits.TrailingZeros64(near), near&-near
			point := &slots.Points[n]
			if geometry.Loops() {
				image := geometry.Nearest(*point, *from)
				point = &image
			}
			c := candidate{
				score: scoreOfImage(from, point, slots.Type), slot: page.index*table.PageSlots + uint32(n), page: int32(i),
				level: page.level(bit), floor: slots.Type.MinLevel, pinned: schema.Background,
			}
			if len(v.pins) > 0 {
				c.pinned = v.PinnedAt(slots.Entries[n].ID)
			}
			if page.subscribed&bit == 0 {
				// An entity that the client does not have yet has no level to keep.
				if p := v.pending.of(c.slot); p != nil && !p.known {
					c.level = schema.Background
				}
			}
			out = append(out, c)
		}
	}
	v.worker.candidates = out
	return out
}

// choose moves to the front the candidates that get a level, and returns how many they are: those whose floor
// the level is, which take no place, and the count best others.
func choose(candidates []candidate, level schema.Level, count int) (chosen int, cut float32) {
	free := 0
	for i := range candidates {
		c := &candidates[i]
		c.key = c.score
		switch {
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
		return len(candidates), 0
	}
	selectBest(candidates[free:], count)
	cut = math.SmallestNonzeroFloat32
	for _, c := range candidates[free : free+count] {
		cut = max(cut, c.key)
	}
	return free + count, cut
}

// selectBest moves the count candidates with the lowest keys to the front, in linear time (quickselect).
func selectBest(c []candidate, count int) {
	for low, high := 0, len(c)-1; low < high; {
		pivot := c[(low+high)/2].key
		i, j := low, high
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

func (v *Viewer) assignLevel(candidates []candidate, level schema.Level) {
	if len(candidates) > 0 && level != schema.Foreground {
		v.ranking.demoted = true
	}
	for i := range candidates {
		c := &candidates[i]
		if page := &v.pages[c.page]; page.level(table.Bit(c.slot)) != level {
			e := v.table.At(c.slot)
			v.setLevel(page, e, min(level, v.floorOf(e)))
		}
	}
}
