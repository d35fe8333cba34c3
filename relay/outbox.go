package relay

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ambit-net/ambit/internal/process/freelist"
	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// messageBytes bounds one NATS message, and with Config.InboxMessages the memory of a gateway's queue.
	messageBytes = 64 << 10
	// partOverhead is room for all in a part but its data.
	partOverhead = 256
	// keptBuffers and keptBytes bound the memory that is held for reuse.
	keptBuffers = 1024
	keptBytes   = 8 << 10
	flushLimit  = time.Second
)

// job is a message to publish, or something else to do at its place in the order.
type job struct {
	subject, reply string
	data           []byte
	// raw means that the data is no packet, and cannot go in parts.
	raw bool
	do  func()
}

// outbox stands between a node and the NATS client, whose calls block while the server does not
// read. It keeps order, and joins what goes to one address close in time.
type outbox struct {
	conn *Conn
	wake chan struct{}
	done chan struct{}
	// limit is the size of the largest message.
	limit        atomic.Int64
	lastPacketID uint64

	mu     sync.Mutex
	jobs   []job
	bytes  int
	oldest time.Time
	// open holds the index of the newest packet for each address, which later envelopes may join.
	// lastFrom holds the newest that each grain has written in. The grain must not join an older one.
	open     map[address]int
	lastFrom map[string]int
}

func newOutbox(conn *Conn) *outbox {
	o := &outbox{conn: conn, wake: make(chan struct{}, 1), done: make(chan struct{})}
	o.open, o.lastFrom = map[address]int{}, map[string]int{}
	o.limit.Store(messageBytes)
	return o
}

func (o *outbox) fit(maxPayload int64) {
	o.limit.Store(max(min(maxPayload, messageBytes), 2*partOverhead))
}

// send encodes an envelope into a packet. What one grain sends keeps its order across addresses.
func (o *outbox) send(to address, echo int64, envelope *nodepb.Envelope) {
	packet := nodepb.Packet{Envelopes: []*nodepb.Envelope{envelope}}
	size := packet.SizeVT()
	if int64(size) > o.limit.Load() {
		// A snapshot takes a while to encode, and other grains must not wait for that.
		packet.Node, packet.Echo = o.conn.Name(), echo
		o.enqueue(job{subject: o.conn.subjects.of(to), data: appendPacket(nil, &packet, packet.SizeVT())})
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.admits() {
		return
	}
	at, joins := o.open[to]
	if !joins || at < o.lastFrom[envelope.From] || int64(len(o.jobs[at].data)+size) > o.limit.Load() {
		at = o.add()
		o.open[to] = at
		o.jobs[at].subject = o.conn.subjects.of(to)
		packet.Node, packet.Echo = o.conn.Name(), echo
		size = packet.SizeVT()
	}
	if to.route != nodepb.Route_ROUTE_GRAIN {
		o.lastFrom[envelope.From] = at
	}
	o.jobs[at].data = appendPacket(o.roomFor(o.jobs[at].data, size), &packet, size)
	o.bytes += size
}

// largeBuffers holds those that a few packets of each tick need, wherever in the queue they stand.
var largeBuffers = sync.Pool{New: func() any { return new([messageBytes + partOverhead]byte) }}

func (o *outbox) roomFor(data []byte, more int) []byte {
	if size := len(data) + more; size <= keptBytes || size <= cap(data) {
		return data
	}
	o.bytes += messageBytes
	return append(largeBuffers.Get().(*[messageBytes + partOverhead]byte)[:0], data...)
}

func appendPacket(data []byte, packet *nodepb.Packet, size int) []byte {
	data = slices.Grow(data, size)[:len(data)+size]
	_, _ = packet.MarshalToSizedBufferVT(data) // It has no way to fail.
	return data
}

// publish sends a small message that is no packet.
func (o *outbox) publish(subject string, data []byte) {
	o.enqueue(job{subject: subject, data: data, raw: true})
}

// sendData sends a packet that holds bytes, and no envelopes.
func (o *outbox) sendData(subject, reply string, data []byte) {
	packet := &nodepb.Packet{Node: o.conn.Name(), Data: data}
	o.enqueue(job{subject: subject, reply: reply, data: appendPacket(nil, packet, packet.SizeVT())})
}

// then calls do after all that is queued and before all that follows, connected or not.
func (o *outbox) then(do func()) {
	o.enqueue(job{do: do})
}

func (o *outbox) enqueue(j job) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if j.do == nil && !o.admits() {
		return
	}
	at := o.add()
	o.jobs[at] = j
	o.bytes += len(j.data)
	if !j.raw {
		clear(o.open) // No later envelope may get ahead of this.
	}
}

func (o *outbox) admits() bool {
	switch {
	case o.conn.connErr.Load() != nil:
		o.conn.drop("disconnected")
	case o.bytes > o.conn.cfg.OutboxBytes:
		o.conn.drop("outbox_full")
	default:
		return true
	}
	return false
}

// add makes room for a job, with the buffer of the one that last stood there.
func (o *outbox) add() int {
	at := len(o.jobs)
	o.jobs = slices.Grow(o.jobs, 1)[:at+1]
	if at == 0 {
		o.oldest = time.Now()
		wait.Offer(o.wake, struct{}{})
	}
	return at
}

func (o *outbox) run() {
	var jobs []job
	var peaks [2]freelist.Peak
	for {
		select {
		case <-o.done:
			return
		case <-o.wake:
		}
		// Groups tick together. Letting the others run first puts all their deltas in one write.
		runtime.Gosched()
		o.mu.Lock()
		jobs, o.jobs = o.jobs, jobs
		oldest := o.oldest
		o.bytes = 0
		clear(o.open)
		clear(o.lastFrom)
		o.mu.Unlock()

		for i, j := range jobs {
			o.perform(j, oldest)
			jobs[i] = job{}
			if size := cap(j.data); size == messageBytes+partOverhead {
				largeBuffers.Put((*[messageBytes + partOverhead]byte)(j.data[:size]))
			} else if i < keptBuffers && size <= 2*keptBytes {
				jobs[i].data = j.data[:0]
			}
		}
		// Two lists take turns. The buffers that one keeps go with it.
		jobs = freelist.Reuse(jobs[:0], len(jobs), &peaks[0])
		peaks[0], peaks[1] = peaks[1], peaks[0]
	}
}

func (o *outbox) perform(j job, queued time.Time) {
	switch {
	case j.do != nil:
		j.do()
	case time.Since(queued) > Stale:
		o.conn.drop("late")
	default:
		if err := o.write(j); err != nil {
			o.conn.drop("disconnected")
		}
	}
}

func (o *outbox) write(j job) error {
	limit := int(o.limit.Load())
	if j.raw || len(j.data) <= limit {
		return o.conn.NATS().PublishMsg(&nats.Msg{Subject: j.subject, Reply: j.reply, Data: j.data})
	}
	o.lastPacketID++
	for message := range split(o.conn.Name(), o.lastPacketID, j.data, limit-partOverhead) {
		if err := o.conn.NATS().PublishMsg(&nats.Msg{Subject: j.subject, Reply: j.reply, Data: message}); err != nil {
			return err
		}
	}
	return nil
}

// flush waits, within a bound, until the server has all that is queued.
func (o *outbox) flush() {
	flushed := make(chan struct{})
	o.then(func() {
		if o.conn.Ready() == nil {
			_ = o.conn.NATS().FlushTimeout(flushLimit)
		}
		close(flushed)
	})
	select {
	case <-flushed:
	case <-o.done:
	case <-time.After(flushLimit):
	}
}
