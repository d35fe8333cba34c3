package directory

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// An index is a copy of what groups know, and lags behind them. So the directory asks the entity itself before it
// refuses a spawn because of an entry, and before it drops an entry.

// transientFoundFor is how long a transient entity that has been found is taken to exist. A fail-over seldom takes less.
const transientFoundFor = 500 * time.Millisecond

// reach calls send to get a command to an entry's entity, and gives done the outcome. The outcome is not_found only if
// the entity is gone for good, and then the entry is dropped.
func (d *Directory) reach(e *entry, send func(done func(*nodepb.Outcome)), done func(*nodepb.Outcome)) {
	conclude := func(outcome *nodepb.Outcome) {
		if notFound(outcome) {
			d.dropEntry(e)
		}
		done(outcome)
	}
	send(func(outcome *nodepb.Outcome) {
		source, err := space.ParseKey(e.group.Value())
		// Another report may have replaced the entry meanwhile, if only a repeat of the same letter.
		if err != nil || !notFound(outcome) || !d.indexes.live.Has(e) {
			conclude(outcome)
			return
		}
		// The entity's location goes to another partition than its index entry, and may not be there yet.
		// So wait until the group's letters about the entity have arrived, and try once more.
		d.router.Ask(d.k.Now, source, &nodepb.Query{Kind: &nodepb.Query_Registered{Registered: e.id}}, func(result *nodepb.QueryResult) {
			if failure := result.GetFailure(); failure != nil {
				done(&nodepb.Outcome{Failure: failure})
			} else {
				send(conclude)
			}
		})
	})
}

func notFound(outcome *nodepb.Outcome) bool {
	return outcome.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND
}

// dropEntry drops an entry that has proved false, unless a newer report has replaced it.
func (d *Directory) dropEntry(e *entry) {
	if d.indexes.holds(e) {
		removal := e.encode()
		removal.Revision, removal.Removed = removal.GetRevision()+1, true
		d.storeEntry(removal)
	}
}

// confirmAll reports whether all the entries are known to be true, and starts to confirm the rest. A group reports
// the end of a stored entity, so one look is enough. A crash takes a transient entity unreported, so that look goes stale.
func (d *Directory) confirmAll(entries []*entry) bool {
	confirmed := true
	for _, e := range entries {
		if e.foundAt == 0 || e.transient && d.k.Now.Sub(time.UnixMilli(e.foundAt)).Abs() > transientFoundFor {
			confirmed = false
			d.confirm(e)
		}
	}
	return confirmed
}

func (d *Directory) confirm(e *entry) {
	if e.checking {
		return
	}
	e.checking = true
	peek := func(done func(*nodepb.Outcome)) {
		d.router.Peek(d.k.Now, e.id, &nodepb.Command{Role: clientpb.Role_ROLE_SERVER}, done)
	}
	d.reach(e, peek, func(outcome *nodepb.Outcome) {
		e.checking = false
		switch {
		case outcome.GetFailure() != nil:
		case e.outdatedBy(outcome):
			d.dropEntry(e)
		default:
			e.foundAt = d.k.Now.UnixMilli()
			d.held.release(e.index)
		}
	})
}

// outdatedBy reports whether a peek shows that the entity has left the index.
func (e *entry) outdatedBy(peek *nodepb.Outcome) bool {
	header := peek.GetEntity().GetHeader()
	group, _ := space.ParseKey(peek.GetGroup())
	listed := e.index == space.OwnerIndex(header.GetOwner()) || e.index == space.NameIndex(group.Map, header.GetName())
	return !listed && header.GetRevision() > uint64(e.revision)
}
