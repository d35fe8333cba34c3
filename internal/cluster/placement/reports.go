package placement

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// AwaitsReports reports whether some peer has yet to say, for the current table, which of this member's grains it holds.
func (c *Core) AwaitsReports(now time.Time) bool {
	return !c.awaitingSince.IsZero() && now.Sub(c.awaitingSince) <= reportTimeout
}

// ReportTo has the next step send a peer a report.
func (c *Core) ReportTo(name string) {
	if p := c.peer(name); p != nil {
		p.reportDue, c.effects.StepSoon = true, true
	}
}

// ReportToAll does so for every peer. Reports may be lost, so it must also be called at intervals.
func (c *Core) ReportToAll() {
	for _, p := range c.peers {
		p.reportDue = true
	}
	c.effects.StepSoon = true
}

func (c *Core) sendReports() {
	var held map[string][]string
	for _, p := range c.peers {
		if !p.reportDue {
			continue
		}
		if held == nil {
			held = c.misplacedByOwner()
		}
		p.reportDue = false
		report := &nodepb.PeerReport{PlacementDigest: c.table.Digest(), Held: held[p.Name], OverridesVersion: c.overrides.version}
		if p.version < c.overrides.version {
			report.Overrides = c.overrides.encode()
		}
		c.send(p, &nodepb.PeerMessage{Body: &nodepb.PeerMessage_PeerReport{PeerReport: report}})
	}
}

func (c *Core) misplacedByOwner() map[string][]string {
	keys := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(c.misplaced)) {
		owner := c.table.Owner(key)
		keys[owner] = append(keys[owner], key)
	}
	return keys
}

// Send adds a message for a peer to the effects.
func (c *Core) Send(to string, message *nodepb.PeerMessage) {
	if p := c.peer(to); p != nil {
		c.send(p, message)
	}
}

func (c *Core) send(to *peer, message *nodepb.PeerMessage) {
	message.From, message.To = c.name, to.Name
	c.effects.Send = append(c.effects.Send, message)
}

func (c *Core) receiveReport(now time.Time, p *peer, report *nodepb.PeerReport) {
	c.receiveOverrides(now, report)
	p.digest, p.version = report.PlacementDigest, report.OverridesVersion
	p.held = make(map[string]bool, len(report.Held))
	for _, key := range report.Held {
		p.held[key] = true
	}
	if p.version != c.overrides.version {
		c.doubtHeld(p)
	}
}

func (p *peer) mayHoldGrains() bool {
	return p.State != nodepb.ShardState_SHARD_STATE_UNSPECIFIED && !p.Offline
}

// checkReports begins or ends the wait for reports.
func (c *Core) checkReports(now time.Time) {
	c.endDoubts()
	missing := slices.ContainsFunc(c.peers, func(p *peer) bool {
		return p.mayHoldGrains() && (p.digest != c.table.Digest() || !p.Reachable)
	})
	switch {
	case missing && c.awaitingSince.IsZero():
		c.awaitingSince = now
	case !missing && !c.awaitingSince.IsZero():
		c.awaitingSince, c.effects.StepSoon = time.Time{}, true
	}
}
