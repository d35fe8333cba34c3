package entity

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// An operator who asks why an entity did something needs each change with its cause, and a feed has neither. So a
// watched entity has a log, which watchers ask for again and again. The group keeps nothing about a watcher: each
// says how far it has read. A log has a fixed size, so a slow watcher only misses lines, and a lease, so the log
// ends when nobody asks any more. Logs are never stored.

const (
	// WatchLease is how long a log lasts after it was last asked for.
	WatchLease = 10 * time.Second
	// maxWatchLogs bounds the logs of one group, and maxWatchLogBytes the lines of each.
	maxWatchLogs     = 64
	maxWatchLogBytes = 256 << 10
)

// Watches holds the logs of a store's watched entities.
type Watches struct {
	store *Store
	// logs includes those of entities that have left, oldest first.
	logs []*watchLog
}

// watchLog is the log of one stay of an entity in the group.
type watchLog struct {
	*nodepb.WatchLog
	// entity is nil if the log had ended before the group migrated.
	entity *Entity
	until  time.Time
	bytes  int
	// header is what the lines so far say of the entity's header.
	header watchedHeader
	// movedBy is the cause of the last move, and so of a hand-over.
	movedBy Cause
}

// Watched returns the entity with an id if it is watched, and otherwise nil. The entity may just have been destroyed.
func (w *Watches) Watched(id uint64) *Entity {
	for _, log := range slices.Backward(w.logs) {
		if log.GetId() == id && log.GetMovedTo() == "" {
			return log.entity
		}
	}
	return nil
}

func (w *Watches) logOf(e *Entity) *watchLog {
	return w.logs[slices.IndexFunc(w.logs, func(log *watchLog) bool { return log.entity == e })]
}

// begin returns nil if the group has too many logs.
func (w *Watches) begin(e *Entity, lease time.Duration) *watchLog {
	if len(w.logs) >= maxWatchLogs {
		ended := slices.IndexFunc(w.logs, func(log *watchLog) bool { return log.GetEnded() })
		if ended < 0 {
			return nil
		}
		w.logs[ended].close()
		w.logs = slices.Delete(w.logs, ended, ended+1)
	}
	k := w.store.k
	log := &watchLog{
		WatchLog: &nodepb.WatchLog{Id: e.ID, Generation: uint64(e.Generation), Log: uint64(k.Now.UnixNano()) + k.Epoch, Type: e.Type().Name},
		until:    k.Now.Add(lease),
	}
	log.follow(e)
	w.logs = append(w.logs, log)
	return log
}

func (l *watchLog) follow(e *Entity) { l.entity, l.header, e.watched = e, headerOf(e), true }

func (l *watchLog) close() {
	if l.entity != nil {
		l.entity.watched = false
	}
}

// add puts a line in a watched entity's log, and drops the oldest lines if the log is full.
func (w *Watches) add(e *Entity, line *nodepb.WatchLine, cause Cause) {
	line.Time, line.Cause = w.store.k.Now.UnixMicro(), cause.Encode()
	line.Name, line.Text = shorten(line.GetName()), shorten(line.GetText())
	log := w.logOf(e)
	log.Lines = append(log.Lines, line)
	log.bytes += lineBytes(line)
	for log.bytes > maxWatchLogBytes && len(log.Lines) > 1 {
		log.bytes -= lineBytes(log.Lines[0])
		log.Lines[0] = nil
		log.Lines = log.Lines[1:]
		log.First++
	}
}

// addEffect adds a line for something that is taken back if its rule fails. The line then stays, and says so.
func (w *Watches) addEffect(e *Entity, line *nodepb.WatchLine) {
	w.add(e, line, w.store.Cause)
	w.store.Undo.Add(func() { line.Undone = true })
}

// lineBytes is roughly the memory that a line takes.
func lineBytes(line *nodepb.WatchLine) int {
	const overhead = 200
	return overhead + len(line.GetName()) + len(line.GetFrom()) + len(line.GetTo()) + len(line.GetText())
}

// Answer returns the lines that a watcher has yet to read, or no log if the watcher must look for the entity elsewhere.
func (w *Watches) Answer(query *nodepb.Watch, resting bool) *nodepb.QueryResult {
	log, failure := w.find(query)
	if log == nil {
		return &nodepb.QueryResult{Failure: failure}
	}
	log.until = w.store.k.Now.Add(WatchLease)
	var from uint64
	switch {
	case query.GetBegins():
		from = math.MaxUint64
	case query.GetLog() == log.GetLog():
		from = query.GetNext()
	}
	answer := log.part(from)
	answer.Resting = resting
	if !query.Continues(answer) && !log.GetEnded() {
		answer.State = stateOf(log.entity, w.store.k.Name)
		answer.State.Time = w.store.k.Now.UnixMicro()
	}
	return &nodepb.QueryResult{WatchLog: answer}
}

