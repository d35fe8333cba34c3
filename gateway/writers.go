package gateway

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// socketsPerWriter is how many writes make it worth waking another processor.
const socketsPerWriter = 64

var processors = runtime.GOMAXPROCS(0)

// batch is the sockets that the core has sent to while it was locked once.
type batch struct {
	sockets []*socket
	// taken counts the sockets that writers have claimed, and working the writers still at work.
	taken, working atomic.Int32
	// help is work, bound once so that starting it allocates nothing.
	help func()
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// write flushes the sockets, and spreads a round of frames over the machine's processors. It gives up the batch.
func (b *batch) write() {
	helpers := min(processors-1, len(b.sockets)/socketsPerWriter)
	b.working.Store(int32(1 + helpers))
	if b.help == nil {
		b.help = b.work
	}
	for range helpers {
		go b.help()
	}
	b.work()
}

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
