package directory

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// These bound how far behind an asker may be and still get only the changes.
const (
	maxRollLog   = 4096
	rollLogLasts = 2 * time.Minute
)

// rollLog is the latest joins and leaves of this activation.
type rollLog struct {
	count   uint64
	changes []*nodepb.Session
	// marked is what count was at markedAt.
	marked   uint64
	markedAt time.Time
}

func (l *rollLog) sweep(now time.Time) {
	if now.Sub(l.markedAt) >= rollLogLasts {
		l.changes = slices.Clone(l.changes[max(0, len(l.changes)-int(l.count-l.marked)):])
		l.marked, l.markedAt = l.count, now
	}
}

func (l *rollLog) add(user string, joined bool) {
	change := &nodepb.Session{User: user, Phase: gone}
	if joined {
		change.Phase = online
	}
	l.count++
	l.changes = append(l.changes[max(0, len(l.changes)-maxRollLog):], change)
}

func (d *Directory) roll(since *nodepb.Serial) *nodepb.PresenceChanges {
	log := &d.presence.log
	roll := &nodepb.PresenceChanges{Serial: &nodepb.Serial{Epoch: d.k.Epoch, Count: log.count}}
	if behind := log.count - since.GetCount(); since.GetEpoch() == d.k.Epoch && behind <= uint64(len(log.changes)) {
		roll.Changes = log.changes[len(log.changes)-int(behind):]
		return roll
	}
	roll.Whole = true
	for _, s := range d.presence.sorted() {
		if s.phase == online {
			roll.Changes = append(roll.Changes, &nodepb.Session{User: s.user, Phase: online})
		}
	}
	return roll
}
