package sim

import (
	"embed"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/client/replica"
)

// kind is a kind of history. Each has only a few workloads, which keeps it cheap and makes its commands collide.
type kind struct {
	name string
	// share is how many of each hundred seeds are of this kind.
	share int
	// length is the longest that the clients act, unless the history is a long one.
	length    time.Duration
	world     worldForms
	workloads []func(*history) workload
}

var kinds = []kind{
	{"yard", 10, 1400 * time.Millisecond, bareWorld, workloads(startCrates, startPlayers)},
	{"bank", 8, time.Second, worldWith(bankRules), workloads(startBank)},
	{"market", 11, 1400 * time.Millisecond, worldWith(marketRules), workloads(startMarket)},
	{"trips", 8, 1400 * time.Millisecond, worldWith(tripRules), workloads(startTrips)},
	{"lobby", 11, 3 * time.Second, worldWith(badgeRules), workloads(startLobby, startBadges, startNames)},
	{"harbour", 8, 1400 * time.Millisecond, bareWorld, workloads(startBells, startFerries)},
	{"track", 5, 3 * time.Second, bareWorld, workloads(startRunners)},
	{"pasture", 5, 1400 * time.Millisecond, worldWith(pastureRules), workloads(startPasture)},
	{"dungeon", 5, 1400 * time.Millisecond, worldWith(batRules), workloads(startDungeons)},
	{"raid", 5, 2 * time.Second, worldWith(batRules), workloads(startRaids)},
	{"range", 9, 1400 * time.Millisecond, worldWith(rangeRules), workloads(startRange)},
	{"hike", 3, 2 * time.Second, worldWith(hikerRules), workloads(startHikers)},
	{"globe", 6, 1400 * time.Millisecond, globeWorld, workloads(startGlobe)},
	{"party", 6, 2 * time.Second, partyWorld, workloads(startRiders, startParty)},
}

func workloads(starts ...func(*history) workload) []func(*history) workload { return starts }

// kindOf returns the kind with a name or, if that is empty, the one that falls to a seed.
func kindOf(seed uint64, name string) (*kind, error) {
	// A stride with no factor in common with 100 spreads the kinds over any run of seeds.
	place := int(seed * 37 % 100)
	for i, k := range kinds {
		place -= k.share
		if name == k.name || name == "" && place < 0 {
			return &kinds[i], nil
		}
	}
	return nil, fmt.Errorf("there is no kind of history named %q", name)
}

// workload is some clients that act while a history is busy, and the checks of what they did.
type workload interface {
	// observe checks an event of any client.
	observe(*witness, replica.Event)
	// stored checks the oracle after a record has changed it.
	stored()
	// mayEnd reports whether something that the workload did explains why an entity is gone.
	mayEnd(*entity) bool
	// unsettled returns what has yet to come to rest now that the faults are over, or nil. It is given all entities.
	unsettled(entities map[uint64]*entity) error
	// finish makes the last checks, once all is at rest. The history waits for the replies to what it sends.
	finish()
}

// unchecked supplies the methods in which a workload has nothing to check.
type unchecked struct{}

func (unchecked) observe(*witness, replica.Event)    {}
func (unchecked) stored()                            {}
func (unchecked) mayEnd(*entity) bool                { return false }
func (unchecked) unsettled(map[uint64]*entity) error { return nil }
func (unchecked) finish()                            {}

//go:embed world
var worldFiles embed.FS

// bareWorld has no game logic.
var bareWorld = worldWith(nil)

func worldWith(rules func() *game.Logic) worldForms { return formsOf(worldFiles, "world", rules) }
