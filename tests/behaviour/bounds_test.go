package behaviour_test

import (
	"slices"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

func TestASetWithAnAddOutOfBoundsChangesNothing(t *testing.T) {
	play(t, func(s *scene) {
		id := s.spawn("Sailor", here, fields{"kit.coins": 10})
		buy := client.Set{ID: id, Edits: []client.Edit{{Field: "kit.rations", Entry: "lime", Add: 1}, {Field: "kit.coins", Add: -6, Min: 0}}}
		s.server.do(buy)
		s.server.refused(buy, client.ErrConflict, "kit.coins would be below the min, 0")
		s.server.refused(client.Set{ID: id, Edits: []client.Edit{{Field: "kit.tools", Append: []string{"oar"}, Max: 1}}}, client.ErrInvalid, "beside add")
		s.equal("the coins", s.get(id).Field("kit.coins").Int(), int64(4))
		s.equal("the rations", s.get(id).Field("kit.rations").String(), `{"lime":1}`)
	})
}

func TestAnOwnerIsShownItsBoundedAddAtOnceOnlyIfItFits(t *testing.T) {
	s := timed(t)
	ann := s.sailor("ann", s.coast, here)
	raise := client.Set{ID: ann.id, Edits: []client.Edit{{Field: "signal", Add: 2, Max: 3}}}
	ann.post(raise)
	s.equal("after the first add", ann.entity(ann.id).Field("signal").Int(), int64(2))
	ann.Send(raise, nil)
	s.equal("after the second add", ann.entity(ann.id).Field("signal").Int(), int64(2))
	ann.refused(raise, client.ErrConflict, "above the max")
	ann.awaitExact(ann.id)
}

func TestARulesBoundedAddIsRefusedLikeAnyOther(t *testing.T) {
	rules := &game.Logic{}
	rules.Handle("Barrel", "Tap", func(c game.Context, e game.Entity, _ game.Call) (any, error) {
		take := client.Set{ID: e.ID(), Edits: []client.Edit{{Field: "stock", Add: -1, Min: 0}}}
		return nil, c.Promise(take, client.Set{ID: e.ID(), Fields: fields{"mark": "sold out"}})
	})
	s := timed(t, func(w *world.World) { must(0, w.SetLogic((*logic.Declarations)(rules))) })
	id := s.spawn("Barrel", here, fields{"stock": 2})
	s.server.post(slices.Repeat([]client.Command{client.Call{ID: id, Method: "Tap"}}, 3)...)
	s.until("the third was refused", func() bool { return s.get(id).Field("mark").String() == "sold out" })
	s.equal("the stock", s.get(id).Field("stock").Int(), int64(0))
}
