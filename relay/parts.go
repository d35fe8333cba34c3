package relay

import (
	"bytes"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// assemblyBytes and assemblies bound the packets of which only some parts have come.
	assemblyBytes = 512 << 20
	assemblies    = 256
	// partTimeout is how long the next part may take.
	partTimeout = 5 * time.Second
)

var errMissingPart = errors.New("a part of a packet is missing, or there is no room for it")

// split yields the messages that carry a packet in parts. Each is valid until the next is yielded.
func split(node string, id uint64, packet []byte, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		part := &nodepb.Part{PacketId: id, Count: uint32((len(packet) + size - 1) / size)}
		wrapper := &nodepb.Packet{Node: node, Part: part}
		var message []byte
		for part.Data = range slices.Chunk(packet, size) {
			message = appendPacket(message[:0], wrapper, wrapper.SizeVT())
			if !yield(message) {
				return
			}
			part.Index++
		}
	}
}

// assembler decodes messages into packets. A node sends the parts of a packet in order with nothing
// between them, so one unfinished packet for each node is enough.
type assembler struct {
	unfinished map[string]*assembly
	bytes      int
}

type assembly struct {
	packetID   uint64
	parts      [][]byte
	bytes      int
	lastPartAt time.Time
}

// decode returns the packet that a message is or completes, or nil if more must come.
func (a *assembler) decode(message []byte) (*nodepb.Packet, error) {
	for node, partial := range a.unfinished {
		if time.Since(partial.lastPartAt) > partTimeout {
			a.forget(node)
		}
	}
	packet := &nodepb.Packet{}
	if err := packet.UnmarshalVT(message); err != nil {
		return nil, err
	}
	node, part := packet.Node, packet.Part
	if part == nil {
		return packet, nil
	}
	if part.Index == 0 {
		a.forget(node)
		if a.unfinished == nil {
			a.unfinished = map[string]*assembly{}
		}
		a.unfinished[node] = &assembly{packetID: part.PacketId}
	}
	partial := a.unfinished[node]
	cost := len(part.Data) + partOverhead
	if partial == nil || partial.packetID != part.PacketId || len(partial.parts) != int(part.Index) ||
		a.bytes+cost > assemblyBytes || len(a.unfinished) > assemblies {
		a.forget(node)
		return nil, errMissingPart
	}
	partial.parts, partial.lastPartAt = append(partial.parts, part.Data), time.Now()
	partial.bytes += cost
	a.bytes += cost
	if len(partial.parts) < int(part.Count) {
		return nil, nil
	}
	a.forget(node)
	packet = &nodepb.Packet{}
	if err := packet.UnmarshalVT(bytes.Join(partial.parts, nil)); err != nil {
		return nil, err
	}
	return packet, nil
}

func (a *assembler) forget(node string) {
	if partial := a.unfinished[node]; partial != nil {
		a.bytes -= partial.bytes
		delete(a.unfinished, node)
	}
}

// decode is assembler.decode that counts its failures.
func (c *Conn) decode(a *assembler, message []byte) *nodepb.Packet {
	packet, err := a.decode(message)
	if err != nil {
		c.drop("broken")
	}
	return packet
}
