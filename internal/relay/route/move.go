package route

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// MoveSink hears what became of a move: by Moved if that went as usual, and otherwise by Done.
type MoveSink interface {
	Sink
	Moved(id, number uint64)
}

type packedMove struct {
	data   []byte
	number uint64
}

// SendMove is Send for a command whose body is a move, and of which only the sender is set besides.
// It keeps nothing of the command, and allocates nothing for it.
func (r *Router) SendMove(now time.Time, move *nodepb.Command, sendBy time.Time, sink MoveSink) {
	c := r.enqueue(now, r.lineTo(move.GetBody().GetId()), nil, sendBy, sink)
	c.move = packedMove{nodepb.EncodeMove(c.move.data, move), move.GetBody().GetNumber()}
}

// unpack makes an ordinary command of a move.
func (c *command) unpack() *nodepb.Command {
	if c.body == nil {
		c.body = new(nodepb.Command)
		_ = c.body.UnmarshalVT(c.move.data) // SendMove has encoded it.
	}
	return c.body
}

// moveBuffers is the memory of earlier batches' moves.
type moveBuffers [][]byte

func (b *moveBuffers) take() (buffer []byte) {
	if n := len(*b); n > 0 {
		buffer, *b = (*b)[n-1], (*b)[:n-1]
	}
	return buffer
}

func (b *moveBuffers) keep(batches map[string]*nodepb.Commands) {
	for _, batch := range batches {
		if cap(batch.Moves) > 0 {
			*b = append(*b, batch.Moves[:0])
		}
	}
}
