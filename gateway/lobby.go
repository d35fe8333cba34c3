package gateway

import (
	"container/list"
	"net"
	"sync"
)

// lobby holds the connections that have not logged in, oldest first. When it is full the oldest
// makes room, so those who sit in it cannot keep out a client that logs in promptly.
type lobby struct {
	size int

	mu     sync.Mutex
	order  list.List
	places map[net.Conn]*list.Element
}

func newLobby(size int) *lobby {
	return &lobby{size: size, places: map[net.Conn]*list.Element{}}
}

// enter returns the connection that has lost its place, if one has.
func (l *lobby) enter(conn net.Conn) (oldest net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.order.Len() >= l.size {
		oldest = l.order.Remove(l.order.Front()).(net.Conn)
		delete(l.places, oldest)
	}
	l.places[conn] = l.order.PushBack(conn)
	return oldest
}

// leave reports whether the connection still had its place.
func (l *lobby) leave(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	place := l.places[conn]
	if place != nil {
		l.order.Remove(place)
		delete(l.places, conn)
	}
	return place != nil
}
