package bots

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// MaxWanderers is low, since each wanderer holds a replica.
	MaxWanderers = 2000
	// walkingSpeed is in m/s.
	walkingSpeed = 3.0
)

// Plan says what wanderers spawn, and where. They are the bots of dev --bots, which walk about in any world.
type Plan struct {
	typ      *schema.Type
	mapName  string
	geometry schema.Geometry
	// radius is that of the disc about the origin in which they stay.
	radius, speed float64
	tick          time.Duration
}

// PlanFor picks the first type that players may spawn and move, and the first map, or says why bots cannot walk.
func PlanFor(w *world.World) (Plan, error) {
	i := slices.IndexFunc(w.Schema.Types, func(t *schema.Type) bool { return t.PlayerSpawns > 0 && t.ClientMoves })
	if i < 0 {
		return Plan{}, errors.New("bots need a type that players may spawn and move, and this world has none; " +
			"give one position_authority: AUTHORITY_CLIENT and player_spawns: 1, or leave out --bots")
	}
	m := w.Maps[max(0, slices.IndexFunc(w.Maps, func(m *world.Map) bool { return !m.Instanced }))]
	plan := Plan{typ: w.Schema.Types[i], mapName: m.Name, geometry: m.Geometry, radius: 1.5 * m.Side(0), speed: walkingSpeed, tick: time.Second / time.Duration(w.TickRate)}
	if m.Instanced {
		plan.mapName += "/bots"
	}
	if plan.typ.MaxSpeed > 0 {
		plan.speed = min(plan.speed, plan.typ.MaxSpeed/2)
	}
	return plan, nil
}

// Wanderers is the bots that have joined.
type Wanderers struct {
	plan Plan
	bots []*wanderer
}

type wanderer struct {
	client  *client.Client
	id      client.ID
	at      client.Point
	heading float64
}

// Join logs in at a development gateway as bot-1, bot-2 and so on, and returns when each has its entity.
func (p Plan) Join(ctx context.Context, url string, via *http.Client, count int) (*Wanderers, error) {
	all := &Wanderers{plan: p, bots: make([]*wanderer, count)}
	err := ForEach(ctx, count, JoinsAtOnce, func(ctx context.Context, i int) error {
		user := fmt.Sprintf("bot-%d", i+1)
		c, err := Target{URL: url, Via: via}.Dial(ctx, user, client.Player, nil)
		if err == nil {
			all.bots[i] = &wanderer{client: c, heading: 2 * math.Pi * rand.Float64()}
			err = all.bots[i].enter(ctx, p)
		}
		if err != nil {
			return fmt.Errorf("%s cannot join as a %s on %s: %w", user, p.typ.Name, p.mapName, err)
		}
		return nil
	})
	if err != nil {
		all.close()
		return nil, err
	}
	return all, nil
}

// enter takes up the entity that an earlier run has left in the store, or spawns one.
func (b *wanderer) enter(ctx context.Context, p Plan) error {
	for _, id := range b.client.Session().Owned {
		if _, err := b.client.Do(ctx, client.View{Follow: id}); err == nil && b.client.WaitSynced(ctx) == nil {
			if e, held := b.client.Entity(id); held && e.Type() == p.typ.Name {
				b.id, b.at = id, p.geometry.Nearest(e.MapAt(), client.Point{})
				return nil
			}
		}
	}
	sin, cos := math.Sincos(2 * math.Pi * rand.Float64())
	distance := p.radius * math.Sqrt(rand.Float64())
	b.at = client.Point{distance * cos, distance * sin, 0}
	reply, err := b.client.Do(ctx, client.Spawn{Type: p.typ.Name, Map: p.mapName, At: b.at})
	if err != nil {
		return err
	}
	b.id = reply.ID
	_, err = b.client.Do(ctx, client.View{Follow: b.id})
	return err
}

// Walk moves the bots until ctx ends, and then disconnects them.
func (w *Wanderers) Walk(ctx context.Context) {
	defer w.close()
	for range wait.Every(ctx, w.plan.tick) {
		for _, b := range w.bots {
			b.step(w.plan)
		}
	}
}

func (b *wanderer) step(p Plan) {
	e, held := b.client.Entity(b.id)
	if !held {
		return
	}
	// The replica rounds positions, so it is believed only when the server has put the entity elsewhere.
	if at := p.geometry.Nearest(e.MapAt(), b.at); math.Hypot(at[0]-b.at[0], at[1]-b.at[1]) > 1+p.typ.Precision {
		b.at = at
	}
	dt := p.tick.Seconds()
	b.heading += rand.NormFloat64() * math.Sqrt(dt) / 2
	if math.Hypot(b.at[0], b.at[1]) > p.radius {
		b.heading = math.Atan2(-b.at[1], -b.at[0])
	}
	sin, cos := math.Sincos(b.heading)
	b.at[0], b.at[1] = b.at[0]+cos*p.speed*dt, b.at[1]+sin*p.speed*dt
	var numbers []client.Number
	if field := p.typ.Heading; field != nil && field.ClientWrites {
		numbers = append(numbers, client.Number{Field: field.Name, Value: math.Floor(180 + math.Atan2(-sin, -cos)*180/math.Pi)})
	}
	// A move that fails is made good by the next.
	_ = b.client.Move(b.id, b.at, numbers...)
}

func (w *Wanderers) close() {
	for _, b := range w.bots {
		if b != nil {
			b.client.Close()
		}
	}
}
