package shard

import (
	"sync"
	"testing"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

// play touches every grain again and again until done, and fails if a touch is lost or doubled.
func (r *rig) play(grains []string, done func() bool) map[string]counts {
	r.Helper()
	last := r.ask(touch(), grains...)
	r.until("the change is over", func() bool {
		finished := done()
		for key, got := range r.ask(touch(), grains...) {
			if got.transient != last[key].transient+1 {
				r.Fatalf("%s went from %+v to %+v", key, last[key], got)
			}
			last[key] = got
		}
		return finished
	})
	return last
}

func TestANewShardTakesItsShareWithTheirStateAndTheRestStay(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	old, grains := r.cluster(3, Config{}), keys(120)
	before := r.ask(touch(), grains...)
	added := r.launch(Config{Join: []string{old[0].GossipAddr()}})
	after := r.play(grains, func() bool {
		share := 0
		for _, key := range grains {
			if added.node.Owns(key) {
				share++
			}
		}
		return added.Members() == 4 && groupsOn(added) == share && groupsOn(old...) == len(grains)-share
	})
	for _, key := range grains {
		if moved := after[key].epoch != before[key].epoch; moved != added.node.Owns(key) {
			t.Errorf("%s: moved is %v, but belonging to the new shard is %v", key, moved, !moved)
		}
	}
}

func TestShardsThatDrainTogetherLoseNothing(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	shards, grains := r.cluster(3, Config{}), keys(120)
	r.ask(touch(), grains...)
	var draining sync.WaitGroup
	defer draining.Wait()
	for _, s := range shards[1:] {
		ctx := r.deadline()
		draining.Go(func() {
			if err := s.Drain(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	r.play(grains, func() bool { return shards[1].ctx.Err() != nil && shards[2].ctx.Err() != nil })
	if got := groupsOn(shards[0]); got != len(grains) {
		t.Errorf("the last shard has %d groups, want %d", got, len(grains))
	}
}

func TestTheGroupsOfADeadShardComeBackWithEveryAcknowledgedWrite(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	shards, grains := r.cluster(3, Config{}), keys(60)
	for range 5 {
		r.ask(write(""), grains...)
	}
	shards[2].Close()
	for key, got := range r.insist(touch(), grains...) {
		if got.stored != 5 {
			t.Errorf("%s has %d writes, want 5", key, got.stored)
		}
	}
	r.agree(shards[:2]...)
}

func TestAShardThatLosesOnlyNATSLosesItsGrains(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	shards, grains := r.cluster(2, Config{}), keys(30)
	r.ask(write(""), grains...)
	shards[1].cfg.Relay.Close()
	r.insist(write(""), grains...)
	if got := groupsOn(shards[0]); got != len(grains) {
		t.Errorf("the shard that has NATS has %d groups, want %d", got, len(grains))
	}
}

func TestGrainsReachEachOtherOnAnyShard(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	r.cluster(3, Config{})
	r.ask(query(&nodepb.Query{Kind: &nodepb.Query_ReadIndex{ReadIndex: "field:map"}}), keys(30)...)
	r.until("every letter has come", func() bool { return r.ask(touch(), "field:map")["field:map"].stored == 30 })
	status, err := r.conn.Status(t.Context())
	r.must(err)
	groups, entities := 0, 0
	for _, s := range status.Shards {
		groups, entities = groups+s.Groups, entities+s.Entities
	}
	if len(status.Shards) != 3 || len(status.Gateways) != 1 || groups != 31 || entities != 30 {
		t.Errorf("status is %+v, want 31 groups and 30 entities on 3 shards, and a gateway", status)
	}
}

func TestAShardWithAnotherSecretSaysSoAndTakesNothing(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	first := r.start(Config{})
	stranger := r.launch(Config{Relay: r.connect("shard", "another"), Join: []string{first.GossipAddr()}})
	r.untilUnready(stranger, "AMBIT_CLUSTER_SECRET")
	r.ask(write(""), keys(20)...)
	if len(stranger.Grains()) != 0 || first.Members() != 1 || first.Ready() != nil {
		t.Errorf("the stranger has %d grains; the first has %d members and says %v", len(stranger.Grains()), first.Members(), first.Ready())
	}
}

func TestAShardThatCannotJoinTheOthersDoesNotServeBesideThem(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	r.start(Config{})
	second := r.launch(alone)
	r.untilUnready(second, "serves this world too")
}
