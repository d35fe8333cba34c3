package route

// window numbers commands and finds them by number, faster than a map would. It spans from the oldest
// command that is unanswered to the newest, so timeouts bound its length.
type window struct {
	// entries[start:] is in use, and ends with the command numbered last.
	entries      []*command
	start, count int
	last         uint64
}

func (w *window) add(c *command) (seq uint64) {
	if len(w.entries) == cap(w.entries) && w.start > len(w.entries)/2 {
		kept := copy(w.entries, w.entries[w.start:])
		clear(w.entries[kept:])
		w.entries, w.start = w.entries[:kept], 0
	}
	w.entries = append(w.entries, c)
	w.count++
	w.last++
	return w.last
}

// get returns nil for a command that has ended.
func (w *window) get(seq uint64) *command {
	if seq > w.last || w.last-seq >= uint64(len(w.entries)) {
		return nil
	}
	return w.entries[len(w.entries)-1-int(w.last-seq)]
}

func (w *window) remove(seq uint64) {
	w.entries[len(w.entries)-1-int(w.last-seq)] = nil
	w.count--
	if w.count == 0 {
		w.entries, w.start = w.entries[:0], 0
	}
	for w.start < len(w.entries) && w.entries[w.start] == nil {
		w.start++
	}
}
