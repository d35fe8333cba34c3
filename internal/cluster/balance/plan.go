package balance

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// A move pauses its grains, and parts neighbours, so it must be worth it. The gap between the load that sets off moves
// and the load at which they stop, or are undone, is what keeps noise from moving a grain to and fro.
const (
	// A shard is overloaded when, in every round of the window, it has both overloadRatio of the mean load and
	// leastExcess cores more than the mean. It is calm at half that distance from the mean.
	overloadRatio = 1.2
	leastExcess   = 0.05
	// After a move, the receiver has at most receiverShare of what the giver had before it. So moves never swap the two.
	receiverShare = 0.85
	// leastShare of the giver's load is the least that is worth moving.
	leastShare = 0.01
	// maxChanges bounds the units that are moved at once.
	maxChanges = 64
)

// plan is the next version of the overrides, and the loads that it is expected to give.
type plan struct {
	// table has the overrides as they are now, so it changes with them.
	table     rendezvous.Table
	overrides map[rendezvous.Unit]string
	// stays reports whether a unit's override is too new to be changed.
	stays func(rendezvous.Unit) bool
	// changed has the units whose overrides differ from the last version's.
	changed map[rendezvous.Unit]bool
	changes int

	shards []*shard
	mean   float64
}

type shard struct {
	name string
	// cores is the mean over the window, and leastCores the lowest in it.
	cores, leastCores float64
	shortOfMemory     bool
	grains            []grain
}

type grain struct {
	unit, block rendezvous.Unit
	cores       float64
}

// load is a grain, or all of a block's grains that have no override of their own. A block is its own block.
type load = grain

func newPlan(table rendezvous.Table, overrides map[rendezvous.Unit]string, windows map[string]*window, stays func(rendezvous.Unit) bool) *plan {
	p := &plan{overrides: map[rendezvous.Unit]string{}, stays: stays, changed: map[rendezvous.Unit]bool{}}
	maps.Copy(p.overrides, overrides)
	p.table = table.With(p.overrides, 0)
	for _, name := range table.Shards() {
		s := windows[name].average(name)
		p.shards = append(p.shards, s)
		p.mean += s.cores / float64(table.Len())
	}
	return p
}

func (w *window) average(name string) *shard {
	s, places := &shard{name: name, leastCores: math.Inf(1)}, map[string]int{}
	for _, report := range w.reports {
		s.cores += report.Cores / windowRounds
		s.leastCores = min(s.leastCores, report.Cores)
		s.shortOfMemory = s.shortOfMemory || report.ShortOfMemory
		for _, g := range report.Grains {
			if _, known := places[g.Grain]; !known {
				places[g.Grain] = len(s.grains)
				s.grains = append(s.grains, grain{unit: rendezvous.Grain(g.Grain), block: rendezvous.Block(g.Grain)})
			}
			s.grains[places[g.Grain]].cores += g.Cores / windowRounds
		}
	}
	return s
}

func byCores(a, b *shard) int { return cmp.Compare(a.cores, b.cores) }

func (p *plan) busiest() *shard { return slices.MaxFunc(p.shards, byCores) }

func (p *plan) named(name string) *shard {
	at, _ := slices.BinarySearch(p.table.Shards(), name)
	return p.shards[at]
}

// tolerance is how far above the mean a shard may stay.
func (p *plan) tolerance() float64 { return max((overloadRatio-1)*p.mean, leastExcess) }

func (p *plan) calm(cores float64) bool { return cores <= p.mean+p.tolerance()/2 }

// dropLapsed drops the overrides whose shards have left. Their grains have gone home already.
func (p *plan) dropLapsed() {
	for unit, name := range p.overrides {
		if !p.table.Has(name) {
			delete(p.overrides, unit)
			p.changes++
		}
	}
}

