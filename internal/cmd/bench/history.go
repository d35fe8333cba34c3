package bench

import (
	"sync"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// nearShare is half a step of a position's precision, and a little for the rounding of floats.
const nearShare = 0.501

// historyLength is how many writes back a received position can be matched with its time.
const historyLength = 128

type position struct {
	at  client.Point
	due time.Time
}

// history is a bot's latest positions, and when each was first due. It lets a viewer tell how late a position is.
type history struct {
	mu    sync.Mutex
	ring  [historyLength]position
	count int
}

func (h *history) note(at client.Point, due time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.count == 0 || h.ring[(h.count-1)%historyLength].at != at {
		h.ring[h.count%historyLength] = position{at, due}
		h.count++
	}
}

func (h *history) last() client.Point {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ring[(h.count-1)%historyLength].at
}

// dueAt returns when the latest visit to a position began, or the oldest time in the ring if the visit is older.
func (h *history) dueAt(at client.Point, precision float64) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	oldest := max(0, h.count-historyLength)
	i := h.count - 1
	for i > oldest && !bots.Near(h.ring[i%historyLength].at, at, precision*nearShare) {
		i--
	}
	for i > oldest && bots.Near(h.ring[(i-1)%historyLength].at, at, precision*nearShare) {
		i--
	}
	return h.ring[i%historyLength].due
}
