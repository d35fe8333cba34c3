package sim

import (
	"embed"
	"math"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
)

const (
	jumped    guaranteeError = "crossing a seam is no teleport"
	unhitched guaranteeError = "what is attached stands at its offset, the short way round"
)

//go:embed globe
var globeFiles embed.FS

var globeWorld = formsOf(globeFiles, "globe", scoutRules)

// globe is the workload of barges that turn and carry riders, and of walkers, at the seams and corners of a looping map.
type globe struct {
	unchecked
	*history
	onMap string
	// roams is set if barges are teleported between maps. In any other history nothing is teleported at all.
	roams          bool
	barges, riders []uint64
	scout          uint64
}

func startGlobe(h *history) workload {
	g := &globe{history: h, onMap: pick(h.trial, "planet", "planet", "ring"), roams: h.chance(0.3)}
	g.spawn("Scout", func(id uint64) { g.scout = id })
	for range 2 {
		g.spawn("Barge", func(id uint64) { g.barges = append(g.barges, id) })
	}
	for range 3 + h.IntN(5) {
		g.spawn("Rider", func(id uint64) { g.riders = append(g.riders, id) })
	}
	spectator := h.join("spectator", clientpb.Role_ROLE_SPECTATOR)
	look := func() { spectator.look("", viewpoint{onMap: g.onMap, point: g.place()}) }
	look()
	h.every(800*time.Millisecond, look)
	g.addWalker()
	h.eachServer(g.command)
	return g
}

// place favours the seams and the edge of a view from there, and gives some positions a whole period out.
func (g *globe) place() (at [3]float64) {
	for axis := range at {
		at[axis] = pick(g.trial, -1.0, 1) * pick(g.trial, 0, 0.004, 0.5, 1.5, 3, 15, 15, 22, 37)
		if g.chance(0.1) {
			at[axis] += pick(g.trial, -1.0, 1) * g.rules(g.onMap).Geometry.Periods()[axis]
		}
	}
	if g.chance(0.6) {
		at[2] = 5
	}
	return at
}

func (g *globe) rules(onMap string) *world.Map { return valueOf(g.world.Map(onMap)) }

func (g *globe) spawn(typeName string, then func(id uint64)) {
	g.try(g.servers[0], &attempt{}, spawn(typeName, g.onMap, g.place(), ""), func(reply *clientpb.Reply) { then(reply.GetId()) })
}

// addWalker adds a player who sees from its own entity, and whose replica takes its own moves at once.
func (g *globe) addWalker() {
	w := g.join("walker", clientpb.Role_ROLE_PLAYER)
	g.try(w, &attempt{}, spawn("Walker", g.onMap, g.place(), ""), func(reply *clientpb.Reply) {
		id := reply.GetId()
		w.follow(id, func() { g.fail(lost, "the walker cannot follow %x", id) })
		g.every(200*time.Millisecond, func() {
			if w.Replica.Entity(id) != nil {
				command := move(id, g.place())
				command.Quiet = true
				w.do(command, nil)
			}
		})
	})
}

func (g *globe) command(w *witness) {
	if len(g.barges) == 0 || len(g.riders) == 0 || g.scout == 0 {
		return
	}
	barge, rider := pick(g.trial, g.barges...), pick(g.trial, g.riders...)
	switch n := g.IntN(100); {
	case n < 25:
		w.do(set(barge, &clientpb.Set{At: clientpb.PointAt(g.place()), Fields: []*clientpb.Write{number("bearing", g.IntN(360))}}), ignore)
	case n < 50:
		w.do(move(rider, g.place()), ignore)
	case n < 70:
		w.do(attach(rider, pick(g.trial, barge, barge, barge, 0)), ignore)
	case n < 75:
		w.do(move(g.scout, g.place()), ignore)
	case n < 85 && g.roams:
		command := teleport(barge, pick(g.trial, "planet", "ring", "quay"), g.place())
		if g.chance(0.3) {
			command.GetTeleport().At = nil
		}
		w.do(command, ignore)
	default:
		g.surveyInPassing(w)
	}
}

func (g *globe) observe(w *witness, event replica.Event) {
	if e := event.Entity; e != nil && e.Teleports != 0 && !g.roams {
		g.fail(jumped, "%s has %x as teleported, at %v", w.user, e.ID, e.At)
	}
}

// stored checks every position as it is stored.
func (g *globe) stored() {
	for _, id := range sortedKeys(g.oracle.living) {
		ent := g.oracle.living[id]
		rules := g.rules(ent.group.Map)
		if err := unwrapped(rules, ent); err != nil {
			g.fail(diverged, "%v", err)
		}
		// An offset is measured the short way and then only turned, unless it comes from another map.
		offset, periods := ent.header.GetOffset().Metres(), rules.Geometry.Periods()
		tooLong := math.Hypot(offset[0], offset[1]) > math.Hypot(periods[0], periods[1])/2+1 || math.Abs(offset[2]) > periods[2]/2+1
		if tooLong && ent.group.Map == "planet" && !g.roams {
			g.fail(unhitched, "%x stands at %v on its parent", id, offset)
		}
	}
}

func (g *globe) unsettled(entities map[uint64]*entity) error {
	for _, id := range sortedKeys(entities) {
		ent := entities[id]
		parent := entities[ent.header.GetParent()]
		if parent == nil {
			continue
		}
		sin, cos := math.Sincos(float64(parent.value("bearing").N) * math.Pi / 180)
		offset, from := ent.header.GetOffset().Metres(), parent.metres()
		want := [3]float64{from[0] + offset[0]*cos - offset[1]*sin, from[1] + offset[0]*sin + offset[1]*cos, from[2] + offset[2]}
		if distance(g.rules(ent.group.Map), want, ent.metres()) > 2*ent.typ.Precision {
			return unhitched.errorf("%x is at %v, and its offset %v leads to %v", id, ent.metres(), offset, want)
		}
	}
	return nil
}

// finish compares some queries with brute force, now that nothing moves.
func (g *globe) finish() {
	if g.oracle.living[g.scout] == nil {
		return
	}
	for range 4 {
		g.surveyAtRest(g.search())
	}
}
