package client

import (
	"errors"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// This file has what package predict needs of a client, beyond the replica.

// WithPrediction marks a [Call] or a [Spawn] whose spawns the client shows before they exist. Each real entity then
// arrives with that number as its [Entity.Prediction]. Games leave this to package predict.
func WithPrediction(number uint64, command Command) Command { return predicted{number, command} }

type predicted struct {
	number uint64
	Command
}

func (p predicted) encode() (*clientpb.Command, error) {
	cmd, err := p.Command.encode()
	switch {
	case err != nil:
		return nil, err
	case cmd.GetCall() != nil:
		cmd.GetCall().Prediction = p.number
	case cmd.GetSpawn() != nil:
		cmd.GetSpawn().Prediction = p.number
	default:
		return nil, errors.New("only a call or a spawn can have predicted spawns")
	}
	return cmd, nil
}

// Prediction returns the number that [WithPrediction] gave the command of this user that spawned the entity, or zero.
// The index counts that command's earlier spawns of the same type.
func (e Entity) Prediction() (number uint64, index int) {
	defer e.lock().Unlock()
	return e.e.Predicted.GetPrediction(), int(e.e.Predicted.GetIndex())
}

// Offset returns where an entity stands on its parent, in the parent's own axes. It is known only of what is attached,
// at any depth, to an entity that this player owns.
func (e Entity) Offset() (offset Point, known bool) {
	defer e.lock().Unlock()
	told := e.c.core.Offset(e.e)
	return told.Metres(), told != nil
}

// AsOf returns the gateway's time at the tick of the newest frame. In a callback, that is when the news happened.
func (c *Client) AsOf() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.core.AsOf()
}
