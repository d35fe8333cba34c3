package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

// startersPatience is how long a new member waits to join others that are also starting.
const startersPatience = 2 * time.Second

// hearing is what the beacons say.
type hearing struct {
	all map[string]relay.LastBeacon
	// others are the living shards but this one.
	others []relay.LastBeacon
}

func (s *steward) hear(now time.Time) hearing {
	heard := hearing{all: s.cfg.Beacons.Shards()}
	for name, sighting := range heard.all {
		if name != s.name && sighting.Alive(now) {
			heard.others = append(heard.others, sighting)
		}
	}
	return heard
}

func (n *Node) isListedBy(other relay.LastBeacon) bool {
	return slices.Contains(other.Members, xxhash.Sum64String(n.name))
}

func (n *Node) setDuty(duty nodepb.ShardState, obstacle error) {
	n.obstacle = obstacle
	if duty != n.badge.ShardState {
		n.badge = &nodepb.NodeMeta{Version: n.badge.Version + 1, ShardState: duty, Rpc: n.badge.Rpc}
		n.review()
		n.oweReports()
	}
}

func (s *steward) decideDuty(now time.Time, heard hearing) {
	duty := s.badge.ShardState
	switch duty {
	case nodepb.ShardState_SHARD_STATE_DRAINING:
	case nodepb.ShardState_SHARD_STATE_UNSPECIFIED:
		if s.obstacle = s.whyNotBegin(now, heard); s.obstacle == nil {
			s.setDuty(nodepb.ShardState_SHARD_STATE_SERVING, nil)
		}
	case nodepb.ShardState_SHARD_STATE_SERVING, nodepb.ShardState_SHARD_STATE_STANDBY:
		if s.inTouchSince.IsZero() {
			s.obstacle = errOutOfTouch
		} else if err := s.whyStandAside(heard); err != nil {
			if duty == nodepb.ShardState_SHARD_STATE_SERVING {
				s.cfg.Log.Warn("standing aside", "reason", err)
			}
			s.setDuty(nodepb.ShardState_SHARD_STATE_STANDBY, err)
		} else {
			if duty == nodepb.ShardState_SHARD_STATE_STANDBY {
				s.cfg.Log.Info("taking grains again")
			}
			s.setDuty(nodepb.ShardState_SHARD_STATE_SERVING, nil)
		}
	}
}

// whyNotBegin keeps a new member from taking grains that others hold, in the belief that it is alone.
func (s *steward) whyNotBegin(now time.Time, heard hearing) error {
	switch {
	case s.allowed.IsZero():
		return errors.New("starting")
	case s.inTouchSince.IsZero():
		return errOutOfTouch
	case !s.cfg.Standalone && !s.cfg.Beacons.DiscoveryDone():
		return errors.New("listening for other shards")
	}
	for _, other := range heard.others {
		holdsGrains := other.ShardState == nodepb.ShardState_SHARD_STATE_SERVING || other.ShardState == nodepb.ShardState_SHARD_STATE_DRAINING
		if !holdsGrains && (other.Foreign || now.Sub(s.allowed) > startersPatience) {
			continue
		}
		p := s.peers[other.Node]
		if p == nil || !s.isListedBy(other) {
			return s.apartFrom(other)
		}
		if !s.reaches(p) {
			return fmt.Errorf("cannot exchange messages with %s, at %s or through NATS; check that it is not overloaded", p.name, p.badge.GetRpc())
		}
	}
	return nil
}

// whyStandAside finds a serving shard that does without this one and has the better claim. Were
// both to go on, each would fence the other's grains for ever.
func (s *steward) whyStandAside(heard hearing) error {
	camp, least := 1, xxhash.Sum64String(s.name)
	for _, other := range heard.others {
		if s.peers[other.Node] != nil && s.isListedBy(other) {
			camp, least = camp+1, min(least, xxhash.Sum64String(other.Node))
		}
	}
	for _, other := range heard.others {
		if other.ShardState != nodepb.ShardState_SHARD_STATE_SERVING || s.isListedBy(other) || len(other.Members) < camp {
			continue
		}
		// Between equals, the one that was given up for dead gives way, or else the hashes decide.
		if len(other.Members) > camp || s.peers[other.Node] != nil || slices.Min(other.Members) < least {
			return s.apartFrom(other)
		}
	}
	return nil
}

func (s *steward) apartFrom(other relay.LastBeacon) error {
	switch {
	case other.Foreign:
		return relay.ForeignError(other.Node)
	case s.cfg.Standalone || other.Gossip == "":
		return fmt.Errorf("%s serves this world too, and a standalone shard joins no other; stop one of them", other.Node)
	default:
		return fmt.Errorf("not in one cluster with %s at %s; if this lasts, check that shards reach each other's --gossip by TCP and UDP",
			other.Node, other.Gossip)
	}
}
