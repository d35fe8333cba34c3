package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	// busyInterval is how often the steward looks at things while something is unfinished.
	busyInterval = 50 * time.Millisecond
	// muteAfter is how long a peer may gossip without being heard on NATS before it loses its grains.
	muteAfter = 5 * time.Second
)

var errOutOfTouch = errors.New("this shard does not hear its own beacon; NATS is down or overloaded, or denies it the subjects ambit.>")

// steward is the one goroutine that decides a member's duty, moves its grains and speaks for it.
type steward struct {
	*Node
	nextBeat time.Time
	// inTouchSince is zero while the member's own beacons do not come back.
	inTouchSince time.Time
	// omitted means that some serving shard does not count this one as a member.
	omitted bool
	// What the others were last told.
	toldVersion, toldView uint64
	toldMembers           []uint64
	toldPeers             protocluster.Members
	toldDrained           bool
}

func (s *steward) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-s.wake:
		}
		timer.Reset(s.step(time.Now()))
	}
}

// step returns how long it may be until the next one.
func (s *steward) step(now time.Time) time.Duration {
	heard := s.hear(now)
	beat := !now.Before(s.nextBeat)
	if beat {
		s.nextBeat = now.Add(relay.BeaconInterval)
	}

	s.mu.Lock()
	s.checkTouch(now, heard)
	s.checkLinks(now, heard)
	s.decideDuty(now, heard)
	s.review()
	var loose []*Mail
	if s.cfg.Standalone || !s.inTouchSince.IsZero() {
		loose = s.advanceMoves(now)
	}
	if s.settled() {
		loose, s.waiting = append(loose, s.waiting...), nil
	}
	s.sendReports(beat)
	strangers, peers, members := s.strangers(heard), s.peerMembers(), s.memberHashes()
	badge, view, empty := s.badge, s.table.Digest(), len(s.active) == 0
	busy := len(s.strays)+len(s.moving) > 0 || !s.unsettled.IsZero() || s.obstacle != nil
	s.mu.Unlock()

	s.sendAll(loose)
	if beat || badge.Version != s.toldVersion || !slices.Equal(members, s.toldMembers) {
		s.cfg.Beacons.Announce(&nodepb.Beacon{ShardState: badge.ShardState, Gossip: s.GossipAddr(), Members: members})
	}
	if s.gossip != nil {
		s.tellPeers(badge, peers, strangers)
	}
	if view != s.toldView {
		s.cfg.Changed()
	}
	s.toldVersion, s.toldView, s.toldMembers = badge.Version, view, members
	if badge.ShardState == nodepb.ShardState_SHARD_STATE_DRAINING && empty && !s.toldDrained {
		s.toldDrained = true
		close(s.drained)
	}
	if busy {
		return min(busyInterval, time.Until(s.nextBeat))
	}
	return time.Until(s.nextBeat)
}

func (s *steward) tellPeers(badge *nodepb.NodeMeta, peers protocluster.Members, strangers []string) {
	if badge.Version != s.toldVersion {
		s.gossip.spreadBadge()
	}
	if !slices.Equal(peers, s.toldPeers) {
		s.toldPeers = peers
		s.transport.setMembers(slices.Clone(peers))
	}
	for _, address := range strangers {
		s.gossip.join(address)
	}
}

// checkTouch notices when others may have taken this member for dead, and when it should so take them.
func (s *steward) checkTouch(now time.Time, heard hearing) {
	omitted := slices.ContainsFunc(heard.others, func(other relay.LastBeacon) bool {
		return other.ShardState == nodepb.ShardState_SHARD_STATE_SERVING && !s.isListedBy(other)
	})
	inTouch := s.cfg.Relay.Fresh(heard.all[s.name].GetClock())
	wasInTouch := !s.inTouchSince.IsZero()
	if (inTouch != wasInTouch || omitted != s.omitted) && !s.cfg.Standalone {
		for _, a := range s.active {
			a.Signal(Doubt{})
		}
	}
	s.omitted = omitted
	if !inTouch {
		s.inTouchSince = time.Time{}
		return
	}
	if !wasInTouch {
		s.inTouchSince = now
	}
	for name, p := range s.peers {
		// A peer that was mute stays so until it is heard. Others get time after any absence of ours.
		silent := now.Sub(heard.all[name].At) > muteAfter
		mute := silent && (p.mute || now.Sub(p.met) > muteAfter && now.Sub(s.inTouchSince) > muteAfter)
		if mute && !p.mute && p.badge.GetShardState() == nodepb.ShardState_SHARD_STATE_SERVING {
			s.cfg.Log.Warn("a shard gossips but is not heard on NATS; taking over its grains", "other", name)
		}
		p.mute = mute
	}
}

// strangers returns the gossip addresses of the shards that beacons show to be apart from this one.
func (s *steward) strangers(heard hearing) (addresses []string) {
	for _, other := range heard.others {
		p := s.peers[other.Node]
		apart := p == nil || p.link.gossipLost || !s.isListedBy(other)
		if apart && !other.Foreign && other.Gossip != "" {
			addresses = append(addresses, other.Gossip)
		}
	}
	return addresses
}

func (s *steward) peerMembers() (members protocluster.Members) {
	for _, p := range s.peers {
		members = append(members, p.member)
	}
	protocluster.SortMembers(members)
	return members
}

func (s *steward) memberHashes() []uint64 {
	hashes := []uint64{xxhash.Sum64String(s.name)}
	for name := range s.peers {
		hashes = append(hashes, xxhash.Sum64String(name))
	}
	slices.Sort(hashes)
	return hashes
}
