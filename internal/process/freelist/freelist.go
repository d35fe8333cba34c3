// Package freelist keeps memory for reuse within one core, where a sync.Pool would cost atomics and lose it to the
// collector. It also gives that memory back, which would otherwise stay at the size of the busiest moment.
package freelist

import "slices"

// List is values that are not in use. The zero List is empty.
type List[T any] struct {
	values []*T
	// unneeded counts the values that have lain in the list ever since the last Trim.
	unneeded int
}

// Get returns the value that was last put, as it was put, or a new one.
func (l *List[T]) Get() *T {
	last := len(l.values) - 1
	if last < 0 {
		return new(T)
	}
	value := l.values[last]
	l.values[last] = nil
	l.values, l.unneeded = l.values[:last], min(l.unneeded, last)
	return value
}

// Put keeps a value to which nothing else refers.
func (l *List[T]) Put(value *T) { l.values = append(l.values, value) }

// Trim lets go of the values that have not been needed since the last Trim.
func (l *List[T]) Trim() {
	if l.unneeded > 0 {
		l.values = append([]*T(nil), l.values[l.unneeded:]...)
	}
	l.unneeded = len(l.values)
}

const (
	// usesPerLook is how many uses of a slice show what it needs.
	usesPerLook = 64
	// A slice keeps room for keptItems, and for slack times what it has lately held.
	keptItems = 8
	slack     = 4
)

// Peak is how full a slice has lately been, for a slice that is filled and emptied again and again. The zero Peak is ready.
type Peak struct{ most, uses int32 }

// Reuse notes that a slice has held so many items. It returns the slice, or a smaller copy if the slice has long been too roomy.
func Reuse[T any](items []T, held int, p *Peak) []T {
	p.most, p.uses = max(p.most, int32(held)), p.uses+1
	if p.uses < usesPerLook {
		return items
	}
	roomy := cap(items) > max(keptItems, slack*int(p.most))
	*p = Peak{}
	if roomy {
		return slices.Concat(items)
	}
	return items
}
