package gateway

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// socketsPerWriter is how many writes make it worth waking another processor.
const socketsPerWriter = 64

var processors = runtime.GOMAXPROCS(0)

// batch is the sockets and links that the core has sent to while it was locked once.
type batch struct {
	sockets []*socket
	links   []*link
	// These count the sockets and the links that writers have claimed, and the writers still at work.
	taken, linksTaken, working atomic.Int32
	// help is work, bound once so that starting it allocates nothing.
	help func()
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// write flushes them all, and spreads a round of frames over the machine's processors. It gives up the batch.
func (b *batch) write() {
	helpers := min(processors-1, (len(b.sockets)+len(b.links))/socketsPerWriter)
	b.working.Store(int32(1 + helpers))
	if b.help == nil {
		b.help = b.work
	}
	for range helpers {
		go b.help()
	}
	b.work()
}

func (b *batch) flushLinks() {
	out, now := outboxes.Get().(*outbox), time.Now()
	for i := int(b.linksTaken.Add(1)); i <= len(b.links); i = int(b.linksTaken.Add(1)) {
		b.links[i-1].flush(now, out)
		if len(out.datagrams) == 0 {
			// A write takes long enough to spoil a link's measure of its round trip.
			now = time.Now()
		}
	}
	out.finish()
}

func (b *batch) work() {
	if len(b.links) > 0 {
		b.flushLinks()
	}
	for i := int(b.taken.Add(1)); i <= len(b.sockets); i = int(b.taken.Add(1)) {
		b.sockets[i-1].flush()
	}
	stillWorking := b.working.Add(-1)
	if stillWorking == 0 {
		clear(b.sockets)
		clear(b.links)
		b.sockets, b.links = b.sockets[:0], b.links[:0]
		b.taken.Store(0)
		b.linksTaken.Store(0)
		batches.Put(b)
	}
}
