package directory

import "github.com/ambit-net/ambit/internal/nodepb"

// maxRollLog bounds how far behind an asker may be and still get only the changes.
const maxRollLog = 4096

// rollLog is the latest joins and leaves of this activation.
type rollLog struct {
	count   uint64
	changes []*nodepb.Session
}

func (l *rollLog) add(user string, joined bool) {
	change := &nodepb.Session{User: user, Phase: gone}
	if joined {
		change.Phase = online
	}
	l.count++
	l.changes = append(l.changes[max(0, len(l.changes)-maxRollLog):], change)
}

func (d *Directory) roll(since *nodepb.Serial) *nodepb.Roll {
	log := &d.presence.log
	roll := &nodepb.Roll{Serial: &nodepb.Serial{Epoch: d.k.Epoch, Count: log.count}}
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
