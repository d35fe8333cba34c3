package replica

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const (
	repeatInterval = 500 * time.Millisecond
	pinPatience    = time.Second
	// maxKeptEvents bounds the events that wait for the end of a resumption. Beyond it calls are reported early.
	maxKeptEvents = 4096
)

// resumption is the time from a lost connection until the replica is current again. A new gateway sends the whole view
// afresh, and the user should see only what has really changed. So what arrives is collected here, apart from the
// replica that the user reads. Once every lasting command is in force again, finishResume compares the two.
type resumption struct {
	entities        map[uint64]*Entity
	destroyed       map[uint64]bool
	online          map[string]bool
	kept            []*clientpb.Event
	serve, presence repeat
	teleported      bool
	viewedMaps      []string
	// emptyView is among the lasting views until the resumption ends, if awaitAnywhere has put it there.
	emptyView *view
	// pinsUntil is set once the pins have been repeated.
	pinsUntil time.Time
	wakeAt    time.Time
	// steered means that no connection was lost. The gateways have carried the lasting commands over, and say when it ends.
	steered bool
}

func newResumption() *resumption {
	return &resumption{entities: map[uint64]*Entity{}, destroyed: map[uint64]bool{}, online: map[string]bool{}}
}

// repeat is a lasting command that a resumption waits for.
type repeat struct {
	awaited bool
	retryAt time.Time
}

// keep holds an event back until the resumption ends, and reports whether it did. A call that awaits an answer cannot wait.
func (s *resumption) keep(event *clientpb.Event) bool {
	switch kind := event.Kind.(type) {
	case *clientpb.Event_Joined:
		s.online[kind.Joined] = true
	case *clientpb.Event_Left:
		delete(s.online, kind.Left)
	case *clientpb.Event_Called, *clientpb.Event_Written, *clientpb.Event_Carried:
		if event.GetCalled().GetCall() != 0 {
			return false
		}
		s.kept = append(s.kept, event)
	case *clientpb.Event_Predicted:
		if s.steered {
			s.kept = append(s.kept, event)
		}
	}
	return true
}

// dropWritten forgets the events whose field indexes need not fit the entities that the user holds.
func (s *resumption) dropWritten() {
	s.kept = slices.DeleteFunc(s.kept, func(e *clientpb.Event) bool { return e.GetCalled() == nil })
}

func (r *Replica) beginResume() {
	next := newResumption()
	if last := r.resume; last != nil {
		last.dropWritten()
		next.emptyView = last.emptyView
		next.kept, next.destroyed = last.kept, last.destroyed
	}
	r.resume = next
	for _, v := range r.lasting.views {
		*v = view{cmd: v.cmd, reported: v.reported}
	}
}

// internalRequest copies a command for the core to send by itself.
func internalRequest(cmd *clientpb.Command) *request {
	return &request{cmd: &clientpb.Command{Id: cmd.Id, Op: cmd.Op}, internal: true}
}

// repeatLasting puts the lasting commands before those that waited for this connection.
func (r *Replica) repeatLasting() {
	waiting := r.queue.takeAll()
	for _, v := range r.lasting.views {
		r.queue.push(internalRequest(v.cmd))
	}
	for _, cmd := range []*clientpb.Command{r.lasting.serve, r.lasting.presence} {
		if cmd != nil {
			r.queue.push(internalRequest(cmd))
		}
	}
	r.resume.serve.awaited, r.resume.presence.awaited = r.lasting.serve != nil, r.lasting.presence != nil
	for _, req := range waiting {
		// Its patience starts anew if this connection is lost too.
		req.deadline = time.Time{}
		r.queue.push(req)
	}
}

// repeatAnswered takes the outcome of a command that the core sent by itself.
func (r *Replica) repeatAnswered(now time.Time, req *request, failed *clientpb.Failure) {
	code := failed.GetCode()
	temporary := code == clientpb.Code_CODE_UNAVAILABLE || code == clientpb.Code_CODE_UNKNOWN || code == clientpb.Code_CODE_RATE_LIMITED
	var next repeat
	if temporary {
		next = repeat{awaited: true, retryAt: now.Add(repeatInterval)}
	}
	switch op := req.cmd.Op.(type) {
	case *clientpb.Command_View:
		i := r.lasting.view(op.View.GetName())
		if failed == nil || i < 0 || r.lasting.views[i].number != 0 {
			return
		}
		if temporary {
			r.lasting.views[i].retryAt = next.retryAt
		} else {
			r.lasting.views = slices.Delete(r.lasting.views, i, i+1)
		}
	case *clientpb.Command_Serve:
		r.resume.serve = next
	case *clientpb.Command_Presence:
		r.resume.presence = next
	case *clientpb.Command_Pin:
		if failed != nil {
			delete(r.lasting.pins, req.cmd.Id)
		}
	}
}

