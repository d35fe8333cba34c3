package simcluster_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

type rig struct {
	*simcluster.Cluster
	t      *testing.T
	server *simcluster.Client
	reply  *clientpb.Reply
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, Cluster: simcluster.New(simcluster.Config{Env: grain.Env{World: testworld.Load()}, Shards: 2})}
	r.server = r.Connect(simcluster.ClientConfig{User: "keeper", Role: clientpb.Role_ROLE_SERVER, OnEvent: func(e replica.Event) {
		if e.Kind == replica.Replied {
			r.reply = e.Reply
		}
	}})
	return r
}

func (r *rig) do(command *clientpb.Command) *clientpb.Reply {
	r.t.Helper()
	r.reply = nil
	r.server.Submit(command, nil)
	if !r.RunUntil(time.Minute, func() bool { return r.reply != nil }) {
		r.t.Fatalf("no reply to %v", command)
	}
	return r.reply
}

func (r *rig) spawn(typeName string) uint64 {
	return r.do(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: typeName, Map: "coast"}}}).GetId()
}

func (r *rig) get(id uint64) clientpb.Code {
	return r.do(&clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}).GetFailure().GetCode()
}

func TestADrainKeepsWhatIsTransientAndACrashOnlyWhatIsStored(t *testing.T) {
	r := newRig(t)
	barrel, ripple := r.spawn("Barrel"), r.spawn("Ripple")
	old := r.Shards()
	heir := r.AddShard()
	for _, s := range old {
		s.Drain()
	}
	r.Run(2 * time.Second)
	if shards, b, w := len(r.Shards()), r.get(barrel), r.get(ripple); shards != 1 || b != 0 || w != 0 {
		t.Fatalf("after the drains: %d shards, barrel %v, ripple %v", shards, b, w)
	}
	heir.Crash()
	heir.DeclareDead()
	r.AddShard()
	if b, w := r.get(barrel), r.get(ripple); b != 0 || w != clientpb.Code_CODE_NOT_FOUND {
		t.Fatalf("after the crash: barrel %v, ripple %v", b, w)
	}
}

func TestAnIdleGroupLeavesMemoryAndComesBackOnDemand(t *testing.T) {
	r := newRig(t)
	barrel := r.spawn("Barrel")
	r.Run(5 * time.Minute)
	for _, s := range r.Shards() {
		for key, stats := range s.Grains() {
			if stats.Entities > 0 {
				t.Errorf("%s is still in memory", key)
			}
		}
	}
	if code := r.get(barrel); code != 0 {
		t.Fatalf("the barrel is %v", code)
	}
}
