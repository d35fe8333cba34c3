package group

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/nodepb"
)

// retriesEnd is long after a sender has given a command up, and the network has dropped its copies.
const retriesEnd = time.Minute

// mark is how far an entity has got with one sender's commands.
type mark struct {
	sender, handled, refused uint64
	// expires is in Unix seconds.
	expires int64
}

func (m *mark) advance(now time.Time, seq uint64, refused bool) {
	m.handled, m.expires = max(m.handled, seq), now.Add(retriesEnd).Unix()
	if refused {
		m.refused = seq
	}
}

func (it *item) markOf(now time.Time, sender uint64) *mark {
	for i := range it.marks {
		if it.marks[i].sender == sender {
			return &it.marks[i]
		}
	}
	it.marks = slices.DeleteFunc(it.marks, func(m mark) bool { return m.expires < now.Unix() })
	it.marks = append(it.marks, mark{sender: sender})
	return &it.marks[len(it.marks)-1]
}

func (it *item) encodeMarks(now time.Time) []*nodepb.Mark {
	var out []*nodepb.Mark
	for _, m := range it.marks {
		if m.expires >= now.Unix() {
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
