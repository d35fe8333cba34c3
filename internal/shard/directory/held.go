package directory

import (
	"maps"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// holdFor outlasts the time after which an asker repeats its query. An older one may be unwanted.
	holdFor = 500 * time.Millisecond
	maxHeld = 1024
)

type heldQuery struct {
	envelope *nodepb.Envelope
	at       time.Time
}

// heldQueries is the queries that wait for an index to change. Askers repeat them, so holding one only saves time.
type heldQueries struct {
	byIndex map[string][]heldQuery
	ready   []heldQuery
}

func (h *heldQueries) add(now time.Time, index string, envelope *nodepb.Envelope) {
	if len(h.byIndex[index]) < maxHeld {
		h.byIndex[index] = append(h.byIndex[index], heldQuery{envelope, now})
	}
}

func (h *heldQueries) release(index string) {
	h.ready = append(h.ready, h.byIndex[index]...)
	delete(h.byIndex, index)
}

func (h *heldQueries) sweep(now time.Time) {
	maps.DeleteFunc(h.byIndex, func(_ string, held []heldQuery) bool { return now.Sub(held[0].at) > holdFor })
}

// retryHeld handles again the queries whose index has changed.
func (d *Directory) retryHeld() {
	for len(d.held.ready) > 0 {
		ready := d.held.ready
		d.held.ready = nil
		for _, query := range ready {
			if d.k.Now.Sub(query.at) <= holdFor {
				d.Handle(query.envelope)
			}
		}
	}
}
