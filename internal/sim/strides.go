package sim

import "time"

// moveInYard mostly has an entity jump. Otherwise the entity walks over a border in steps that are shorter than the
// margin, so that an append on the way hands it over early. It may stop before the margin ends.
func (h *history) moveInYard(w *witness, id uint64) {
	at := h.inYard()
	if h.chance(0.75) {
		w.do(move(id, at), ignore)
		return
	}
	axis, way, steps := h.IntN(2), pick(h.trial, -0.2, 0.2), 3+h.IntN(5)
	at[axis] = -way / 2
	var step func()
	step = func() {
		w.do(move(id, at), ignore)
		at[axis] += way
		steps--
		h.After(h.between(0, 80*time.Millisecond), func() {
			if h.busy && steps > 0 {
				step()
			}
		})
	}
	step()
}
