package membership

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

func TestAMemberThatJoinsTakesItsShareOfGrainsWithTheirState(t *testing.T) {
	r, members := newRig(t, "a", "b")
	a, b := members[0], members[1]
	r.expectStates(a, grainCount)

	// The newcomer hears the others' beacons, but cannot join them yet. It must not believe that it is alone.
	c := r.start("c")
	c.firewalled = true
	r.run(5 * time.Second)
	r.expect("c waits, and says for whom", strings.Contains(c.Ready().Error(), "not in one cluster with a"))

	c.firewalled = false
	r.untilServing(a, b, c)
	r.expect("c has a share", len(c.grains) > 0)
	r.expect("no grain runs twice", len(a.grains)+len(b.grains)+len(c.grains) == grainCount)
	r.expectStates(c, 0)
}

func TestAMemberThatDrainsMigratesEveryGrainBeforeItLeaves(t *testing.T) {
	r, members := newRig(t, "a", "b")
	a, b := members[0], members[1]
	r.expectStates(a, grainCount)

	b.Drain(r.now)
	r.until("a knows that it owns every grain", func() bool { return a.shards() == 1 && !a.cfg.Placement.Busy() })
	r.expect("b still holds some, and gets their mail", len(b.grains) > 0 && !b.drained)
	r.expectStates(a, 0)

	r.until("b is drained", func() bool { return b.drained })
	b.stopped = true
	r.expectStates(a, 0)
	r.until("a forgets b", func() bool { return len(a.peers) == 0 })
}

func TestTheGrainsOfAMemberThatCrashesAreLoadedFromTheirJournals(t *testing.T) {
	r, members := newRig(t, "a", "b", "c")
	a, b, c := members[0], members[1], members[2]
	r.expectStates(a, grainCount)

	c.stopped = true
	r.run(relay.Stale)
	r.expect("c keeps its grains until mail that was meant for it is stale", r.touchAll(a)["unreachable"] == len(c.grains))

	r.untilServing(a, b)
	r.expectStates(a, len(c.grains))
}

func TestAMinorityThatWasTakenForDeadGoesOnStandbyUntilItHasRejoined(t *testing.T) {
	r, members := newRig(t, "a", "b", "c")
	a, b, c := members[0], members[1], members[2]
	c.stopped = true
	r.untilServing(a, b)

	// c thaws. It hears the beacons of a larger side that does not list it, and cannot join that side.
	checksBefore := c.fenceChecks
	c.stopped, c.firewalled = false, true
	r.until("c is on standby", func() bool { return c.Meta().ShardState == standby })
	r.expect("c's grains check their fences", c.fenceChecks > checksBefore)
	r.run(10 * time.Second)
	r.expect("only the majority serves", a.Ready() == nil && b.Ready() == nil && c.Ready() != nil)

	c.firewalled = false
	r.untilServing(a, b, c)
}

func TestMembersThatCannotReachEachOtherGoOnThroughNATS(t *testing.T) {
	r, members := newRig(t, "a", "b")
	a, b := members[0], members[1]
	r.expectStates(a, grainCount)

	b.firewalled = true
	r.run(10 * time.Second)
	rpc, gossip := a.CutLinks()
	r.expect("both links are reported as cut", rpc == 1 && gossip == 1)
	r.expect("b stays a member", a.shards() == 2)

	b.Drain(r.now)
	r.until("b's grains have migrated through NATS", func() bool { return b.drained })
	r.expectStates(a, 0)
}

func TestAMemberThatLosesOnlyNATSLosesItsGrains(t *testing.T) {
	r, members := newRig(t, "a", "b")
	a, b := members[0], members[1]
	r.expectStates(a, grainCount)

	b.withoutNATS = true
	r.untilServing(a)
	r.expect("b says what is wrong", errors.Is(b.Ready(), errOffline))
	r.expectStates(a, len(b.grains))
}

func TestNobodyIsTakenForDeadWhileNATSIsDownForAll(t *testing.T) {
	r, members := newRig(t, "a", "b")
	a, b := members[0], members[1]
	r.expectStates(a, grainCount)

	a.withoutNATS, b.withoutNATS = true, true
	r.run(time.Minute)
	a.withoutNATS, b.withoutNATS = false, false
	r.untilServing(a, b)
	r.expectStates(a, 0)
}

// standbyAmong returns those that go on standby, given whom each counts as members. Each letter is a member.
func standbyAmong(views map[string]string) (names string) {
	for _, name := range strings.Split("abcd", "")[:len(views)] {
		c := New(time.Time{}, Config{Name: name, Log: slog.New(slog.DiscardHandler)})
		var others []relay.LastBeacon
		for other, view := range views {
			if other == name {
				continue
			}
			if strings.Contains(views[name], other) {
				c.peers = append(c.peers, &peer{name: other})
			}
			beacon := &nodepb.Beacon{Node: other, ShardState: serving}
			for _, member := range view {
				beacon.Members = append(beacon.Members, xxhash.Sum64String(string(member)))
			}
			others = append(others, relay.LastBeacon{Beacon: beacon})
		}
		if c.whyStandBy(others) != nil {
			names += name
		}
	}
	return names
}

func TestWhenMembersAreApartOnlyOneSideServes(t *testing.T) {
	for story, c := range map[string]struct {
		views   map[string]string
		standby []string
	}{
		"all agree":          {map[string]string{"a": "abc", "b": "abc", "c": "abc"}, []string{""}},
		"one is cut off":     {map[string]string{"a": "a", "b": "bc", "c": "bc"}, []string{"a"}},
		"one of three thaws": {map[string]string{"a": "abc", "b": "bc", "c": "bc"}, []string{"a"}},
		"one of two thaws":   {map[string]string{"a": "a", "b": "ab"}, []string{"b"}},
		"two halves":         {map[string]string{"a": "ab", "b": "ab", "c": "cd", "d": "cd"}, []string{"ab", "cd"}},
		"each is alone":      {map[string]string{"a": "a", "b": "b", "c": "c"}, []string{"ab", "ac", "bc"}},
	} {
		if got := standbyAmong(c.views); !slices.Contains(c.standby, got) {
			t.Errorf("%s: %q go on standby, want one of %q", story, got, c.standby)
		}
	}
}
