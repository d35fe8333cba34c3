package rules

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/examples/shooter/world"
)

const frame = time.Second / 60

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// hunt is the forest on two shards and a manual clock. Its keeper is a server, which sets each test's scene.
type hunt struct {
	*ambittest.World
	t      *testing.T
	walls  Walls
	keeper *client.Client
}

// newHunt destroys the dens unless asked to keep them, so that a test has only the wolves that it spawns.
func newHunt(t *testing.T, keepDens bool) *hunt {
	var log strings.Builder
	h := &hunt{t: t, walls: must(ReadWalls(world.Files))}
	h.World = must(ambittest.New(ambittest.Config{
		World: world.Files, Logic: New(h.walls), Shards: 2,
		Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError})),
	}))
	t.Cleanup(func() {
		if log.Len() > 0 {
			t.Errorf("the shards logged:\n%s", &log)
		}
	})
	h.keeper = must(h.Connect("keeper", client.Server, ambittest.Link{}))
	h.Run(time.Second)
	if !keepDens {
		for _, den := range h.all(world.TypeDen) {
			h.do(client.Destroy{ID: den.ID()})
		}
	}
	return h
}

func (h *hunt) do(command client.Command) client.Reply { return must(h.Do(h.keeper, command)) }

func (h *hunt) all(typeName string) []client.Record {
	return h.do(client.List{Map: world.MapForest, Type: typeName}).Entities
}

func (h *hunt) get(id client.ID) client.Record { return h.do(client.Get{ID: id}).Entities[0] }

func (h *hunt) await(what string, done func() bool) {
	h.t.Helper()
	if !h.Until(done) {
		h.t.Fatalf("waited in vain until %s", what)
	}
}

func (h *hunt) wolf(x, y float64) client.ID {
	return h.do(client.Spawn{Type: world.TypeWolf, Map: world.MapForest, At: client.Point{x, y, 0}}).ID
}

// sleepingWolf stays where it is put.
func (h *hunt) sleepingWolf(x, y float64) client.ID {
	id := h.wolf(x, y)
	h.do(client.Sleep{ID: id})
	h.do(client.Teleport{ID: id, At: client.Point{x, y, 0}})
	h.Run(time.Second)
	return id
}

// hunter does what the browser's client does, on a slow link.
type hunter struct {
	*client.Client
	hunt    *hunt
	me      world.PlayerView
	manager *predict.Manager
	players *predict.Instances[world.Stance]
	stick   world.Stick
}

func (h *hunt) join(user string, x, y float64) *hunter {
	link := ambittest.Link{RoundTrip: 150 * time.Millisecond, Jitter: 30 * time.Millisecond}
	p := &hunter{Client: must(h.Connect(user, client.Player, link)), hunt: h}
	p.manager = predict.NewManager(p.Client, predict.Options{})
	p.players = must(predict.Register(p.manager, Walking(h.walls), func(client.Entity) world.Stick { return p.stick }))
	must(0, p.manager.Interpolate(world.TypeWolf, world.TypeBolt))
	h.OnFrame(func(now time.Time) { must(0, p.manager.Frame(now)) })

	id := p.Session().OwnedByType[world.TypePlayer][0]
	h.do(client.Teleport{ID: id, At: client.Point{x, y, 0}})
	must(h.Do(p.Client, client.View{Follow: id}))
	p.me.Entity = p.sees(id)
	h.Run(2 * time.Second)
	return p
}

func (p *hunter) sees(id client.ID) (e client.Entity) {
	p.hunt.await("an entity is in view", func() (seen bool) { e, seen = p.Entity(id); return seen })
	return e
}

func (p *hunter) drawnAt() client.Point { return p.manager.At(p.me.Entity) }

// aim returns the call that fires a weapon at a point of this frame's picture.
func (p *hunter) aim(weapon func(client.ID, world.Aim) client.Call, at client.Point) client.Call {
	angle := bearing(p.drawnAt(), at)
	return p.manager.Aim(weapon(p.me.ID(), world.Aim{Angle: angle}), p.drawnAt(), ahead(client.Point{}, angle, 1))
}

// loose fires the crossbow, and returns the bolt that the hunter's own screen shows.
func (p *hunter) loose(at client.Point) *predict.Drawable {
	from := p.drawnAt()
	path := func(seconds float64) client.Point {
		end, _ := p.hunt.walls.Stop(from, bearing(from, at), boltSpeed*seconds)
		return end
	}
	return must(p.manager.Spawn(p.aim(world.CallPlayerFireCrossbow, at), nil, predict.Spawn{Type: world.TypeBolt, Path: path}))[0]
}

// landings collects where the hunter's screen shows bolts end.
func (p *hunter) landings() *[]client.Point {
	var places []client.Point
	p.manager.Listen(predict.Listener{Remove: func(f *predict.Drawable, ending predict.Ending) {
		if f.Type() == world.TypeBolt && ending == predict.Destroyed {
			places = append(places, f.At())
		}
	}})
	return &places
}
