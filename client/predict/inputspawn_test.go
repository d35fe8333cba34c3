package predict_test

import (
	"os"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
)

func TestWhatAnInputSpawnsIsShownAtOnceAndIsTakenOverOrWithdrawn(t *testing.T) {
	const tracerSpeed = 10
	rules, jammed := &game.Logic{}, false
	game.Predict(rules, soldier)
	game.OnInput(rules, soldier, func(c game.Context, e game.Entity, _ game.Call, in orders) {
		if in.Fire && !jammed {
			must(c.Spawn(client.Spawn{Type: "Tracer", At: e.At()}))
		}
	})
	rules.System(game.System{Name: "fly", Types: []string{"Tracer"}, Run: func(c game.Context, e game.Entity) {
		e.MoveTo(client.Point{e.At()[0] + tracerSpeed*c.Dt(), e.At()[1], 0})
	}})
	model, fires := soldier, false
	model.Spawns = func(s stance, in orders) []predict.Spawn {
		if !in.Fire {
			return nil
		}
		fires = false
		path := func(seconds float64) client.Point { return client.Point{s.At[0] + tracerSpeed*seconds, s.At[1], 0} }
		return []predict.Spawn{{Type: "Tracer", Path: path}}
	}

	s := &scene{t: t}
	s.World = must(ambittest.New(ambittest.Config{World: os.DirFS("testdata/range"), Logic: rules, Shards: 2}))
	ann := must(s.Connect("ann", client.Player, faraway))
	manager := s.loop(ann)
	must(predict.Register(manager, model, func(client.Entity) orders { return orders{Fire: fires} }))
	if err := manager.Interpolate("Tracer"); err != nil {
		t.Fatal(err)
	}
	id := must(s.Do(ann, client.Spawn{Type: "Soldier", Map: "yard", At: client.Point{1, 1, 0}})).ID
	must(s.Do(ann, client.View{Follow: id}))
	s.Run(3 * time.Second)
	var added []*predict.Drawable
	var endings []predict.Ending
	manager.Listen(predict.Listener{
		Add:    func(d *predict.Drawable) { added = append(added, d) },
		Remove: func(_ *predict.Drawable, ending predict.Ending) { endings = append(endings, ending) },
	})

	fires = true
	if s.Run(frame); len(added) != 1 || added[0].At() != (client.Point{1, 1, 0}) {
		t.Fatalf("the frame of the click shows %d tracers, or not at the muzzle", len(added))
	}
	var drawn []client.Point
	for range 60 {
		drawn = append(drawn, added[0].At())
		s.Run(frame)
	}
	wantSpeeds(t, drawn, tracerSpeed, 0.65, 1.1)
	s.Run(2 * time.Second)
	if _, taken := added[0].Entity(); !taken || len(added) != 1 || len(endings) != 1 || endings[0] != predict.Destroyed {
		t.Fatalf("%d tracers were shown, and ended as %v", len(added), endings)
	}

	fires, jammed = true, true
	if s.Run(time.Second); len(added) != 2 || len(endings) != 2 || endings[1] != predict.Withdrawn {
		t.Errorf("after a jam, %d tracers have been shown, and ended as %v", len(added), endings)
	}
}
