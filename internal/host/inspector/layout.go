package inspector

import (
	"cmp"
	"context"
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
	// censusLife is how long one census serves every open page.
	censusLife = 300 * time.Millisecond
	// idleAfter is how long a group goes without a tick before its old tick time stops counting as load.
	idleAfter = 2 * time.Second
)

// Layout says which shard holds what.
type Layout struct {
	Shards []Total `json:"shards"`
	Maps   []Total `json:"maps"`
	// Map is the chosen one, or else the fullest. Side is that of its ordinary groups, in metres.
	Map    string  `json:"map"`
	Side   float64 `json:"side"`
	Groups []Group `json:"groups"`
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
	// tickedAt is when a census first saw its count of ticks.
	tickedAt time.Time
}

// census remembers what the shards last said.
type census struct {
	mu      sync.Mutex
	takenAt time.Time
	groups  []Group
	shards  []string
}

// take returns every active group, the fullest first, and the names of the shards. Callers share the slices.
func (c *census) take(ctx context.Context, conn *relay.Conn) ([]Group, []string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.takenAt) < censusLife {
		return c.groups, c.shards, nil
	}
	replies, err := ask[[]shard.GrainStats](ctx, conn, relay.Shards, shard.AskGrains, nil)
	if err != nil {
		return nil, nil, err
	}
	before := make(map[string]*Group, len(c.groups))
	for i := range c.groups {
		before[c.groups[i].Key] = &c.groups[i]
	}
	c.takenAt, c.groups, c.shards = time.Now(), nil, nil
	for _, r := range replies {
		c.shards = append(c.shards, r.node)
		for _, stats := range r.answer {
			key, err := space.ParseKey(stats.Key)
			if err != nil || key.Kind == space.DirectoryGrain {
				continue
			}
			group := Group{GrainStats: stats, Shard: r.node, Tier: key.Tier, mapName: key.Map, tickedAt: c.takenAt}
			if old := before[stats.Key]; old != nil && old.Ticks == stats.Ticks {
				if group.tickedAt = old.tickedAt; c.takenAt.Sub(old.tickedAt) > idleAfter {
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

// totals keeps sums in the order in which their names first came.
type totals struct {
	list  []Total
	index map[string]int
}

func (t *totals) of(name string) *Total {
	i, known := t.index[name]
	if !known {
		i = len(t.list)
		t.index[name], t.list = i, append(t.list, Total{Name: name})
	}
	return &t.list[i]
}

func (t *Total) add(g Group) {
	t.Groups++
	t.Entities += g.Entities
	t.TickTime += g.TickTime
}

func layOut(w *world.World, groups []Group, shardNames []string, chosen string) Layout {
	shards, maps := totals{[]Total{}, map[string]int{}}, totals{[]Total{}, map[string]int{}}
	for _, name := range shardNames {
		shards.of(name)
	}
	for _, m := range w.Maps {
		if !m.Instanced {
			maps.of(m.Name)
		}
	}
	for _, g := range groups {
		shards.of(g.Shard).add(g)
		maps.of(g.mapName).add(g)
	}
	slices.SortFunc(maps.list, func(a, b Total) int { return cmp.Or(cmp.Compare(b.Entities, a.Entities), cmp.Compare(a.Name, b.Name)) })

	layout := Layout{Shards: shards.list, Maps: maps.list[:min(len(maps.list), maxMaps)], Map: chosen, Groups: []Group{}}
	if _, err := w.Map(chosen); err != nil && len(maps.list) > 0 {
		layout.Map = maps.list[0].Name
	}
	if rules, err := w.Map(layout.Map); err == nil {
		layout.Side = rules.Side(0)
	}
	for _, g := range groups {
		if g.mapName == layout.Map && len(layout.Groups) < maxGroups {
			layout.Groups = append(layout.Groups, g)
		}
	}
	return layout
}
