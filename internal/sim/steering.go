package sim

import (
	"math/rand/v2"
	"strings"
	"time"
)

const (
	// steeringShare is the share of histories in which gateways steer.
	steeringShare = 0.25
	// steeringTime is added to the length of those, since a client has to have its view before it can be moved.
	steeringTime = time.Second
)

// isSteered does not use the history's own source of chance, so the other choices of a seed do not depend on it.
func isSteered(seed uint64) bool { return rand.New(rand.NewPCG(seed, 3)).Float64() < steeringShare }

// steerRestlessly has clients passed on far more often than their places would have them, so that moves meet faults.
func (h *history) steerRestlessly() {
	h.every(pick(h.trial, 50*time.Millisecond, 400*time.Millisecond), func() {
		if witnesses := h.witnesses(); len(witnesses) > 0 {
			pick(h.trial, witnesses...).Steer()
		}
	})
}

// lostInSteering reports whether a disconnection is that of a gateway which could not learn who has the client.
func (h *history) lostInSteering(text string) bool {
	return h.delayed && strings.Contains(text, "taking over the connection")
}
