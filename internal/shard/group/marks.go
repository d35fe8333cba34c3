package group

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// mark is how far an entity has got with one sender's commands.
type mark struct {
	sender, handled, refused uint64
	// expires is in Unix seconds.
	expires int64
}

func (m *mark) advance(r *request, refused bool) {
	m.handled, m.expires = max(m.handled, r.GetSeq()), max(m.expires, r.GetExpires())
	if refused {
		m.refused = r.GetSeq()
	}
}

func (g *Group) markOf(it *item, sender uint64) *mark {
	for i := range it.marks {
		if it.marks[i].sender == sender {
			return &it.marks[i]
		}
	}
	it.marks = slices.DeleteFunc(it.marks, func(m mark) bool { return g.horizon.forget(g.k.Now, m.expires) })
	it.marks = append(it.marks, mark{sender: sender})
	return &it.marks[len(it.marks)-1]
}

func (g *Group) encodeMarks(it *item) []*nodepb.Mark {
	var out []*nodepb.Mark
	for _, m := range it.marks {
		if !g.horizon.forget(g.k.Now, m.expires) {
			out = append(out, &nodepb.Mark{Sender: m.sender, Handled: m.handled, Refused: m.refused, Expires: m.expires})
		}
	}
	return out
}

func decodeMarks(in []*nodepb.Mark) []mark {
	var out []mark
	for _, m := range in {
		out = append(out, mark{m.GetSender(), m.GetHandled(), m.GetRefused(), m.GetExpires()})
	}
	return out
}
