// Package outline is the part of a world that its store keeps, so that the journals can be read
// without the world's files. It knows nothing of journals themselves.
package outline

import (
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Outline gives stored numbers their names and their size in metres.
type Outline struct {
	// Schema may lack what clients are not told.
	Schema *schema.Schema
	sides  map[string]float64
}

// Of returns a world's outline.
func Of(w *world.World) *Outline {
	o := &Outline{Schema: w.Schema, sides: map[string]float64{}}
	for _, m := range w.Maps {
		o.sides[m.Name] = m.Side(0)
	}
	return o
}

// Encode gives equal bytes for equal worlds.
func (o *Outline) Encode() []byte {
	// Marshalling cannot fail: the schema was compiled from valid text.
	stable := proto.MarshalOptions{Deterministic: true}
	types, _ := stable.Marshal(o.Schema.Proto())
	data, _ := stable.Marshal(&nodepb.Outline{Schema: types, Sides: o.sides})
	return data
}

// Decode is the inverse of Encode. No bytes are the outline of a world with nothing in it.
func Decode(data []byte) (*Outline, error) {
	if len(data) == 0 {
		return &Outline{Schema: schema.New(nil, nil, schema.MaxDepth)}, nil
	}
	stored, types := &nodepb.Outline{}, &clientpb.Schema{}
	err := stored.UnmarshalVT(data)
	if err == nil {
		err = types.UnmarshalVT(stored.GetSchema())
	}
	o := &Outline{sides: stored.GetSides()}
	if err == nil {
		o.Schema, err = schema.FromProto(types)
	}
	if err != nil {
		return nil, fmt.Errorf("the store's outline of its world is damaged (%w)", err)
	}
	return o, nil
}

// Side returns a cell's side in metres, or zero if its map is unknown.
func (o *Outline) Side(cell space.Key) float64 {
	name, _, _ := strings.Cut(cell.Map, "/")
	return math.Ldexp(o.sides[name], int(cell.Tier))
}
