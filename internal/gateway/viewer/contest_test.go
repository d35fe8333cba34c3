package viewer

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// randomContest has scores that are spread, tied, zero or vastly apart, by the seed.
func randomContest(seed uint64) *contest {
	r := rand.New(rand.NewPCG(seed, 0))
	score := []func() float32{
		func() float32 { return 60 * r.Float32() },
		func() float32 { return float32(r.IntN(3)) },
		func() float32 { return float32(math.Pow(10, 80*r.Float64()-40)) },
	}[seed%3]
	c := &contest{pages: make([]contestPage, r.IntN(12))}
	for i := range c.pages {
		p := &c.pages[i]
		p.seenPage, p.left, p.unknown = &seenPage{}, r.Uint64(), r.Uint64()&r.Uint64()
		p.floor = []schema.Level{schema.Midground, schema.Background, schema.Background}[r.IntN(3)]
		p.pinned[schema.Foreground] = r.Uint64() & r.Uint64() & r.Uint64() & r.Uint64()
		p.pinned[schema.Midground] = p.pinned[schema.Foreground] | r.Uint64()&r.Uint64()&r.Uint64()
		for n := range table.PageSlots {
			p.atLevel[r.IntN(int(schema.Levels))] |= 1 << n
			p.scores[n] = score()
			c.worst = max(c.worst, math.Float32bits(p.scores[n]))
		}
	}
	return c
}

// fillBySorting says what fill must do.
func fillBySorting(c *contest, level schema.Level, count int) (chosen []uint64, cut float32) {
	type rival struct {
		key  float32
		page int
		bit  uint64
	}
	var rivals []rival
	chosen = make([]uint64, len(c.pages))
	for i, p := range c.pages {
		for n, key := range p.scores {
			switch bit := uint64(1) << n; {
			case p.left&bit == 0:
			case p.floor == level:
				chosen[i] |= bit
			case p.pinned[level]&bit != 0:
				rivals = append(rivals, rival{-1, i, bit})
			case p.level(bit) <= level && p.unknown&bit == 0:
				rivals = append(rivals, rival{key * hysteresis, i, bit})
			default:
				rivals = append(rivals, rival{key, i, bit})
			}
		}
	}
	slices.SortStableFunc(rivals, func(a, b rival) int { return cmp.Compare(a.key, b.key) })
	cut = math.SmallestNonzeroFloat32
	for _, r := range rivals[:min(count, len(rivals))] {
		chosen[r.page] |= r.bit
		cut = max(cut, r.key)
	}
	if len(rivals) <= count {
		cut = 0
	}
	return chosen, cut
}

func TestAContestChoosesWhatSortingWould(t *testing.T) {
	for seed := range uint64(600) {
		c := randomContest(seed)
		for level := range schema.Background {
			count := []int{0, 1, 7, 64, 200}[(seed/3+uint64(level)*(seed/15))%5]
			want, wantCut := fillBySorting(c, level, count)
			if cut := c.fill(level, count); cut != wantCut {
				t.Fatalf("seed %d, %v: the cut is %v, and should be %v", seed, level, cut, wantCut)
			}
			for i, p := range c.pages {
				if p.chosen != want[i] || p.left&p.chosen != 0 {
					t.Fatalf("seed %d, %v: page %d has %x chosen and %x left, and should have %x chosen", seed, level, i, p.chosen, p.left, want[i])
				}
			}
		}
	}
}