// spread moves load from the overloaded shards, always from the busiest of them to the idlest shard.
func (p *plan) spread() {
	givers := slices.DeleteFunc(slices.Clone(p.shards), func(s *shard) bool { return s.leastCores <= p.mean+p.tolerance() })
	takers := slices.DeleteFunc(slices.Clone(p.shards), func(s *shard) bool { return s.shortOfMemory })
	for len(givers) > 0 && len(takers) > 0 && len(p.changed) < maxChanges {
		from, to := slices.MaxFunc(givers, byCores), slices.MinFunc(takers, byCores)
		if best, found := p.bestMove(from, to); found && !p.calm(from.cores) {
			p.move(best, from, to)
		} else {
			givers = slices.DeleteFunc(givers, func(s *shard) bool { return s == from })
		}
	}
}

// bestMove finds the load that leaves two shards most nearly even. That is a whole block wherever one fits.
func (p *plan) bestMove(from, to *shard) (best load, found bool) {
	var bestGain float64
	for _, l := range p.loadsOn(from) {
		_, overridden := p.overrides[l.unit]
		switch {
		case p.stays(l.unit), !overridden && len(p.overrides) >= MaxOverrides:
		case l.cores < leastShare*from.cores, to.cores+l.cores > receiverShare*from.cores:
		default:
			if gain := l.cores * (from.cores - to.cores - l.cores); gain > bestGain {
				best, bestGain = l, gain
			}
		}
	}
	return best, bestGain > 0
}

// loadsOn returns a shard's blocks, and then its grains.
func (p *plan) loadsOn(s *shard) []load {
	var blocks []load
	places := map[rendezvous.Unit]int{}
	for _, g := range s.grains {
		if _, apart := p.overrides[g.unit]; apart {
			continue
		}
		if _, known := places[g.block]; !known {
			places[g.block] = len(blocks)
			blocks = append(blocks, load{unit: g.block, block: g.block})
		}
		blocks[places[g.block]].cores += g.cores
	}
	return append(blocks, s.grains...)
}

// homeOf names the shard that a load would be on with no override of its own.
func (p *plan) homeOf(l load) string {
	if l.unit == l.block {
		return p.table.Home(l.block)
	}
	return p.table.BlockOwner(l.block)
}

func (p *plan) move(l load, from, to *shard) {
	from.grains = slices.DeleteFunc(from.grains, func(g grain) bool {
		_, apart := p.overrides[g.unit]
		moves := g.unit == l.unit || g.block == l.unit && !apart
		if moves {
			to.grains = append(to.grains, g)
		}
		return moves
	})
	from.cores, to.cores = from.cores-l.cores, to.cores+l.cores
	p.overrides[l.unit] = to.name
	if to.name == p.homeOf(l) {
		delete(p.overrides, l.unit)
	}
	p.note(l.unit)
}

func (p *plan) note(unit rendezvous.Unit) {
	if !p.changed[unit] {
		p.changed[unit] = true
		p.changes++
	}
}

// gather drops the overrides that are no longer needed, so that neighbours come together again and the table shrinks.
func (p *plan) gather() {
	loads := map[rendezvous.Unit]load{}
	for _, s := range p.shards {
		for _, l := range p.loadsOn(s) {
			if p.overrides[l.unit] == s.name {
				loads[l.unit] = l
			}
		}
	}
	// A block that a grain has just rejoined is heavier than loads says.
	rejoined := map[rendezvous.Unit]bool{}
	for _, unit := range slices.Sorted(maps.Keys(p.overrides)) {
		if p.stays(unit) || p.changed[unit] || rejoined[unit] || len(p.changed) >= maxChanges {
			continue
		}
		l, reported := loads[unit]
		if !reported {
			// None of its grains runs, or so little that it does not matter where.
			delete(p.overrides, unit)
			p.note(unit)
			continue
		}
		from, home := p.named(p.overrides[unit]), p.named(p.homeOf(l))
		if from == home || !home.shortOfMemory && p.calm(home.cores+l.cores) {
			p.goHome(l, from, home)
			rejoined[l.block] = true
		}
	}
}

func (p *plan) goHome(l load, from, home *shard) {
	from.cores -= l.cores
	home.cores += l.cores
	delete(p.overrides, l.unit)
	p.note(l.unit)
}
