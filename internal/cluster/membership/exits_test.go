package membership

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/relay"
)

func TestTheGrainsOfAMemberThatExitsAreLoadedWithinASecond(t *testing.T) {
	for phase := time.Duration(0); phase < relay.BeaconInterval; phase += stepLength {
		r, members := newRig(t, "a", "b", "c")
		a, c := members[0], members[2]
		r.expectStates(a, grainCount)
		r.run(phase)

		c.stopped, c.exited = true, true
		r.run(time.Second)
		r.expectStates(a, len(c.grains))
		r.until("a forgets c", func() bool { return len(a.peers) == 1 })
		r.expectStates(a, 0)
	}
}

func TestAShardThatRestartsAtTheSameAddressDoesNotHideTheExit(t *testing.T) {
	r, members := newRig(t, "a", "b")
	a, b := members[0], members[1]
	b.stopped, b.exited = true, true
	r.start("b2").address = b.address
	r.run(time.Second)
	r.expect("b has lost its grains", a.peer("b").exit.exited)
}

func TestAMemberThatIsOnlySilentKeepsItsGrains(t *testing.T) {
	for story, fault := range map[string]func(r *rig, b *member){
		"paused":                       func(_ *rig, b *member) { b.stopped = true },
		"reconnecting to NATS":         func(_ *rig, b *member) { b.withoutNATS = true },
		"paused while NATS restarts":   func(_ *rig, b *member) { b.stopped, b.withoutNATS = true, true },
		"paused behind a new firewall": func(_ *rig, b *member) { b.stopped, b.firewalled = true, true },
		"reconnecting behind an old firewall": func(r *rig, b *member) {
			b.firewalled = true
			r.run(10 * time.Second)
			b.withoutNATS = true
		},
	} {
		t.Run(story, func(t *testing.T) {
			r, members := newRig(t, "a", "b")
			a, b := members[0], members[1]
			r.expectStates(a, grainCount)
			fault(r, b)
			for range (relay.Stale - relay.BeaconInterval) / stepLength {
				r.step()
				r.expect("b keeps its share", a.shards() == 2)
			}
			b.stopped, b.withoutNATS, b.firewalled = false, false, false
			r.untilServing(a, b)
			r.expectStates(a, 0)
		})
	}
}

func TestAMemberThatIsWronglyTakenToHaveExitedChecksItsFencesAndServesAgain(t *testing.T) {
	r, members := newRig(t, "a", "b")
	a, b := members[0], members[1]
	b.withoutNATS, b.firewalled = true, true
	r.until("a takes all grains", func() bool { return a.shards() == 1 })

	checksBefore := b.fenceChecks
	b.withoutNATS, b.firewalled = false, false
	r.untilServing(a, b)
	r.expect("b's grains have checked their fences", b.fenceChecks > checksBefore)
}

func TestOneConnectionThatFailsIsNoVerdict(t *testing.T) {
	r, members := newRig(t, "a", "b")
	a, b := members[0], members[1]
	b.stopped, b.withoutNATS = true, true
	for elapsed := time.Duration(0); elapsed+stepLength <= relay.Stale-relay.BeaconInterval; elapsed += stepLength {
		// Every other probe finds the port closed.
		b.firewalled = elapsed/probePause%2 == 0
		r.step()
		r.expect("b keeps its share", a.shards() == 2)
	}
}
