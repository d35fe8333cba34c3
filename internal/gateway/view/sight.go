package view

import (
	"slices"

	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// sight is how an entity stands to a viewer.
type sight uint8

const (
	unseen sight = iota
	// beyond is outside the buffer, on a map that shows all of itself in the background.
	beyond
	within
)

func (s *Session) owns(sub *subject) bool { return sub.Owner == s.User }

// parentOf returns nil for an entity that is loose, or whose parent the mirror has not heard of.
func (st *stage) parentOf(sub *subject) *subject {
	if sub.Parent == 0 {
		return nil
	}
	return st.byID[sub.Parent]
}

// concealed reports whether the viewer may not know of an entity, wherever it stands.
// What is attached to a concealed entity would give it away, so that is concealed too.
func (g *Gateway) concealed(s *Session, sub *subject) bool {
	privileged := s.isServer() || s.owns(sub)
	for depth := 0; sub != nil && depth <= g.World.Limits.AttachDepth; sub, depth = g.stage.parentOf(sub), depth+1 {
		secret := sub.Hidden || sub.Type.Relevancy == schema.OwnerOnly
		if sub.Parked && (depth == 0 || !privileged) || secret && !privileged && !s.owns(sub) {
			return true
		}
	}
	return false
}

// privyTo reports whether the viewer may hear what an entity did in hiding.
func (s *Session) privyTo(sub *subject) bool {
	g := s.gateway
	for depth := 0; sub != nil && depth <= g.World.Limits.AttachDepth; sub, depth = g.stage.parentOf(sub), depth+1 {
		if s.owns(sub) {
			return true
		}
	}
	return s.isServer()
}

// rootOf returns the entity by whose place an attached one is seen, or nil if that is not known.
func (g *Gateway) rootOf(sub *subject) *subject {
	for depth := 0; sub != nil && sub.Parent != 0; depth++ {
		if sub = g.stage.parentOf(sub); depth > g.World.Limits.AttachDepth {
			return nil
		}
	}
	return sub
}

// sightOf goes by place and privacy. It does not ask whether the entity still exists.
func (g *Gateway) sightOf(s *Session, sub *subject) sight {
	root, best := sub, unseen
	if sub.Parent != 0 {
		if root = g.rootOf(sub); root == nil {
			return unseen
		}
	}
	for _, v := range s.views {
		switch {
		case v.on != sub.Home.Map:
		case v.covers(root.Span) || root.Type.Relevancy != schema.Spatial || v.follow == sub.ID && s.owns(sub):
			best = within
		case v.on.Rules.WholeBackground:
			best = max(best, beyond)
		}
	}
	if best != unseen && g.concealed(s, sub) {
		return unseen
	}
	return best
}

// review makes the viewer's holdings agree with how an entity now stands.
func (g *Gateway) review(s *Session, sub *subject) {
	round, bit, h := g.stage.round, bitOf(sub.Slot), s.holdingOf(sub.Slot)
	sight, seen := g.sightOf(s, sub), h != nil && h.seen&bit != 0
	if sight == unseen || sub.Removed {
		if seen {
			d := s.dismiss(h, sub, round)
			if d.partedIn, d.destroyed = round, sub.Destroyed && sight != unseen; g.concealed(s, sub) {
				d.partedIn = 0
			}
			s.rankSoon = s.rankSoon || s.candidates <= fewCandidates
		}
		return
	}
	if !seen {
		h = s.admit(sub, round)
	} else if sub.restated {
		s.restate(h, sub, round)
	}
	if far := sight == beyond; !seen || far != (h.far&bit != 0) {
		if h.far &^= bit; far {
			h.far |= bit
		}
		g.placeInRanking(s, h, sub)
	} else if sub.restated {
		g.holdUp(s, h, sub)
		s.rankSoon = s.rankSoon || s.candidates <= fewCandidates
	}
}

// restate leaves an owner's copy alone, since that is compared with the world each round anyway.
func (s *Session) restate(h *holding, sub *subject, round int64) {
	if s.ownedBy[sub.ID] == nil || !s.owns(sub) {
		s.owe(h, sub, round)
	}
}

// prepareSurveys does the part of a round's surveys that viewers share. It runs before lanes are encoded.
func (g *Gateway) prepareSurveys() {
	g.updateSlots()
	st := &g.stage
	st.placedNews.reset(len(st.placed))
	for i, sub := range st.placed {
		st.placedNews.post(i, sub)
	}
}

// survey reviews whatever may have come into the viewer's sight or left it since the last round.
func (g *Gateway) survey(s *Session) {
	st, whole := &g.stage, false
	for _, v := range s.views {
		g.advanceView(s, v)
		whole = whole || v.moved
	}
	if whole {
		s.movedIn = st.round
		s.eachSeen(st, func(_ *holding, sub *subject) { g.review(s, sub) })
	}
	for _, v := range s.views {
		if v.on != nil && (v.moved || v.shifted) {
			g.surveyView(s, v)
		}
		if v.moved || v.shifted {
			s.dropEmptyHoldings()
		}
		v.moved, v.shifted = false, false
	}
	if len(st.placed) > 0 {
		g.markNear(s, &st.placedNews, &st.marked)
		st.marked.drain(func(i uint32) { g.review(s, st.placed[i]) })
	}
	for _, v := range s.views {
		g.advanceSync(s, v)
	}
}

func (g *Gateway) surveyView(s *Session, v *view) {
	before := v.surveyed
	now := g.frames.boxes[:0]
	if v.hasBox {
		now = append(now, v.box)
	}
	for _, l := range v.lingering {
		now = append(now, l.box)
	}
	v.reach = space.Enclosing(now)
	if !v.moved && len(before) > 0 {
		v.reach = space.Enclosing([]space.Box{v.reach, space.Enclosing(before)})
	}
	for _, home := range v.on.HomesNear(v.reach) {
		is, was := slices.ContainsFunc(now, home.Reaches), slices.ContainsFunc(before, home.Reaches)
		// What is in an ordinary group is seen, or not, all together.
		changed := is != was || is && home.Key.Tier > 0
		if changed || v.moved && (is || v.on.Rules.WholeBackground) {
			g.stage.markAll(home)
		}
	}
	if home := v.on.Home(v.anchor.key); v.moved && home != nil {
		g.stage.markAll(home)
	}
	// Slots give the order, since that of a group's own list depends on its concealed entities.
	g.stage.marked.drain(func(slot uint32) { g.review(s, g.stage.at(slot)) })
	v.surveyed = append(v.surveyed[:0], now...)
	g.frames.boxes = now
}

func (st *stage) markAll(home *mirror.Home) {
	for _, e := range home.Entities {
		st.marked.add(e.Slot)
	}
}
