package table_test

import (
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/space"
)

func TestOnlyNearViewersReviewAHandOverOnAMapThatIsAllInSight(t *testing.T) {
	for name, also := range map[string]func(*fixture, *table.Entry){
		"nothing else": nil,
		"a header":     func(f *fixture, e *table.Entry) { f.VisibilityChanged(e.Entity, true) },
		"a team":       func(_ *fixture, e *table.Entry) { e.Teams = "party/a" },
		"a removal":    func(_ *fixture, e *table.Entry) { e.Removed = true },
	} {
		f := newFixture()
		f.coast.Rules.WholeBackground = true
		e := f.addSailor(1, mirror.Header{})
		reviews := func(x int32) (found bool) {
			var index table.Index
			var items table.IntSet
			index.AddReview(0, e)
			index.FindInBox(f.coast, space.Cell{x}.Around(1), &items)
			items.Drain(func(uint32) { found = true })
			return found
		}
		f.VisibilityChanged(e.Entity, false)
		if !reviews(9) {
			t.Error("a far viewer does not review a new entity")
		}
		f.round()

		e.Home = f.home(1)
		f.VisibilityChanged(e.Entity, false)
		if also != nil {
			also(f, e)
		}
		if left, entered, far := reviews(-1), reviews(2), reviews(9); !left || !entered || far != (also != nil) {
			t.Errorf("with %s, a hand-over is reviewed where it left: %v, where it entered: %v, far away: %v", name, left, entered, far)
		}
	}
}
