package client

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Sighting says where this client drew an entity. Package predict supplies them.
type Sighting struct {
	ID ID
	At Point
}

// Sightings is up to eight, of the caller's own entity and of what it aims at.
type Sightings []Sighting

func (s *Sightings) encode() (encoded []*clientpb.Sighting) {
	if s == nil {
		return nil
	}
	for _, sighting := range *s {
		encoded = append(encoded, &clientpb.Sighting{Id: uint64(sighting.ID), At: clientpb.PointAt(sighting.At)})
	}
	return encoded
}

// Input is one tick of input to the model of an owned entity. Games leave it to package predict.
type Input struct {
	ID ID
	// Field holds the model's state.
	Field  string
	Number uint64
	// Data is the protobuf encoding of the message that the field's input option names.
	Data []byte
	// SeenAt and Sightings are as in a [Call].
	SeenAt    time.Time
	Sightings *Sightings
	// Prediction is as the number of [WithPrediction], for what the input's hooks spawn.
	Prediction uint64
}

// Input sends an input. Like [Client.Move] it asks for no reply.
func (c *Client) Input(input Input) error {
	encoded := &clientpb.Input{
		Field: input.Field, Number: input.Number, Data: input.Data,
		Sightings: input.Sightings.encode(), Prediction: input.Prediction,
	}
	if !input.SeenAt.IsZero() {
		encoded.SeenAt = input.SeenAt.UnixMicro()
	}
	return c.sendQuiet(&clientpb.Command{Id: uint64(input.ID), Quiet: true, Op: &clientpb.Command_Input{Input: encoded}})
}

// WrapValue is for package game, which shows a model's step the fields of an entity as a client has them.
func WrapValue(field *schema.Field, value schema.Value) Value { return Value{field, value} }

// UnwrapValue is for package predict, which reads a model's field in its binary form.
func UnwrapValue(v Value) (*schema.Field, schema.Value) { return v.field, v.value }
