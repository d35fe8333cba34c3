package awkward

import (
	"os"
	"testing"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestAContinuationHasTheTypesOfItsEntityItsDataAndItsReply(t *testing.T) {
	rules := &game.Logic{}
	grafted, planted := ContinueFuncSelect[Tree]("grafted"), ContinueFuncSelect2[client.ID]("planted")
	HandleFuncSelect(rules, func(c game.Context, e Func, _ game.Call, tree Tree) (Tree, error) {
		return Tree{}, c.Await(client.Get{ID: e.ID()}, grafted.On(e, tree))
	})
	grafted.Declare(rules, func(_ game.Context, e Func, tree Tree, outcome game.Outcome) (Tree, error) {
		e.SetSecret("grafted")
		return tree, outcome.Err
	})
	HandleFuncSelect2(rules, func(c game.Context, e Func, _ game.Call) error {
		return c.Await(CallFuncSelect(e.ID(), oak), planted.On(e, e.ID()))
	})
	planted.Declare(rules, func(_ game.Context, e Func, id client.ID, outcome game.Outcome) (game.NoResult, error) {
		same(t, "the data", id, e.ID())
		same(t, "a call's result", must(ResultOfFuncSelect(outcome.Reply, outcome.Err)), oak)
		e.SetSecret(e.Secret() + " and planted")
		return nil, nil
	})
	w := must(ambittest.New(ambittest.Config{World: os.DirFS("."), Logic: rules}))
	server := must(w.Connect("server", client.Server, ambittest.Link{}))
	id := must(w.Do(server, client.Spawn{Type: TypeFunc, Map: MapX9lives})).ID
	must(w.Do(server, CallFuncSelect2(id)))
	same(t, "the secret", must(w.Do(server, client.Get{ID: id})).Entities[0].Field(FieldFuncSecret).String(), "grafted and planted")
}
