package client

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// Dialer starts to open a connection that carries the messages of docs/protocol.md, and returns at
// once. What arrives, a failure to open included, goes to the Receiver. Neither a Dialer nor its
// Conn may call the Client. A client that is stalled, or is being steered to another gateway, has
// more than one connection at a time.
type Dialer func(url string, to Receiver) Conn

// Conn is the sending half of a connection.
type Conn interface {
	// Send may be called before the connection is open. It must neither block nor keep the message.
	Send(message []byte)
	// Close is called once. It delivers what was sent if it quickly can, and leaves nothing running.
	Close()
}

// Receiver is the client's half of a connection. Its methods never block, and may be called from
// any goroutine and from within the Dialer or the Conn.
type Receiver interface {
	// Receive takes a copy of one message.
	Receive(message []byte)
	// Lost says that nothing more will arrive, and why.
	Lost(cause error)
}

const (
	// maxBacklog bounds the bytes that wait in either direction.
	maxBacklog = 128 << 20
	// maxIdleBuffer is the most memory that a buffer keeps after a burst.
	maxIdleBuffer = 1 << 20
)

// backlog is a queue of messages that allocates nothing once it has grown.
type backlog struct {
	data []byte
	ends []int
}

// add reports false if the backlog is full.
func (b *backlog) add(message []byte) bool {
	if len(b.data)+len(message) > maxBacklog {
		return false
	}
	b.data = append(b.data, message...)
	b.ends = append(b.ends, len(b.data))
	return true
}

// moveTo replaces what another backlog holds with what this one does.
func (b *backlog) moveTo(other *backlog) {
	if cap(other.data) > maxIdleBuffer {
		*other = backlog{}
	}
	*b, *other = backlog{other.data[:0], other.ends[:0]}, *b
}

func (b *backlog) all(yield func([]byte) bool) {
	start := 0
	for _, end := range b.ends {
		if !yield(b.data[start:end]) {
			return
		}
		start = end
	}
}

// connection is a Conn and what has arrived on it. The zero connection stands for none.
type connection struct {
	conn  Conn
	inbox *inbox
}

// inbox holds what one connection has received until the client polls.
type inbox struct {
	wakeUp func()
	taken  backlog
	// onDatagrams means that the connection sends by datagrams.
	onDatagrams atomic.Bool

	mu      sync.Mutex
	arrived backlog
	cause   error
}

func (b *inbox) Receive(message []byte) {
	b.mu.Lock()
	if b.cause == nil && !b.arrived.add(message) {
		b.cause = fmt.Errorf("over %d MiB of messages were waiting; poll more often, or do less in callbacks", maxBacklog>>20)
	}
	b.mu.Unlock()
	b.wakeUp()
}

func (b *inbox) Lost(cause error) {
	b.mu.Lock()
	if b.cause == nil {
		b.cause = cmp.Or(cause, io.EOF)
	}
	b.mu.Unlock()
	b.wakeUp()
}

// SetOnDatagrams is for the Conns that run the datagram link, which are this package's and ambittest's.
func (b *inbox) SetOnDatagrams(on bool) {
	if was := b.onDatagrams.Swap(on); was != on {
		b.wakeUp()
	}
}

// take returns the messages, which are good until the next take, and why no more will follow if that is so.
func (b *inbox) take() (*backlog, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.arrived.moveTo(&b.taken)
	return &b.taken, b.cause
}

// peek returns the first message that waits, if one does, and why no more will follow if that is so.
func (b *inbox) peek() (first []byte, arrived bool, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.arrived.ends) == 0 {
		return nil, false, b.cause
	}
	return b.arrived.data[:b.arrived.ends[0]], true, b.cause
}
