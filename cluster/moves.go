package cluster

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// movesAtOnce bounds the grains that are paused for a move.
	movesAtOnce = 8
	// moveLimit is when a move is given up, and the new owner left to load the journal.
	moveLimit = 10 * time.Second
	// firstResend doubles with each sending of a shipment to the same member.
	firstResend = 200 * time.Millisecond
	// timePerByte is added to it, so that a large shipment is not sent again while it is still on its way.
	timePerByte = 50 * time.Nanosecond
)

// move is how far a grain has got on its way to another member. The node's lock guards it.
type move struct {
	began    time.Time
	shipment *nodepb.Migration
	sentTo   string
	sentAt   time.Time
	resend   time.Duration
}

// advanceMoves returns the mail of the grains that are no longer here, to be sent on.
func (n *Node) advanceMoves(now time.Time) (left []*Mail) {
	draining := n.badge.ShardState == nodepb.ShardState_SHARD_STATE_DRAINING
	for a := range n.moving {
		owner, shipment := n.table.Owner(a.Key), a.move.shipment
		switch {
		case now.Sub(a.move.began) > moveLimit:
			n.cfg.Log.Warn("a grain did not finish moving; it will be loaded from its journal", "grain", a.Key)
			left = append(left, n.remove(a)...)
			n.oweReports()
		case shipment == nil:
		case owner == n.name:
			left = append(left, n.remove(a)...)
			n.activate(a.Key, shipment)
		case owner != "":
			n.offer(now, n.peers[owner], &a.move)
		case draining:
			left = append(left, n.remove(a)...)
		}
	}
	if !n.settled() || n.table.Len() == 0 && !draining {
		return left
	}
	for a := range n.strays {
		if len(n.moving) == movesAtOnce {
			break
		}
		if !n.moving[a] {
			n.moving[a], a.move.began = true, now
			a.Signal(Yield{})
		}
	}
	return left
}

func (n *Node) offer(now time.Time, p *peer, m *move) {
	if !n.reaches(p) || m.sentTo == p.name && now.Sub(m.sentAt) < m.resend {
		return
	}
	if m.resend *= 2; m.sentTo != p.name {
		m.resend = firstResend + time.Duration(len(m.shipment.GrainState))*timePerByte
	}
	m.sentTo, m.sentAt = p.name, now
	n.dispatch(p, &nodepb.PeerMessage{Body: &nodepb.PeerMessage_Migration{Migration: m.shipment}})
}

// takeShipment accepts only grains that belong here. So every grain is always in the reports of
// a member that holds it, or on its owner, however the table changes while it travels.
func (n *Node) takeShipment(from string, shipment *nodepb.Migration) {
	var left []*Mail
	defer func() { n.sendAll(left) }()
	n.mu.Lock()
	defer n.mu.Unlock()
	key, p := shipment.Grain, n.peers[from]
	if n.closed || p == nil || n.table.Owner(key) != n.name {
		return
	}
	// The same shipment may come twice, and a member that was frozen still has the grains that it had.
	if a := n.active[key]; a == nil || a.LastSeq.Load() < shipment.LastSeq {
		if a != nil {
			left = n.remove(a)
		}
		n.activate(key, shipment)
	}
	delete(p.held, key)
	n.dispatch(p, &nodepb.PeerMessage{Body: &nodepb.PeerMessage_MigrationAck{MigrationAck: &nodepb.Migration{Grain: key, LastSeq: shipment.LastSeq}}})
}

func (n *Node) takeLanding(landed *nodepb.Migration) {
	n.mu.Lock()
	a := n.active[landed.Grain]
	if a == nil || a.move.shipment == nil || a.move.shipment.LastSeq != landed.LastSeq {
		n.mu.Unlock()
		return
	}
	left := n.remove(a)
	n.mu.Unlock()
	n.cfg.Moved()
	n.sendAll(left)
}
