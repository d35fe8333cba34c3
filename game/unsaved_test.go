package game_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

func TestAHandlersWriteOutlastsACrashThoughASystemHadJustMadeTheSame(t *testing.T) {
	writes := map[string]func(game.Context, game.Entity){
		"a field":      func(_ game.Context, e game.Entity) { e.SetInt(wool, 5) },
		"the position": func(_ game.Context, e game.Entity) { e.MoveTo(along(7)) },
		"the owner":    func(c game.Context, e game.Entity) { _ = c.Send(client.Own{ID: e.ID(), Owner: "ann"}) },
	}
	for name, write := range writes {
		rules, due := &game.Logic{}, false
		rules.System(game.System{Name: "once", Types: sheep, Run: func(c game.Context, e game.Entity) {
			if due {
				write(c, e)
			}
			due = false
		}})
		onWork(rules, "Sheep", func(c game.Context, e game.Entity, _ task) error {
			write(c, e)
			return nil
		})
		f := newFarmWith(t, ambittest.Config{Logic: rules, Shards: 1})
		id := f.spawn("Sheep", "wilds", 5)
		f.Run(3 * time.Second)
		due = true
		f.Run(2 * tick)
		f.do(work(id, task{}))
		f.CrashShard(0)
		f.Run(5 * time.Second)
		if got := f.get(id); got.Field("wool").Int() != 5 && got.At() != along(7) && got.Owner() != "ann" {
			t.Errorf("the write to %s was acknowledged, and is lost", name)
		}
	}
}
