package shard

import (
	"errors"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/world/space"
)

var errNoMemory = errors.New("the shard has no memory for another group")

// memoryTight tells a runner that memory is tight, so that its group may leave before its alarm is due.
type memoryTight struct{}

// signalTightMemory has every group look whether anyone still uses it, while memory is tight.
func (s *Shard) signalTightMemory() {
	if !s.cfg.Memory.Reaches(memory.Tight) {
		return
	}
	for r := range s.activeRunners {
		// A runner that is busy is not told twice, which bounds its signals.
		if r.memorySignalled.CompareAndSwap(false, true) {
			r.activation.Signal(memoryTight{})
		}
	}
}

// checkMemory keeps cells in their journals while memory is critical. Otherwise the groups of a shard that has
// died would kill the others in turn. Maps and the directory are always loaded, since all cells need them.
func (r *runner) checkMemory() error {
	if r.key.Kind == space.CellGrain && r.shard.cfg.Memory.Reaches(memory.Critical) {
		return errNoMemory
	}
	return nil
}
