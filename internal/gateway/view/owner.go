package view

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// possession is an entity as its owner's client has it. The client applies its own writes at once,
// and so does this copy. Whatever differs from the mirror once they have settled is sent. So the owner
// gets no echo, and a write that was refused, or lost in a crash, is still put right.
type possession struct {
	id      uint64
	subject *subject
	// index is its place in the viewer's list.
	index  int
	header wire.Header
	at     schema.Steps
	values []schema.Value
	// claims has one for each field, and then one for the position.
	claims []claim
	// comparedIn is the last round in which nothing was left to send.
	comparedIn int64
	unsettled  bool
	// regained means that the client may have had the entity before, or a grant that a fail-over took back and that
	// may be given again. A write that it made then is gone from its replica and may still arrive, so every write's
	// result is sent once it has settled.
	regained bool
	// hurried makes the next comparison ignore rates, because a call must not arrive first.
	hurried bool
	// anchor keeps the entity on the fast feed, should it be beyond the buffer.
	anchor anchor
}

// claim is the owner's last write to a value.
type claim struct {
	number uint64
	// probe is the first whose answer shows the write, if it was applied. It is zero while that is under way.
	probe uint64
	// refused means that the client's value is not known.
	refused bool
}

// stands goes by what the group has confirmed and not by time, so a mirror that lags pulls no owner back.
func (c *claim) stands(e *mirror.Entity) bool {
	return c.number != 0 && (c.probe == 0 || !e.Confirmed(c.probe))
}

func (p *possession) position() *claim { return &p.claims[len(p.values)] }

func (v *viewer) possess(sub *subject, header wire.Header, round int64) {
	p := &possession{
		id: sub.ID, subject: sub, index: len(v.owned), header: header, at: sub.At, values: slices.Clone(sub.Values),
		claims: make([]claim, len(sub.Values)+1), comparedIn: round, regained: v.hasOwned,
	}
	p.anchor.moveTo(sub.Home)
	if v.ownedBy == nil {
		v.ownedBy = map[uint64]*possession{}
	}
	v.ownedBy[sub.ID], v.owned = p, append(v.owned, p)
}

// possession spares the usual player, who owns one entity, a look into a map for each move.
func (v *viewer) possession(id uint64) *possession {
	if len(v.owned) > 0 && v.owned[0].id == id {
		return v.owned[0]
	}
	return v.ownedBy[id]
}

// ownedBy returns an entity if the mirror has it as the session's own.
func (g *Gateway) ownedBy(s *Session, id uint64) *mirror.Entity {
	if p := s.possession(id); p != nil && !p.subject.placed && !p.subject.Removed {
		return p.subject.Entity
	}
	if e := g.mirror.Entity(id); e != nil && e.Owner == s.User {
		return e
	}
	return nil
}

func (v *viewer) dispossess(sub *subject) {
	p, last := v.ownedBy[sub.ID], len(v.owned)-1
	p.anchor.moveTo(nil)
	delete(v.ownedBy, sub.ID)
	v.hasOwned = true
	v.owned[last].index = p.index
	v.owned[p.index] = v.owned[last]
	v.owned = slices.Delete(v.owned, last, last+1)
}

// believe does to the copy what the client has done to its replica. A set with no grant was not applied there.
func (v *viewer) believe(command *clientpb.Command) {
	set := command.GetSet()
	if set.GetGrant() == 0 {
		return
	}
	p := v.possession(command.GetId())
	if p == nil {
		return
	}
	typ, made := p.subject.Type, claim{number: command.GetNumber(), refused: p.regained}
	p.unsettled = true
	// The client applies a move only to what it takes to be loose, and news of a parent may be under way.
	switch {
	case set.GetAt() == nil || !typ.ClientMoves:
	case p.header.Parent == 0:
		p.at, _ = typ.Quantise(set.GetAt().Metres())
		// The client drops a move when it hears of another grant. After a fail-over the group may yet accept that move.
		dropped := set.GetGrant() != p.header.Grant
		*p.position() = claim{number: made.number, refused: made.refused || dropped || p.subject.Parent != 0}
	default:
		*p.position() = claim{refused: true}
	}
	for _, write := range set.GetFields() {
		if field, err := typ.Field(write.GetField()); err == nil && field.ClientWrites {
			p.values[field.Index], _ = field.FromWrite(write)
			p.claims[field.Index] = made
		}
	}
	for _, edit := range set.GetEdits() {
		// An edit may have been made to a value that a correction was about to replace, so the
		// result is always sent.
		if field, err := typ.Field(edit.GetField()); err == nil && field.ClientWrites {
			p.claims[field.Index] = claim{number: command.GetNumber(), refused: true}
		}
	}
}

func (s *Session) answered(id, number uint64, refused bool) {
	if p := s.possession(id); p != nil {
		for i := range p.claims {
			if c := &p.claims[i]; c.number == number {
				c.probe, c.refused = s.gateway.mirror.NextProbe(), c.refused || refused
				p.unsettled = true
			}
		}
	}
}

// compare writes a state for what the owner lacks, if anything.
func (g *Gateway) compare(s *Session, p *possession, tick int64) {
	sub, st := p.subject, &g.stage
	p.anchor.moveTo(sub.Home)
	if !p.unsettled && sub.touchedAny <= p.comparedIn && !sub.placed && sub.Parent == 0 && p.header.Grant == sub.Grant {
		return
	}
	due := allDue
	if !p.hurried {
		due = st.dueLevels(g.ticksAfter(s.lastTick, tick), sub.number, sub.Type, sub.Home.Map.Rules)
	}
	p.unsettled, p.hurried, p.comparedIn = false, false, st.round
	state := wire.State{Slot: s.numberOf(sub), Type: sub.Type, Audience: schema.Owner, Seen: s.seen, Header: g.headerFor(s, sub)}
	state.HasHeader = state.Header != p.header
	placed := state.HasHeader && (state.Header.Grant != p.header.Grant || state.Header.Parent != p.header.Parent)
	if placed || p.lacks(p.position(), p.at != sub.At, due[schema.Foreground]) {
		state.HasPosition, state.At, state.Age = true, sub.At, min(maxAge, st.age(tick, sub))
		p.at, *p.position() = sub.At, claim{}
	}
	p.regained = p.regained || state.Header.Grant < p.header.Grant
	p.header, state.Fields = state.Header, st.fields[:0]
	for i, field := range sub.Type.Fields {
		fieldDue := due[field.Level] || field.Fast && due[schema.Foreground]
		if field.Audience == schema.Servers || !p.lacks(&p.claims[i], p.values[i] != sub.Values[i], fieldDue) {
			continue
		}
		before := p.values[i].Data
		if field.ClientWrites {
			before = ""
		}
		state.Fields = append(state.Fields, changeOf(field, before, sub.Values[i]))
		p.values[i], p.claims[i] = sub.Values[i], claim{}
	}
	if st.fields = state.Fields; state.HasHeader || state.HasPosition || len(state.Fields) > 0 {
		g.writeState(s, &state)
	}
}

// lacks reports whether a value must be sent now, and notes if it may have to be later.
func (p *possession) lacks(c *claim, differs, due bool) bool {
	if !differs && !c.refused {
		return false
	}
	if !due || c.stands(p.subject.Entity) {
		p.unsettled = true
		return false
	}
	return true
}
