package datagram

import (
	"encoding/binary"
	"math"
	"time"
)

// A packet's first byte is its kind.
const (
	kindData      byte = iota
	kindUrgent         // data by datagram, which asks for a report at once
	kindChallenge      // by datagram, from a gateway
	kindResponse       // by datagram, from a client
	kindFellBack       // data on the socket, from an end whose datagrams have just gone unanswered
	kindOffer          // on the socket, from a gateway
)

const (
	// maxNumber keeps a segment's number exact in a double.
	maxNumber = 1<<53 - 1
	// maxReportDelay takes two bytes.
	maxReportDelay = 16383 * time.Millisecond
	// overhead is the most that a datagram with one segment holds besides the segment's data.
	overhead = 50
)

// token is what a challenge and its response hold.
type token [8]byte

// packet is the content of a datagram, or of a link's message on the socket.
type packet struct {
	kind  byte
	token token
	// ack is the number of the first segment that the sender has not taken.
	ack    uint64
	report report
	// segments is still encoded, and has been checked. segmentsEnd is one more than their highest number.
	segments    []byte
	segmentsEnd uint64
}

// report says which datagrams have arrived.
type report struct {
	newest uint32
	// Bit i of missing is set if datagram newest-1-i has not arrived.
	missing uint32
	// delay is how long ago the newest arrived.
	delay time.Duration
}

// reportSpan is how many datagrams before the newest a report covers.
const reportSpan = 32

func (r report) arrived(number uint32) bool {
	return number != 0 && (number == r.newest || r.covers(number) && !r.lacks(number))
}

func (r report) covers(number uint32) bool { return number < r.newest && r.newest-number <= reportSpan }

func (r report) lacks(number uint32) bool {
	return r.covers(number) && r.missing>>(r.newest-1-number)&1 == 1
}

// segment is a numbered part of the stream.
type segment struct {
	number uint64
	data   []byte
}

func parsePacket(data []byte) (p packet, ok bool) {
	if len(data) == 0 {
		return p, false
	}
	p.kind, data = data[0], data[1:]
	if p.kind == kindChallenge || p.kind == kindResponse {
		copy(p.token[:], data)
		return p, len(data) == len(p.token)
	}
	r := varints{rest: data}
	p.ack = r.next(maxNumber)
	p.report.newest = uint32(r.next(math.MaxUint32))
	p.report.missing = uint32(r.next(math.MaxUint32))
	p.report.delay = time.Duration(r.next(uint64(maxReportDelay.Milliseconds()))) * time.Millisecond
	p.segments, ok = r.rest, !r.failed
	for rest := p.segments; ok && len(rest) > 0; {
		var s segment
		s, rest, ok = parseSegment(rest)
		p.segmentsEnd = max(p.segmentsEnd, s.number+1)
	}
	return p, ok
}

func parseSegment(data []byte) (s segment, rest []byte, ok bool) {
	r := varints{rest: data}
	s.number = r.next(maxNumber)
	size := int(r.next(MaxBytes))
	if r.failed || size > len(r.rest) {
		return s, nil, false
	}
	s.data = r.rest[:size]
	return s, r.rest[size:], true
}

// maxVarintBytes holds maxNumber.
const maxVarintBytes = 8

// varints reads numbers, and remembers whether any was cut short or too large.
type varints struct {
	rest   []byte
	failed bool
}

func (r *varints) next(limit uint64) uint64 {
	value, size := binary.Uvarint(r.rest)
	if size <= 0 || size > maxVarintBytes || value > limit {
		r.failed = true
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

func appendHeader(to []byte, ack uint64, r report) []byte {
	to = binary.AppendUvarint(append(to, kindData), ack)
	to = binary.AppendUvarint(to, uint64(r.newest))
	to = binary.AppendUvarint(to, uint64(r.missing))
	return binary.AppendUvarint(to, uint64(min(max(r.delay, 0), maxReportDelay).Milliseconds()))
}

// maxSegmentHeader is a number and a length.
const maxSegmentHeader = maxVarintBytes + 2

func appendSegment(to []byte, s segment) []byte {
	to = binary.AppendUvarint(to, s.number)
	return append(binary.AppendUvarint(to, uint64(len(s.data))), s.data...)
}
