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

type shot struct {
	Speed  float64  `json:"speed"`
	End    float64  `json:"end"`
	Arrows []string `json:"arrows"`
}

var (
	bow                               = client.Point{1, 1, 1}
	arrowSpeed, arrowEnd, arrowSticks = game.NewField("speed"), game.NewField("end"), game.NewField("sticks")
	postHits                          = game.NewField("hits")
)

// fire makes the arrows of a shot. Each is named for what is special about it.
func fire(c game.Context, archer game.Entity, call game.Call) (any, error) {
	var s shot
	if err := call.Args(&s); err != nil {
		return nil, err
	}
	for i, kind := range s.Arrows {
		spawn := client.Spawn{
			Type: "Arrow", At: client.Point{bow[0], bow[1] + float64(i), bow[2]},
			Fields: client.Fields{"speed": s.Speed, "end": s.End, "sticks": kind == "sticky"},
		}
		if kind == "owned" {
			spawn.Owner = archer.Owner()
		}
		arrow := must(c.Spawn(spawn))
		var err error
		switch kind {
		case "refused":
			err = client.ErrConflict
		case "hidden":
			err = c.Send(client.Hide{ID: arrow.ID()})
		case "in a hidden quiver":
			quiver := must(c.Spawn(client.Spawn{Type: "Post", At: bow}))
			if err = c.Send(client.Hide{ID: quiver.ID()}); err == nil {
				err = c.Send(client.Attach{ID: arrow.ID(), Parent: quiver.ID()})
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return struct{}{}, nil
}

// archery is a world at 30 Hz in which ann shoots and bob looks on, both from far away.
type archery struct {
	*ambittest.World
	t        *testing.T
	onMap    string
	server   *client.Client
	ann, bob *player
	// post is hit by every arrow that ends, if it is set. It must stand in the group where they end.
	post client.ID
}

// player is a client with a game loop, and all that the loop has drawn of arrows.
type player struct {
	*client.Client
	manager *predict.Manager
	archer  client.Entity
	frames  int
	flights []*flight
}

type flight struct {
	*predict.Drawable
	// drawn has a position for each frame, and removedIn is the frame of the removal.
	drawn     []client.Point
	removedIn int
	ending    predict.Ending
}

func newArchery(t *testing.T, seed uint64, onMap string, link ambittest.Link) *archery {
	a, rules := &archery{t: t, onMap: onMap}, &game.Logic{}
	rules.Handle("Archer", "Fire", fire)
	rules.System(game.System{Name: "fly", Types: []string{"Arrow"}, Run: a.fly})
	a.World = must(ambittest.New(ambittest.Config{World: os.DirFS("testdata/archery"), Logic: rules, Shards: 2, Seed: seed}))
	a.server = must(a.Connect("server", client.Server, ambittest.Link{}))
	a.ann, a.bob = a.join("ann", bow, link), a.join("bob", client.Point{1, 8, 1}, link)
	a.Run(2 * time.Second)
	return a
}

func (a *archery) fly(c game.Context, e game.Entity) {
	at, end := e.At(), e.Float(arrowEnd)
	at[0] = min(end, at[0]+e.Float(arrowSpeed)*c.Dt())
	e.MoveTo(at)
	if at[0] < end || e.Bool(arrowSticks) {
		return
	}
	commands := []client.Command{client.Destroy{ID: e.ID()}}
	if a.post != 0 {
		post, _ := c.Find(a.post)
		post.SetInt(postHits, post.Int(postHits)+1)
		commands = append(commands, client.Call{ID: a.post, Method: "Thud"})
	}
	for _, command := range commands {
		if err := c.Send(command); err != nil {
			a.t.Error(err)
		}
	}
}

func (a *archery) join(user string, at client.Point, link ambittest.Link) *player {
	p := &player{Client: must(a.Connect(user, client.Player, link))}
	p.manager = predict.NewManager(p.Client, predict.Options{})
	if err := p.manager.Interpolate("Arrow", "Post"); err != nil {
		a.t.Fatal(err)
	}
	flights := map[*predict.Drawable]*flight{}
	p.manager.Listen(predict.Listener{
		Add: func(f *predict.Drawable) {
			flights[f] = &flight{Drawable: f}
			if f.Type() == "Arrow" {
				p.flights = append(p.flights, flights[f])
			}
		},
		Remove: func(f *predict.Drawable, ending predict.Ending) {
			flights[f].removedIn, flights[f].ending = p.frames, ending
		},
	})
	a.OnFrame(func(now time.Time) {
		p.frames++
		if err := p.manager.Frame(now); err != nil {
			a.t.Errorf("a frame failed: %v", err)
		}
		for f := range p.manager.Drawables() {
			flights[f].drawn = append(flights[f].drawn, f.At())
		}
	})
	id := must(a.Do(p.Client, client.Spawn{Type: "Archer", Map: a.onMap, At: at})).ID
	must(a.Do(p.Client, client.View{Follow: id}))
	p.archer = a.await(p, id)
	return p
}

func (a *archery) await(p *player, id client.ID) (e client.Entity) {
	a.t.Helper()
	if !a.Until(func() (ok bool) { e, ok = p.Entity(id); return ok }) {
		a.t.Fatalf("%s never came into view", id)
	}
	return e
}

func (a *archery) plant(at client.Point) client.ID {
	return must(a.Do(a.server, client.Spawn{Type: "Post", Map: a.onMap, At: at})).ID
}

// shoot has ann fire, and predict an arrow for each of some lanes, counted along y.
func (a *archery) shoot(s shot, lanes ...float64) []*predict.Drawable {
	var spawns []predict.Spawn
	for _, lane := range lanes {
		spawns = append(spawns, predict.Spawn{Type: "Arrow", Path: func(seconds float64) client.Point {
			return client.Point{bow[0] + s.Speed*seconds, bow[1] + lane, bow[2]}
		}})
	}
	return must(a.ann.manager.Spawn(client.Call{ID: a.ann.archer.ID(), Method: "Fire", Args: s}, nil, spawns...))
}

// only returns the one arrow that a player has been shown.
func (a *archery) only(p *player) *flight {
	a.t.Helper()
	if len(p.flights) != 1 {
		a.t.Fatalf("%s was shown %d arrows, want one", p.Session().User, len(p.flights))
	}
	return p.flights[0]
}

// wantSpeeds checks each frame's move along x, as a share of what a speed would give.
func wantSpeeds(t *testing.T, drawn []client.Point, speed, least, most float64) {
	t.Helper()
	for i := 1; i < len(drawn); i++ {
		if share := (drawn[i][0] - drawn[i-1][0]) / frame.Seconds() / speed; share < least-1e-9 || share > most {
			t.Fatalf("frame %d of %d shows %.2f m/s at x = %.2f, want %.2f to %.2f", i, len(drawn), share*speed, drawn[i][0], least*speed, most*speed)
		}
	}
}
