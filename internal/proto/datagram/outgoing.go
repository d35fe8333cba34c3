package datagram

import (
	"encoding/binary"
	"slices"
	"time"
)

const (
	// A link may keep a buffer of keptBytes, and room for keptRecords in a list, without using them.
	keptBytes, keptRecords = 8 << 10, 8
	// usualBytes is room for a few small frames.
	usualBytes = 1 << 10
)

// outgoing holds this end's stream until the other end acknowledges it, whichever carrier took it. A socket may be dead
// without saying so, as after a change of address, so what went there may have to go by datagram after all.
type outgoing struct {
	// started means that messages go in segments. Until then they go plain on the socket.
	started bool
	// stream[acked:cut] is in segments, and the rest waits. dropped counts the bytes that were before stream[0].
	stream     []byte
	acked, cut int
	dropped    int64
	// segments[i] has the number first+i.
	first    uint64
	segments []sentSegment
}

type sentSegment struct {
	// offset counts from the start of the whole stream.
	offset int64
	size   int
	// due means that the segment must be sent, and wantsCopy that it should be sent once more in case it is lost.
	due, wantsCopy bool
	// arrived means that a report has shown one of its datagrams, although no ack covers the segment yet.
	arrived bool
	// datagram is the last that held the segment, and earlier is the one before. Zero is none.
	datagram, earlier uint32
	sentAt            time.Duration
	losses            int
}

// start makes segment 0, which is empty and goes by the socket alone. The other end so takes no segment until every
// plain message has arrived.
func (o *outgoing) start() {
	o.started = true
	o.cutSegment(0)
}

func (o *outgoing) add(message []byte) {
	o.stream = append(binary.AppendUvarint(o.stream, uint64(len(message))), message...)
}

func (o *outgoing) queued() int { return len(o.stream) - o.acked }

func (o *outgoing) uncut() int { return len(o.stream) - o.cut }

// end returns the number of the next segment to be cut.
func (o *outgoing) end() uint64 { return o.first + uint64(len(o.segments)) }

func (o *outgoing) cutSegment(maxSize int) {
	size := min(o.uncut(), maxSize)
	o.segments = append(o.segments, sentSegment{offset: o.dropped + int64(o.cut), size: size, due: true})
	o.cut += size
}

func (o *outgoing) segment(i int) segment {
	start := int(o.segments[i].offset - o.dropped)
	return segment{o.first + uint64(i), o.stream[start : start+o.segments[i].size]}
}

func (o *outgoing) acknowledge(ack uint64) {
	if ack <= o.first {
		return
	}
	count := int(ack - o.first)
	for i := range count {
		o.acked += o.segments[i].size
	}
	o.first, o.segments = ack, slices.Delete(o.segments, 0, count)
	// Moving the rest only once it is the smaller part keeps a long backlog from being copied again and again.
	if o.acked >= o.queued() {
		room := o.stream[:0]
		if cap(room) > max(usualBytes, 4*len(o.stream)) {
			// Bursts come too often for shrink, as at each border that a player crosses.
			room = make([]byte, 0, len(o.stream))
		}
		o.stream = append(room, o.stream[o.acked:]...)
		o.dropped += int64(o.acked)
		o.acked, o.cut = 0, o.cut-o.acked
	}
}

// takeReport marks the segments that have arrived, and those whose last datagram has been passed over.
func (o *outgoing) takeReport(r report) {
	for i := range o.segments {
		switch s := &o.segments[i]; {
		case s.arrived:
		case r.arrived(s.datagram) || r.arrived(s.earlier):
			s.arrived, s.due, s.wantsCopy = true, false, false
		case !s.due && s.datagram < r.newest:
			s.due, s.wantsCopy = true, false
			s.losses++
		}
	}
}

// stuck reports whether the first segment is lost each time, although other datagrams get through.
func (o *outgoing) stuck() bool { return len(o.segments) > 0 && o.segments[0].losses >= maxLosses }

// rewind has every segment sent again, on a new carrier.
func (o *outgoing) rewind() {
	for i, s := range o.segments {
		o.segments[i] = sentSegment{offset: s.offset, size: s.size, due: true}
	}
}

// shrink gives back the memory of a burst.
func (o *outgoing) shrink() {
	if cap(o.stream) > max(keptBytes, 8*len(o.stream)) {
		o.stream = slices.Concat(o.stream)
	}
	o.segments = shrunk(o.segments)
}

// shrunk returns a list of records without the room that a burst has left in it.
func shrunk[T any](records []T) []T {
	if cap(records) > max(keptRecords, 4*len(records)) {
		return slices.Concat(records)
	}
	return records
}
