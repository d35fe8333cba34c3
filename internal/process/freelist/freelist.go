// Package freelist keeps values for reuse within one core, where a sync.Pool would cost atomics and lose them to the collector.
package freelist

// List is values that are not in use. The zero List is empty.
type List[T any] []*T

// Get returns the value that was last put, as it was put, or a new one.
func (l *List[T]) Get() *T {
	n := len(*l)
	if n == 0 {
		return new(T)
	}
	value := (*l)[n-1]
	*l = (*l)[:n-1]
	return value
}

// Put keeps a value to which nothing else refers.
func (l *List[T]) Put(value *T) { *l = append(*l, value) }
