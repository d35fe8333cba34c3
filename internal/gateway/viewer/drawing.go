package viewer

import (
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// A client draws what it steers ahead of the authority. This file tells it two things that it needs for that, and
// that only it may be told. Each goes in the frame that has the entity, and only if the client gets the entity anyway.

// tellOrigin is for an entity of which the client is about to learn. It says so if the client has predicted the spawn.
func (v *Viewer) tellOrigin(e *table.Entry) {
	if origin := e.Origin; origin != nil && origin.GetUser() == v.id.User {
		predicted := &clientpb.Predicted{Id: e.ID, Prediction: origin.GetPrediction(), Index: origin.GetIndex()}
		v.events = AppendEvent(v.events, &clientpb.Event{Kind: &clientpb.Event_Predicted{Predicted: predicted}})
	}
}

// attachment is how the client was last told that an entity stands on its parent.
type attachment struct {
	parent uint64
	offset [3]float64
}

// tellOffsets says how all that hangs from one of the client's own entities stands on its parent. The client cannot
// work that out: it has its own entity where it has just put it, and the rest where they were a round trip ago.
func (v *Viewer) tellOffsets(parent uint64, depth int) {
	for _, child := range v.shared.up.Mirror.Children(parent) {
		if !v.Sees(child.Slot) || v.pending.of(child.Slot) != nil || depth >= v.shared.world.Limits.AttachDepth {
			continue
		}
		if now := (attachment{parent, child.Offset}); v.offsets[child.ID] != now {
			if v.offsets == nil {
				v.offsets = map[uint64]attachment{}
			}
			v.offsets[child.ID] = now
			carried := &clientpb.Carried{Id: child.ID, Parent: parent, Offset: clientpb.PointAt(child.Offset)}
			v.events = AppendEvent(v.events, &clientpb.Event{Kind: &clientpb.Event_Carried{Carried: carried}})
		}
		if v.owned.find(child.ID) == nil {
			v.tellOffsets(child.ID, depth+1)
		}
	}
}
