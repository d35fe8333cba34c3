package awkward

import (
	"os"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestAnOptionalFieldIsSetAndCleared(t *testing.T) {
	rules := &game.Logic{}
	HandleFuncSelect2(rules, func(_ game.Context, e Func, _ game.Call) error {
		if e.HasSide() {
			e.ClearSide()
		} else {
			e.SetSide(0)
		}
		return nil
	})
	w := must(ambittest.New(ambittest.Config{World: os.DirFS("."), Logic: rules}))
	server := must(w.Connect("server", client.Server, ambittest.Link{}))
	id := must(w.Do(server, client.Spawn{Type: TypeFunc, Map: MapX9lives})).ID
	must(w.Do(server, client.View{Map: MapX9lives}))
	for _, want := range []bool{true, false, true} {
		must(w.Do(server, CallFuncSelect2(id)))
		w.Run(time.Second)
		e, _ := server.Entity(id)
		same(t, "whether the client has a side", FuncView2{e}.HasSide(), want)
	}
}
