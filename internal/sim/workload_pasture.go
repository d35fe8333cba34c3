package sim

import (
	"fmt"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

const (
	flockSize = 4
	// shepherdSight covers the whole yard from anywhere in it.
	shepherdSight = 60
)

var (
	shepherdMiscount = game.NewField("miscount")
	shepherdCounts   = game.NewField("counts")
	shepherdBirths   = game.NewField("births")
	shepherdRounds   = game.NewField("rounds")
	shepherdSatchel  = game.NewField("satchel")
)

// countFlock notes on a shepherd any count that is not of each sheep once.
func countFlock(c game.Context, shepherd game.Entity, rule string) {
	var found []client.ID
	distinct := map[client.ID]bool{}
	for sheep := range c.Within("Sheep", shepherd.At(), shepherdSight) {
		found, distinct[sheep.ID()] = append(found, sheep.ID()), true
	}
	if len(found) != flockSize || len(distinct) != flockSize {
		shepherd.Set(shepherdMiscount, fmt.Sprint("the ", rule, " at ", c.Now().UnixMilli(), " found ", found))
	}
	if !findsSatchel(c, shepherd) {
		shepherd.Set(shepherdMiscount, fmt.Sprint("the ", rule, " at ", c.Now().UnixMilli(), " missed the satchel"))
	}
}

// findsSatchel looks for an entity that the map's own grain holds, and tells only those groups of that ask.
func findsSatchel(c game.Context, shepherd game.Entity) (found bool) {
	if id := valueOf(client.ParseID(shepherd.Text(shepherdSatchel))); id != 0 {
		_, found = c.Find(id)
	} else {
		_, found = c.Nearest("Satchel", shepherd.At(), shepherdSight, nil)
	}
	return found
}

// pastureRules has shepherds count the flock in every kind of rule. Each rule changes something before it looks, which
// must be undone if the rule has to wait.
func pastureRules() *game.Logic {
	rules := &game.Logic{}
	count := func(c game.Context, shepherd game.Entity, rule string) {
		shepherd.SetInt(shepherdCounts, shepherd.Int(shepherdCounts)+1)
		countFlock(c, shepherd, rule)
	}
	rules.OnSpawn("Shepherd", func(c game.Context, shepherd game.Entity) {
		shepherd.SetInt(shepherdBirths, shepherd.Int(shepherdBirths)+1)
		shepherd.After(200*time.Millisecond, "count", "")
		countFlock(c, shepherd, "hook")
	})
	rules.Timer("count", func(c game.Context, shepherd game.Entity, _ string) { count(c, shepherd, "timer") })
	rules.Handle("Shepherd", "Count", func(c game.Context, shepherd game.Entity, _ game.Call) (any, error) {
		count(c.AsSeen(game.Call{SeenAt: c.Now().Add(-300 * time.Millisecond)}), shepherd, "handler")
		return nil, nil
	})
	rules.Handle("Shepherd", "CountLater", func(c game.Context, shepherd game.Entity, _ game.Call) (any, error) {
		return nil, c.Promise(client.Call{ID: shepherd.ID(), Method: "Count"}, nil)
	})
	rules.System(game.System{Name: "walk", Types: []string{"Shepherd"}, Run: func(c game.Context, shepherd game.Entity) {
		left, at := shepherd.Int(shepherdRounds), shepherd.At()
		if left > 0 {
			shepherd.SetInt(shepherdRounds, left-1)
			shepherd.MoveTo(client.Point{at[1], -at[0], at[2]})
			countFlock(c, shepherd, "system")
		}
	}})
	return rules
}

// pasture is the workload of shepherds who count a flock, while both cross borders.
type pasture struct {
	unchecked
	*history
	flock, shepherds []uint64
	satchel          uint64
	// calls holds all that were sent to each shepherd.
	calls map[uint64][]*attempt
}

func startPasture(h *history) workload {
	p := &pasture{history: h, calls: map[uint64][]*attempt{}}
	h.watch(yard)
	h.spawnOnce("Satchel", "", func(id uint64) {
		p.satchel = id
		p.spawnFlock()
	})
	h.eachServer(p.command)
	return p
}

func (p *pasture) spawnFlock() {
	for range flockSize {
		p.spawnOnce("Sheep", "", func(id uint64) {
			p.flock = append(p.flock, id)
			if len(p.flock) == flockSize {
				p.hire()
			}
		})
	}
}

func (p *pasture) hire() {
	rounds, satchel := number("rounds", pick(p.trial, 0, 3, 8)), text("satchel", pick(p.trial, "", client.ID(p.satchel).String()))
	p.spawnOnce("Shepherd", "", func(id uint64) { p.shepherds = append(p.shepherds, id) }, rounds, satchel)
}

func (p *pasture) command(w *witness) {
	switch n := p.IntN(100); {
	case len(p.flock) < flockSize:
	case n < 55:
		p.moveInYard(w, pick(p.trial, p.flock...))
	case n < 65 || len(p.shepherds) == 0:
		p.hire()
	default:
		id, a := pick(p.trial, p.shepherds...), &attempt{}
		p.calls[id] = append(p.calls[id], a)
		p.issue(w, a, call(id, pick(p.trial, "Count", "CountLater"), struct{}{}), ignore)
	}
}

func (p *pasture) stored() {
	for _, id := range sortedKeys(p.oracle.living) {
		if miscount := p.oracle.living[id].value("miscount").Data; miscount != "" {
			p.fail(miscounted, "for %x, %s", id, miscount)
		}
	}
}

// unsettled expects one count from each shepherd's timer, and one from each call that took effect.
func (p *pasture) unsettled(entities map[uint64]*entity) error {
	for _, id := range p.shepherds {
		least, most := int64(1), int64(1)
		for _, a := range p.calls[id] {
			if a.ok {
				least++
			}
			if !a.refused {
				most++
			}
		}
		shepherd := entities[id]
		if shepherd == nil {
			return lost.errorf("the shepherd %x is gone", id)
		}
		births, rounds, counts := shepherd.value("births").N, shepherd.value("rounds").N, shepherd.value("counts").N
		if births != 1 || rounds != 0 || counts < least || counts > most {
			return unrepeated.errorf("%x has %d births, %d rounds to go and %d counts, and not from %d to %d", id, births, rounds, counts, least, most)
		}
	}
	return nil
}
