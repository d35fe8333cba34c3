package datagram

import (
	"encoding/binary"
	"slices"
	"time"
)

// segmentWindow is how far a sender may be ahead of the last ack. It bounds what a receiver holds.
const segmentWindow = 256

// incoming puts the other end's segments in order, and cuts their stream into messages.
type incoming struct {
	// next is the number of the first segment that has not joined the stream. held[i] is for segment next+i.
	next uint64
	held []heldSegment
	// stream is unread from read on.
	stream []byte
	read   int
	// socketEnd is one more than the highest segment that came by the socket, and socketAck the last ack sent there.
	socketEnd, socketAck uint64
	socketAckBy          deadline
}

type heldSegment struct {
	present bool
	data    []byte
}

func (in *incoming) hold(s segment) {
	if s.number < in.next {
		return
	}
	i := int(s.number - in.next)
	if i >= len(in.held) {
		// The places beyond the length keep their buffers, and are not present.
		in.held = slices.Grow(in.held, i+1-len(in.held))[:i+1]
	}
	if place := &in.held[i]; !place.present {
		place.present, place.data = true, append(place.data[:0], s.data...)
	}
}

// hasGap reports whether a segment waits for an earlier one.
func (in *incoming) hasGap() bool {
	return slices.ContainsFunc(in.held, func(s heldSegment) bool { return !s.present })
}

func (in *incoming) take(maxMessage int) (message []byte, ok bool, err error) {
	for {
		unread := in.stream[in.read:]
		size, head := binary.Uvarint(unread[:min(len(unread), maxVarintBytes)])
		switch {
		case head == 0 && len(unread) >= maxVarintBytes:
			return nil, false, ErrMalformed
		case size > uint64(maxMessage):
			return nil, false, ErrTooLarge
		case head > 0 && int(size) <= len(unread)-head:
			in.read += head + int(size)
			return unread[head : head+int(size)], true, nil
		case len(in.held) == 0 || !in.held[0].present:
			return nil, false, nil
		}
		in.joinSegments()
	}
}

// joinSegments moves the first held segments to the stream, half a datagram's worth or more. Freeing their places moves all the
// others, so doing that for each of many tiny segments would be a cheap way for a client to keep a gateway busy.
func (in *incoming) joinSegments() {
	if in.read > 0 {
		in.stream, in.read = append(in.stream[:0], in.stream[in.read:]...), 0
	}
	count, enough := 0, len(in.stream)+MaxBytes/2
	for ; count < len(in.held) && in.held[count].present && len(in.stream) < enough; count++ {
		in.stream = append(in.stream, in.held[count].data...)
		in.held[count].present = false
	}
	// The freed places go to the end, where their buffers are used again.
	slices.Reverse(in.held[count:])
	slices.Reverse(in.held)
	in.held = in.held[:len(in.held)-count]
	in.next += uint64(count)
}

// shrink gives back the memory of a burst.
func (in *incoming) shrink() {
	if len(in.held) == 0 && cap(in.held) > keptRecords/2 {
		in.held = nil
	}
	if in.read == len(in.stream) && cap(in.stream) > keptBytes {
		in.stream, in.read = nil, 0
	}
}

// arrivals records which datagrams have come. It is both the replay window and the source of reports.
type arrivals struct {
	newest, missing uint32
	newestAt        time.Duration
	// unreported counts the datagrams since the last report.
	unreported int
	reportBy   deadline
}

// has reports whether a datagram has come before, or is too old to tell.
func (a *arrivals) has(number uint32) bool {
	return number <= a.newest && !report{newest: a.newest, missing: a.missing}.lacks(number)
}

func (a *arrivals) add(at time.Duration, number uint32) {
	a.unreported++
	if number < a.newest {
		a.missing &^= 1 << (a.newest - 1 - number)
		return
	}
	ahead := number - a.newest
	a.missing = a.missing<<ahead | (1<<(ahead-1) - 1)
	a.newest, a.newestAt = number, at
}

// report returns a report, and counts it as sent.
func (a *arrivals) report(at time.Duration) report {
	a.unreported, a.reportBy = 0, deadline{}
	return report{newest: a.newest, missing: a.missing, delay: at - a.newestAt}
}

// deadline is the time by which something must be done. The zero deadline is none.
type deadline struct {
	set bool
	at  time.Duration
}

// advance sets the deadline, unless it is sooner already.
func (d *deadline) advance(at time.Duration) {
	if !d.set || at < d.at {
		*d = deadline{true, at}
	}
}

func (d *deadline) due(at time.Duration) bool { return d.set && d.at <= at }

func (d *deadline) include(other deadline) {
	if other.set {
		d.advance(other.at)
	}
}
