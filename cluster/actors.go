package cluster

import (
	"log/slog"

	"github.com/asynkron/protoactor-go/actor"
)

// newActorSystem returns a system whose memory follows how many actors it has, and not how many it has ever had.
//
// Proto.Actor spreads its registry over 32,768 Go maps, each of which keeps some 300 bytes once it has held an actor.
// Every activation has a new id, so a shard would gain 10 MB as groups came and went. One bucket has 32 maps, which is enough.
func newActorSystem(log *slog.Logger) *actor.ActorSystem {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return libraryLog(log) }))
	buckets := system.ProcessRegistry.LocalPIDs.LocalPIDs
	for i, bucket := range buckets {
		// The others hold the system's own processes.
		if bucket.IsEmpty() {
			buckets[i] = buckets[0]
		}
	}
	return system
}
