package client

import "github.com/ambit-net/ambit/internal/proto/clientpb"

// Input sends one tick of input, as JSON, to the model that keeps its state in a field of an owned
// entity. Games leave this to package predict. Like [Client.Move] it asks for no reply.
func (c *Client) Input(id ID, field string, number uint64, json []byte) error {
	input := &clientpb.Input{Field: field, Number: number, Json: string(json)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	return errorOf(c.submit(&clientpb.Command{Id: uint64(id), Quiet: true, Op: &clientpb.Command_Input{Input: input}}, nil))
}

// ClientMoves reports whether the entity's position is its owner's to write, and not the server's.
func (e Entity) ClientMoves() bool {
	defer e.lock().Unlock()
	return e.e.Type.ClientMoves
}
