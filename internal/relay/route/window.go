package route

// window numbers commands, and holds them from the oldest that is unanswered. Timeouts bound its length.
type window struct {
	// slots[start:] is in use, and ends with the command numbered last.
	slots        []*command
	start, count int
	last         uint64
}

func (w *window) add(c *command) (seq uint64) {
	if len(w.slots) == cap(w.slots) && w.start > len(w.slots)/2 {
		kept := copy(w.slots, w.slots[w.start:])
		clear(w.slots[kept:])
		w.slots, w.start = w.slots[:kept], 0
	}
	w.slots, w.count, w.last = append(w.slots, c), w.count+1, w.last+1
	return w.last
}

// get returns nil for a command that has ended.
func (w *window) get(seq uint64) *command {
	if seq > w.last || w.last-seq >= uint64(len(w.slots)) {
		return nil
	}
	return w.slots[len(w.slots)-1-int(w.last-seq)]
}

func (w *window) remove(seq uint64) {
	w.slots[len(w.slots)-1-int(w.last-seq)] = nil
	if w.count--; w.count == 0 {
		w.slots, w.start = w.slots[:0], 0
	}
	for w.start < len(w.slots) && w.slots[w.start] == nil {
		w.start++
	}
}
