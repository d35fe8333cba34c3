package group

import (
	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// smallGrowth is how many bytes a write may add while memory is full, so that ordinary play goes on.
const smallGrowth = 64

func noMemory() *clientpb.Failure {
	return clientpb.Failf(unavailable, "the shard is near its memory limit, and takes nothing that needs more; add shards, or give them more memory")
}

// checkGrowth refuses writes that would make an entity larger while the shard has no memory for that.
func (g *Group) checkGrowth(it *item, writes []fieldWrite) *clientpb.Failure {
	if len(writes) == 0 || !g.k.Memory.Reaches(memory.Full) {
		return nil
	}
	growth := 0
	for _, field := range it.typ().Fields {
		growth += len(planned(it, field, writes).Data) - len(it.values[field.Index].Data)
	}
	if growth > smallGrowth || growth > 0 && g.k.Memory.Reaches(memory.Critical) {
		return noMemory()
	}
	return nil
}
