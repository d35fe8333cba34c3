package wire

const slotsPerPage = 256

// Slots finds what a slot holds. A gateway numbers entities for all its viewers at once, so one
// viewer's slots are sparse, and only the pages in use take memory. Its zero value is ready.
type Slots[T any] struct {
	pages []*[slotsPerPage]*T
}

// Get returns what the slot holds, or nil.
func (s *Slots[T]) Get(slot uint32) *T {
	if page := int(slot / slotsPerPage); page < len(s.pages) && s.pages[page] != nil {
		return s.pages[page][slot%slotsPerPage]
	}
	return nil
}

// Set fills a slot up to MaxSlot, or frees it if value is nil.
func (s *Slots[T]) Set(slot uint32, value *T) {
	page := int(slot / slotsPerPage)
	if page >= len(s.pages) {
		s.pages = append(s.pages, make([]*[slotsPerPage]*T, page+1-len(s.pages))...)
	}
	if s.pages[page] == nil {
		s.pages[page] = new([slotsPerPage]*T)
	}
	s.pages[page][slot%slotsPerPage] = value
}