func (r *Replica) advanceResume(now time.Time) {
	s := r.resume
	if s == nil || s.steered {
		return
	}
	r.retryRepeats(now)
	hasView := r.awaitAnywhere()
	if !hasView || s.serve.awaited || s.presence.awaited || !r.lasting.synced() {
		return
	}
	if s.pinsUntil.IsZero() {
		s.pinsUntil = now.Add(pinPatience)
		maps.DeleteFunc(r.lasting.pins, func(id uint64, _ clientpb.Level) bool { return s.entities[id] == nil })
		for _, id := range slices.Sorted(maps.Keys(r.lasting.pins)) {
			pin := &clientpb.Pin{Level: r.lasting.pins[id]}
			r.queue.push(internalRequest(&clientpb.Command{Id: id, Op: &clientpb.Command_Pin{Pin: pin}}))
		}
	}
	for id, level := range r.lasting.pins {
		if e := s.entities[id]; e != nil && e.Level.Proto() > level && now.Before(s.pinsUntil) {
			s.wakeAt = s.pinsUntil
			return
		}
	}
	r.finishResume()
}

func (r *Replica) retryRepeats(now time.Time) {
	s := r.resume
	s.wakeAt = time.Time{}
	retry := func(at *time.Time, cmd *clientpb.Command) {
		if at.IsZero() || now.Before(*at) {
			s.wakeAt = deadline.Earliest(s.wakeAt, *at)
			return
		}
		if !r.replacing(cmd) {
			*at = time.Time{}
			r.queue.push(internalRequest(cmd))
		}
	}
	for _, v := range r.lasting.views {
		retry(&v.retryAt, v.cmd)
	}
	retry(&s.serve.retryAt, r.lasting.serve)
	retry(&s.presence.retryAt, r.lasting.presence)
}

// replacing reports whether the user has a newer command under way that repeating this one would undo.
func (r *Replica) replacing(cmd *clientpb.Command) bool {
	same := func(req *request) bool {
		newer := req.cmd
		return newer.GetServe() != nil && cmd.GetServe() != nil ||
			newer.GetView() != nil && cmd.GetView() != nil && newer.GetView().Name == cmd.GetView().Name
	}
	return slices.ContainsFunc(r.queue.waiting, same) || slices.ContainsFunc(slices.Collect(maps.Values(r.conn.inFlight)), same)
}

// admitAfterParents allows for a child that was attached, during the resumption, to an entity that came after it.
func (r *Replica) admitAfterParents(fresh *Entity, arrived map[uint64]*Entity) {
	if r.entities[fresh.ID] == fresh {
		return
	}
	chain := []*Entity{fresh}
	for e := fresh; r.entities[e.ID] == nil; chain = append(chain, e) {
		e = arrived[e.Parent]
		if e == nil || r.entities[e.ID] != nil || slices.Contains(chain, e) {
			break
		}
	}
	for _, e := range slices.Backward(chain) {
		r.admit(e)
	}
}

// finishResume reports the differences between the two replicas as if they were one frame.
func (r *Replica) finishResume() {
	s := r.resume
	r.resume, r.link.failures = nil, 0
	r.viewedMaps = s.viewedMaps
	r.lasting.views = slices.DeleteFunc(r.lasting.views, func(v *view) bool { return v == s.emptyView })
	r.batch.begin(s.kept)
	byArrival := func(a, b *Entity) int { return cmp.Compare(a.arrival, b.arrival) }
	for _, fresh := range slices.SortedFunc(maps.Values(s.entities), byArrival) {
		r.admitAfterParents(fresh, s.entities)
	}
	r.report(s.kept)
	for _, user := range slices.Sorted(maps.Keys(s.online)) {
		r.setOnline(user, true)
	}
	for _, user := range slices.Sorted(maps.Keys(r.lasting.online)) {
		r.setOnline(user, s.online[user])
	}
	for _, id := range slices.Sorted(maps.Keys(r.entities)) {
		if s.entities[id] == nil {
			r.remove(r.entities[id], s.destroyed[id])
		}
	}
	r.events = drain(r.events, &r.batch.removes)
	for _, v := range r.lasting.views {
		if !v.reported {
			v.reported = true
			r.emit(Event{Kind: Synced})
		}
	}
	if s.teleported {
		r.emit(Event{Kind: Synced})
	}
	if s.steered {
		r.emit(Event{Kind: Gateway, Text: r.conn.url})
	} else {
		r.emit(Event{Kind: Resumed})
	}
}
