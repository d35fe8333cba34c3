package motion

// TopSpeed returns the fastest that an entity has gone in about the last second, in metres a second. Jumps do not count.
func (past Past) TopSpeed(id uint64) float64 {
	h := past.history
	p := h.paths[id]
	if p == nil {
		return 0
	}
	longest, oldest := 0.0, h.oldestTick()
	for _, s := range p.steps {
		length := h.geometry.Distance(p.typ.Metres(s.from), p.typ.Metres(s.to))
		if s.tick >= oldest && length <= past.longestGlide {
			longest = max(longest, length)
		}
	}
	return longest * float64(h.k.World.TickRate)
}
