package membership

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

// A member goes from starting to serving, and then back and forth between serving and standby.
// Draining may follow any of these, and is final.
const (
	starting = nodepb.ShardState_SHARD_STATE_UNSPECIFIED
	serving  = nodepb.ShardState_SHARD_STATE_SERVING
	standby  = nodepb.ShardState_SHARD_STATE_STANDBY
	draining = nodepb.ShardState_SHARD_STATE_DRAINING
)

// joinTimeout is how long a new member waits to join others that hold no grains either.
const joinTimeout = 2 * time.Second

var errOffline = errors.New("this shard does not hear its own beacon; NATS is down or overloaded, or denies it the subjects ambit.>")

// Serve lets the member take grains, once it has joined every shard that it hears of.
func (c *Core) Serve(now time.Time) { c.allowedAt = now }

// Drain has the member give up its grains for good.
func (c *Core) Drain(now time.Time) {
	c.setState(draining, errors.New("draining"))
	c.updatePlacement(now)
}

// Close ends the member and its grains. No step may follow.
func (c *Core) Close() {
	c.notReady = errors.New("stopped")
	c.cfg.Placement.Close()
}

// Ready returns nil while the member takes grains, and otherwise why it does not.
func (c *Core) Ready() error { return c.notReady }

func (c *Core) online() bool { return !c.onlineSince.IsZero() }

// listedBy reports whether another shard counts this one as a member.
func (c *Core) listedBy(other relay.LastBeacon) bool {
	return slices.Contains(other.Members, xxhash.Sum64String(c.cfg.Name))
}

// checkSelf notes whether this member is online, and whether all count it in. It reports a change in either,
// since both the start and the end of such a spell may mean that others have taken its grains over.
func (c *Core) checkSelf(now time.Time, online bool, others []relay.LastBeacon) bool {
	omitted := slices.ContainsFunc(others, func(other relay.LastBeacon) bool {
		return other.ShardState == serving && !c.listedBy(other)
	})
	changed := online != c.online() || omitted != c.omitted
	c.omitted = omitted
	if !online {
		c.onlineSince = time.Time{}
	} else if !c.online() {
		c.onlineSince = now
	}
	return changed && !c.cfg.Standalone
}

func (c *Core) setState(state nodepb.ShardState, notReady error) {
	c.notReady = notReady
	if state != c.meta.ShardState {
		c.meta = &nodepb.NodeMeta{Version: c.meta.Version + 1, ShardState: state, Rpc: c.meta.Rpc}
	}
}

func (c *Core) decideState(now time.Time, heardAll bool, others []relay.LastBeacon) {
	switch state := c.meta.ShardState; {
	case state == draining:
	case state == starting:
		c.notReady = c.whyNotStart(now, heardAll, others)
		if c.notReady == nil {
			c.setState(serving, nil)
		}
	case !c.online():
		c.notReady = errOffline
	default:
		c.serveOrStandBy(c.whyStandBy(others))
	}
}

func (c *Core) serveOrStandBy(reason error) {
	if reason != nil {
		if c.meta.ShardState == serving {
			c.cfg.Log.Warn("going on standby", "reason", reason)
		}
		c.setState(standby, reason)
		return
	}
	if c.meta.ShardState == standby {
		c.cfg.Log.Info("taking grains again")
	}
	c.setState(serving, nil)
}

// whyNotStart keeps a new member from taking grains that others hold, in the belief that it is alone.
func (c *Core) whyNotStart(now time.Time, heardAll bool, others []relay.LastBeacon) error {
	switch {
	case c.allowedAt.IsZero():
		return errors.New("starting")
	case !c.online():
		return errOffline
	case !c.cfg.Standalone && !heardAll:
		return errors.New("listening for other shards")
	}
	for _, other := range others {
		holdsGrains := other.ShardState == serving || other.ShardState == draining
		if !holdsGrains && (other.Foreign || now.Sub(c.allowedAt) > joinTimeout) {
			continue
		}
		p := c.peer(other.Node)
		if p == nil || !c.listedBy(other) {
			return c.apartFrom(other)
		}
		if !c.reaches(now, p) {
			return fmt.Errorf("cannot exchange messages with %s, at %s or through NATS; check that it is not overloaded", p.name, p.meta.GetRpc())
		}
	}
	return nil
}

// whyStandBy settles a split cluster.
//
// Two sides that do not count each other in would each run every grain, and fence the other's activations for ever.
// Both still hear all beacons, and each beacon lists its sender's side. So each member can see for itself whether
// another side has the better claim, and the smaller side stops serving.
func (c *Core) whyStandBy(others []relay.LastBeacon) error {
	side := []uint64{xxhash.Sum64String(c.cfg.Name)}
	for _, other := range others {
		if c.peer(other.Node) != nil && c.listedBy(other) {
			side = append(side, xxhash.Sum64String(other.Node))
		}
	}
	for _, other := range others {
		if other.ShardState != serving || c.listedBy(other) || len(other.Members) < len(side) {
			continue
		}
		// Between equal sides, the one that was taken for dead gives way. Failing that, the hashes decide.
		takenForDead := c.peer(other.Node) != nil
		if len(other.Members) > len(side) || takenForDead || slices.Min(other.Members) < slices.Min(side) {
			return c.apartFrom(other)
		}
	}
	return nil
}

// apartFrom tells the operator why this member and another shard are not one cluster.
func (c *Core) apartFrom(other relay.LastBeacon) error {
	switch {
	case other.Foreign:
		return relay.ForeignError(other.Node)
	case c.cfg.Standalone || other.Gossip == "":
		return fmt.Errorf("%s serves this world too, and a standalone shard joins no other; stop one of them", other.Node)
	default:
		return fmt.Errorf("not in one cluster with %s at %s; if this lasts, check that shards reach each other's --gossip by TCP and UDP",
			other.Node, other.Gossip)
	}
}
