package directory

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// A gateway needs to know who is online only while a server watches. Unlike a group's changes, joins and leaves are not
// published on a feed. A feed is pushed, so it needs a lease, a subscription, and a way to notice and mend a lost delta.
// Presence can wait a moment, so the gateway polls: it names the last change that it has, and gets all later
// ones or else the whole set. A lost answer leaves no gap, since the next poll asks for the same again.

// These bound how far behind an asker may be and still get only the changes.
const (
	maxPresenceLog   = 4096
	presenceLogLasts = 2 * time.Minute
)

// presenceLog is the latest joins and leaves of this activation.
type presenceLog struct {
	count   uint64
	changes []*nodepb.Session
	// sweptCount is what count was at sweptAt. The next sweep drops the changes up to there.
	sweptCount uint64
	sweptAt    time.Time
}

func (l *presenceLog) sweep(now time.Time) {
	if now.Sub(l.sweptAt) >= presenceLogLasts {
		l.changes = slices.Clone(l.changes[max(0, len(l.changes)-int(l.count-l.sweptCount)):])
		l.sweptCount, l.sweptAt = l.count, now
	}
}

func (l *presenceLog) add(user string, joined bool) {
	change := &nodepb.Session{User: user, Phase: gone}
	if joined {
		change.Phase = online
	}
	l.count++
	l.changes = append(l.changes[max(0, len(l.changes)-maxPresenceLog):], change)
}

func (d *Directory) presenceSince(since *nodepb.Serial) *nodepb.PresenceChanges {
	log := &d.sessions.presence
	out := &nodepb.PresenceChanges{Serial: &nodepb.Serial{Epoch: d.k.Epoch, Count: log.count}}
	if behind := log.count - since.GetCount(); since.GetEpoch() == d.k.Epoch && behind <= uint64(len(log.changes)) {
		out.Changes = log.changes[len(log.changes)-int(behind):]
		return out
	}
	out.Whole = true
	for _, s := range grain.InKeyOrder(d.sessions.byUser) {
		if s.Phase == online {
			out.Changes = append(out.Changes, &nodepb.Session{User: s.User, Phase: online})
		}
	}
	return out
}