// find returns the oldest log that a watcher can go on with. If there is none, it begins one for an entity that is here.
func (w *Watches) find(query *nodepb.Watch) (*watchLog, *clientpb.Failure) {
	for _, log := range w.logs {
		if log.GetId() == query.GetId() && log.GetGeneration() >= query.GetGeneration() {
			return log, nil
		}
	}
	switch e := w.store.Get(query.GetId()); {
	case e == nil:
		return nil, nil
	case e.watched:
		// A fail-over has taken the entity back to an earlier generation.
		return w.logOf(e), nil
	default:
		log := w.begin(e, WatchLease)
		if log == nil {
			return nil, clientpb.Failf(clientpb.Code_CODE_RATE_LIMITED, "%d entities of its group are being watched already", maxWatchLogs)
		}
		return log, nil
	}
}

// part returns a copy of the log, from a line on or as near to that as the log still reaches.
func (l *watchLog) part(from uint64) *nodepb.WatchLog {
	skipped := min(max(from, l.GetFirst())-l.GetFirst(), uint64(len(l.GetLines())))
	return &nodepb.WatchLog{
		Id: l.GetId(), Generation: l.GetGeneration(), Log: l.GetLog(), Type: l.GetType(), FromArrival: l.GetFromArrival(),
		First: l.GetFirst() + skipped, Lines: slices.Clone(l.GetLines()[skipped:]), Ended: l.GetEnded(), MovedTo: l.GetMovedTo(),
	}
}

// Expire drops the logs that nobody has asked for lately. A group that is not called writes no lines either, so
// this needs no wake-up of its own.
func (w *Watches) Expire() {
	w.logs = slices.DeleteFunc(w.logs, func(log *watchLog) bool {
		// A clock that was set back would otherwise keep the log for that much longer.
		expired := log.until.Sub(w.store.k.Now).Abs() > WatchLease || log.until.Before(w.store.k.Now)
		if expired {
			log.close()
		}
		return expired
	})
}

// Depart passes a watched entity's lease on. Only a watcher renews a lease, so no log outlives its watchers for long.
func (w *Watches) Depart(e *Entity, handover *nodepb.Handover) {
	if e.watched {
		remaining := w.logOf(e).until.Sub(w.store.k.Now)
		handover.WatchLeases = append(handover.WatchLeases, &nodepb.WatchLease{Id: e.ID, Remaining: remaining.Microseconds()})
	}
}

// Arrive begins the logs of a hand-over's watched entities.
func (w *Watches) Arrive(handover *nodepb.Handover) {
	for _, lease := range handover.GetWatchLeases() {
		e := w.store.Get(lease.GetId())
		if e == nil || e.watched {
			continue
		}
		if log := w.begin(e, time.Duration(lease.GetRemaining())*time.Microsecond); log != nil {
			log.FromArrival = true
		}
	}
}

// collect puts the logs in the record of a migration.
func (w *Watches) collect(record *nodepb.Record) {
	for _, log := range w.logs {
		record.WatchLogs = append(record.WatchLogs, log.part(0))
	}
}

func (w *Watches) apply(record *nodepb.Record) {
	for _, migrated := range record.GetWatchLogs() {
		log := &watchLog{WatchLog: migrated, until: w.store.k.Now.Add(WatchLease)}
		for _, line := range log.GetLines() {
			log.bytes += lineBytes(line)
		}
		e := w.store.Get(log.GetId())
		log.Ended = log.GetEnded() || e == nil
		if !log.GetEnded() {
			log.follow(e)
		}
		w.logs = append(w.logs, log)
	}
}

// noteRemoved ends a log. The hooks of an entity that is destroyed may still add lines.
func (w *Watches) noteRemoved(e *Entity) {
	log := w.logOf(e)
	log.Ended, log.MovedTo = true, e.Extra().BoundFor
	if log.GetMovedTo() != "" {
		line := &nodepb.WatchLine{Kind: nodepb.LineHandOver, From: quote(w.store.k.Name), To: quote(log.GetMovedTo())}
		w.add(e, line, cmp.Or(w.store.Cause, log.movedBy))
		return
	}
	w.addEffect(e, &nodepb.WatchLine{Kind: nodepb.LineDestroy})
	w.store.Undo.Add(func() { log.Ended = false })
}
