package simcluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

const (
	fairSettings = `name: fair
tick_rate: 5
maps:
  town: {}
  tent: {instanced: true, drop_when_empty: 40s, evict_to: {map: town, at: [0, 0, 0]}}
`
	fairProto = `
		syntax = "proto3";
		package fair;
		import "ambit/v1/options.proto";

		message Stall { option (ambit.v1.entity) = {}; }
		message Balloon { option (ambit.v1.entity).transient = true; }`
)

// The hot spots shift every 5 s, so groups migrate far more often than a lease or an instance's count lasts.
func TestMigrationsPutOffNeitherTheRenewalOfLeasesNorTheDropOfAnEmptyInstance(t *testing.T) {
	r := realm{rigWith(t, simcluster.Config{Env: grain.Env{World: loadRealm(t, fairSettings, fairProto, "")}})}
	cores := func(key string) float64 {
		shifts := uint64(r.Now().Unix() / 5)
		if key[0] != ':' && rendezvous.Mix(uint64(rendezvous.Grain(key))+shifts)%4 == 0 {
			return 0.5
		}
		return 0.02
	}
	for _, shard := range r.Shards() {
		shard.Balance(simcluster.Balancing{Interval: 100 * time.Millisecond, Cores: cores})
	}
	spawn := func(typeName, onMap string, x float64) uint64 {
		return r.must(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: typeName, Map: onMap, At: &clientpb.Point{X: x}}}})
	}
	var stalls, balloons []uint64
	for i := range 4 {
		stalls = append(stalls, spawn("Stall", fmt.Sprint("tent/", i), 5))
		balloons = append(balloons, spawn("Balloon", "town", float64(i)*200+5))
	}
	// A new gateway can find an entity only by the directory.
	expect := func(ids []uint64, want clientpb.Code) {
		t.Helper()
		r.AddGateway()
		r.server = r.Connect(simcluster.ClientConfig{User: "auditor", Role: clientpb.Role_ROLE_SERVER, Gateway: len(r.Gateways()) - 1, OnEvent: r.noteReply})
		for _, id := range ids {
			if got := r.get(id); got != want {
				t.Errorf("a get of %x ends with %v, want %v", id, got, want)
			}
		}
	}
	r.Run(35 * time.Second)
	expect(stalls, 0)
	r.Run(15 * time.Second)
	expect(stalls, clientpb.Code_CODE_NOT_FOUND)
	r.Run(30 * time.Second)
	expect(balloons, 0)
}

func (r *rig) noteReply(e replica.Event) {
	if e.Kind == replica.Replied {
		r.reply = e.Reply
	}
}
