package inspector

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/relay"
	"github.com/ambit-net/ambit/shard"
)

const (
	// maxGroups bounds the groups in a report. The fullest are kept.
	maxGroups = 5000
	maxMaps   = 200
	// cacheLife is how long one round of answers serves every open page.
	cacheLife = 300 * time.Millisecond
	// idleAfter is how long a group goes without a tick before its old tick time stops counting as load.
	idleAfter = 2 * time.Second
)

// Layout says which shard holds what.
type Layout struct {
	Shards []Total `json:"shards"`
	Maps   []Total `json:"maps"`
	// Map is the chosen one, or else the fullest. Side is that of its ordinary groups, in metres.
	Map  string  `json:"map"`
	Side float64 `json:"side"`
	// Loop holds the map's periods, with zero for an axis that does not loop.
	Loop   [3]float64 `json:"loop"`
	Groups []Group    `json:"groups"`
}

// Total sums the active groups of a shard or a map.
type Total struct {
	Name     string `json:"name"`
	Groups   int    `json:"groups"`
	Entities int    `json:"entities"`
	// TickTime is what one tick of all those groups takes.
	TickTime time.Duration `json:"tick_time_ns"`
}

// Group is an active group.
type Group struct {
	shard.GrainStats
	Shard string `json:"shard"`
	// Cell is nil for the group of a map itself. The side doubles with each tier.
	Cell *space.Cell `json:"cell"`
	Tier uint8       `json:"tier"`

	mapName string
	// tickedAt is when its present count of ticks was first seen.
	tickedAt time.Time
}

// groupCache remembers what the shards last said.
type groupCache struct {
	mu      sync.Mutex
	takenAt time.Time
	groups  []Group
	shards  []string
}

// get returns every active group, the fullest first, and the names of the shards. Callers share the slices.
func (c *groupCache) get(ctx context.Context, conn *relay.Conn) ([]Group, []string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.takenAt) < cacheLife {
		return c.groups, c.shards, nil
	}
	replies, err := relay.Ask[[]shard.GrainStats](ctx, conn, relay.Shards, shard.AskGrains, nil)
	if err != nil {
		return nil, nil, err
	}
	before := make(map[string]*Group, len(c.groups))
	for i := range c.groups {
		before[c.groups[i].Key] = &c.groups[i]
	}
	c.takenAt = time.Now()
	c.groups, c.shards = nil, nil
	for _, r := range replies {
		c.shards = append(c.shards, r.Node)
		for _, stats := range r.Answer {
			key, err := space.ParseKey(stats.Key)
			if err != nil || key.Kind == space.DirectoryGrain {
				continue
			}
			group := Group{GrainStats: stats, Shard: r.Node, Tier: key.Tier, mapName: key.Map, tickedAt: c.takenAt}
			if old := before[stats.Key]; old != nil && old.Ticks == stats.Ticks {
				group.tickedAt = old.tickedAt
				if c.takenAt.Sub(old.tickedAt) > idleAfter {
					group.TickTime = 0
				}
			}
			if key.Kind == space.CellGrain {
				group.Cell = &key.Cell
			}
			c.groups = append(c.groups, group)
		}
	}
	slices.SortStableFunc(c.groups, func(a, b Group) int { return cmp.Compare(b.Entities, a.Entities) })
	return c.groups, c.shards, nil
}

// totals holds sums by name.
type totals map[string]Total

func (t totals) add(name string, g Group) {
	sum := t[name]
	t[name] = Total{Name: name, Groups: sum.Groups + 1, Entities: sum.Entities + g.Entities, TickTime: sum.TickTime + g.TickTime}
}

func layOut(w *world.World, groups []Group, shardNames []string, chosen string) Layout {
	byShard, byMap := totals{}, totals{}
	for _, name := range shardNames {
		byShard[name] = Total{Name: name}
	}
	for _, m := range w.Maps {
		if !m.Instanced {
			byMap[m.Name] = Total{Name: m.Name}
		}
	}
	for _, g := range groups {
		byShard.add(g.Shard, g)
		byMap.add(g.mapName, g)
	}
	// The lists are never nil, which JSON would print as null.
	layout := Layout{Map: chosen, Groups: []Group{}}
	layout.Shards = slices.AppendSeq([]Total{}, maps.Values(byShard))
	layout.Maps = slices.AppendSeq([]Total{}, maps.Values(byMap))
	slices.SortFunc(layout.Shards, func(a, b Total) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(layout.Maps, func(a, b Total) int { return cmp.Or(cmp.Compare(b.Entities, a.Entities), cmp.Compare(a.Name, b.Name)) })
	layout.Maps = layout.Maps[:min(len(layout.Maps), maxMaps)]
	if _, err := w.Map(chosen); err != nil && len(layout.Maps) > 0 {
		layout.Map = layout.Maps[0].Name
	}
	if rules, err := w.Map(layout.Map); err == nil {
		layout.Side, layout.Loop = rules.Side(0), rules.Geometry.Periods()
	}
	for _, g := range groups {
		if g.mapName == layout.Map && len(layout.Groups) < maxGroups {
			layout.Groups = append(layout.Groups, g)
		}
	}
	return layout
}
