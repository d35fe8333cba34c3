package cluster

import (
	"slices"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/ambit-net/ambit/internal/cluster/membership"
	"github.com/ambit-net/ambit/internal/process/wait"
)

// update runs an event with the cores locked, and carries out what placement then asks.
// The time is read under the lock, so the cores never see it go back.
func (n *Node) update(event func(now time.Time)) {
	n.mu.Lock()
	now := time.Now()
	event(now)
	untaken := n.carryOut(now)
	n.mu.Unlock()
	n.sendAll(untaken)
}

// carryOut returns the mail of the activations that it has stopped. Routing it again takes the lock.
func (n *Node) carryOut(now time.Time) (untaken []*Mail) {
	effects := n.placement.TakeEffects()
	for _, key := range effects.Stop {
		untaken = append(untaken, n.stopActor(key)...)
	}
	for _, migration := range effects.Start {
		n.startActor(migration)
	}
	for _, key := range effects.Migrate {
		n.lookup.active[key].Signal(Migrate{})
	}
	for _, message := range effects.Send {
		n.transmit(n.lookup.peers[message.To], message, n.membership.Stamp(now, message))
	}
	for range effects.Migrated {
		n.cfg.Migrated()
	}
	if effects.StepSoon {
		n.stepSoon()
	}
	return untaken
}

func (n *Node) stepSoon() { wait.Offer(n.wake, struct{}{}) }

// controlLoop is the one goroutine that steps the cores, and tells the other members what has changed.
func (n *Node) controlLoop() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var told protocluster.Members
	for {
		select {
		case <-n.stopped:
			return
		case <-timer.C:
		case <-n.wake:
		}
		effects, peers := n.step()
		if effects.Beacon != nil {
			effects.Beacon.Gossip = n.GossipAddr()
			n.cfg.Beacons.Announce(effects.Beacon)
		}
		if !slices.Equal(peers, told) {
			told = peers
			n.transport.setMembers(slices.Clone(peers))
		}
		if n.gossip != nil {
			n.gossip.carryOut(effects)
		}
		for _, probe := range effects.Probes {
			n.goroutines.Go(func() { n.probe(probe) })
		}
		if effects.TableChanged {
			n.cfg.Changed()
		}
		if effects.Drained {
			close(n.drained)
		}
		timer.Reset(time.Until(effects.WakeAt))
	}
}

// step returns the effects that must be carried out with the cores unlocked, and the peers.
func (n *Node) step() (effects membership.Effects, peers protocluster.Members) {
	var waited []*Mail
	n.update(func(now time.Time) {
		// Online is judged last. A process that is frozen in between then finds itself offline, not its peers silent.
		heard := membership.Heard{Beacons: n.cfg.Beacons.Shards(), Complete: n.cfg.Beacons.DiscoveryDone()}
		heard.Online = n.cfg.Relay.Fresh(heard.Beacons[n.cfg.Relay.Name()].GetClock())
		effects = n.membership.Step(now, heard)

		for _, name := range effects.Left {
			n.removePeer(name)
		}
		for _, p := range n.lookup.peers {
			peers = append(peers, p.member)
		}
		if effects.CheckFences {
			for _, a := range n.lookup.active {
				a.Signal(CheckFence{})
			}
		}
		if !n.placement.AwaitsReports(now) {
			waited, n.lookup.waiting = n.lookup.waiting, nil
		}
	})
	n.sendAll(waited)
	protocluster.SortMembers(peers)
	return effects, peers
}
