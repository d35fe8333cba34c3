package gateway

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// socketsPerWriter is how many writes make it worth waking another processor.
const socketsPerWriter = 64

// batch is the sockets that the core has sent to while it was locked once.
type batch struct {
	sockets []*socket
	// taken counts the sockets that writers have claimed, and working the writers still at work.
	taken, working atomic.Int32
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func newBatch() *batch { return batches.Get().(*batch) }

func (b *batch) work() {
	for i := int(b.taken.Add(1)); i <= len(b.sockets); i = int(b.taken.Add(1)) {
		b.sockets[i-1].flush()
	}
	stillWorking := b.working.Add(-1)
	if stillWorking == 0 {
		clear(b.sockets)
		b.sockets = b.sockets[:0]
		b.taken.Store(0)
		batches.Put(b)
	}
}

// writers spreads a round of frames over the machine's processors.
type writers struct {
	helpers int
	offers  chan *batch
	stopped chan struct{}
}

func newWriters() *writers {
	w := &writers{helpers: runtime.GOMAXPROCS(0) - 1, offers: make(chan *batch), stopped: make(chan struct{})}
	for range w.helpers {
		go w.help()
	}
	return w
}

// write flushes a batch with the help of whichever helpers are idle.
func (w *writers) write(b *batch) {
	b.working.Store(1)
	for range min(w.helpers, len(b.sockets)/socketsPerWriter) {
		b.working.Add(1)
		select {
		case w.offers <- b:
		default:
			b.working.Add(-1)
		}
	}
	b.work()
}

func (w *writers) help() {
	for {
		select {
		case b := <-w.offers:
			b.work()
		case <-w.stopped:
			return
		}
	}
}

func (w *writers) stop() { close(w.stopped) }
