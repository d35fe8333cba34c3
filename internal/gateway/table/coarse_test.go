package table_test

import (
	"bytes"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// sentInBackground runs a second of rounds, and returns the bytes that the background's lane had for an entity.
func (f *fixture) sentInBackground(e *table.Entry) []byte {
	var frame wire.Writer
	var selection table.Selection
	for range f.world.TickRate {
		f.round()
		selection.Reset(f.Table, background)
		selection.Add(e.Slot/table.PageSlots, f.Updated(background, e.Slot/table.PageSlots)&table.Bit(e.Slot))
		selection.CopyTo(&frame)
	}
	return frame.AppendTo(nil)
}

func TestACoarseLaneDoesNotTellWhenAnEntityMovedWhileHidden(t *testing.T) {
	afterReveal := func(movesLast bool) []byte {
		f := newFixture()
		f.coast.Rules.Levels[schema.Background].Precision = 1
		e := f.addSailor(1, mirror.Header{Hidden: true})
		for _, moves := range []bool{!movesLast, false, movesLast} {
			f.sentInBackground(e)
			if moves {
				e.At[0]++
				f.Moved(e.Entity)
			}
		}
		e.Hidden = false
		f.VisibilityChanged(e.Entity, true)
		f.ChangeSlot(e)
		f.round()
		e.Subscribe(background)
		f.write(e, e.Type.Channels[schema.Background][0].Name)
		return f.sentInBackground(e)
	}
	if early, late := afterReveal(false), afterReveal(true); !bytes.Equal(early, late) {
		t.Errorf("the lane has %x after an early move, and %x after a late one", early, late)
	}
}
