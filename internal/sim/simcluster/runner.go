package simcluster

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/activation"
	"github.com/ambit-net/ambit/internal/world/space"
)

// maxMail bounds a mailbox, and the mail that a shard keeps while it awaits reports.
const maxMail = 8192

// runner is the simulated shell around one activation's core.
type runner struct {
	shard *Shard
	key   string
	core  *activation.Core
	timer *timer
	mail  []*nodepb.Envelope
	// finished means that the core has ended, or that the shard has stopped it.
	finished bool
	// offered means that it has ended with a state for its next shard.
	offered bool
}

// start activates a grain, unless the world has no such grain.
func (s *Shard) start(from *nodepb.Migration) {
	key, err := space.ParseKey(from.Grain)
	if err != nil {
		s.placement.Retire(from.Grain)
		return
	}
	g, err := activation.NewGrain(key, s.env)
	if err != nil {
		s.placement.Retire(from.Grain)
		return
	}
	r := &runner{shard: s, key: from.Grain, core: activation.New(g)}
	r.timer = s.cluster.newTimer(&s.node, r.flush)
	s.active[r.key] = r
	if r.core.Resume(s.Now(), from.GrainState) {
		r.timer.flushSoon()
	} else {
		s.checkLoaded(r.key)
		r.load()
	}
}

// stop drops a grain with whatever it has not stored, and sends its mail on.
func (s *Shard) stop(key string) {
	r := s.active[key]
	if r == nil {
		return // The world has no such grain.
	}
	delete(s.active, key)
	r.finished = true
	for _, envelope := range r.mail {
		s.send(envelope)
	}
}

func (r *runner) receive(envelope *nodepb.Envelope) {
	if len(r.mail) < maxMail {
		r.mail = append(r.mail, envelope)
		r.timer.flushSoon()
	}
}

func (r *runner) flush() time.Time {
	if r.finished {
		return time.Time{}
	}
	now := r.shard.Now()
	if r.core.TakesMail() {
		for _, envelope := range r.mail {
			r.core.Receive(now, envelope)
		}
		clear(r.mail)
		r.mail = r.mail[:0]
	}
	effects := r.core.Flush(now)
	for _, envelope := range effects.Send {
		if envelope.GetRoute() == nodepb.Route_ROUTE_SERVICE {
			r.shard.callService(envelope)
		} else {
			r.shard.send(envelope)
		}
	}
	if effects.Append != nil {
		r.append(*effects.Append)
	}
	if effects.CheckFence {
		r.checkFence()
	}
	if effects.End != nil {
		r.end(effects.End)
	}
	return effects.WakeAt
}

func (r *runner) end(end *activation.End) {
	s := r.shard
	r.finished, r.offered = true, end.GrainState != nil
	// Nothing may rely on the backoff, and a grain that restarts at once meets more of a short fault.
	backoff := end.Backoff
	if backoff > 0 && s.cluster.chance(0.5) {
		backoff = 0
	}
	s.cluster.after(backoff, &s.node, func() {
		switch {
		case s.active[r.key] != r:
		case end.GrainState != nil:
			s.placement.Offer(&nodepb.Migration{Grain: r.key, LastSeq: r.core.LastSeq(), GrainState: end.GrainState})
		default:
			s.placement.Retire(r.key)
		}
		s.carryOut()
	})
}
