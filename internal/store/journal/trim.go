package journal

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/internal/process/wait"
)

const (
	queuedTrims = 4096
	// maxLapsing bounds the journals that wait to be deleted. Any more are kept.
	maxLapsing = 1 << 17
)

// trim removes a journal's messages before a sequence.
type trim struct {
	st      *stream
	subject string
	before  uint64
}

// queueTrim drops a trim for which there is no room. The next snapshot makes up for it.
func (s *Store) queueTrim(t trim) { wait.Offer(s.trims, t) }

func (s *Store) trimAt(at time.Time, t trim) {
	if s.lapsing.Add(1) > maxLapsing {
		s.lapsing.Add(-1)
		return
	}
	time.AfterFunc(time.Until(at), func() {
		s.lapsing.Add(-1)
		s.queueTrim(t)
	})
}

func (s *Store) trimBehindSnapshots(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case t := <-s.trims:
			s.pause.waitToTrim(ctx)
			err := s.trim(ctx, t)
			if err != nil && ctx.Err() == nil {
				s.failures.Add(ctx, 1)
				s.cfg.Log.Debug("cannot trim a journal", "subject", t.subject, "error", err)
			}
		}
	}
}

func (s *Store) trim(ctx context.Context, t trim) error {
	// In a stream that has gone back, the snapshot that justifies the trim may be missing.
	if err := s.usable(t.st); err != nil {
		return err
	}
	if t.before > t.st.reached.Load() {
		if err := s.appendMarker(ctx, t.st); err != nil {
			return err
		}
	}
	// To JetStream a sequence of 1 means everything, but a snapshot that follows a message is past that.
	return s.purge(ctx, t.st.name, jetstream.StreamPurgeRequest{Subject: t.subject, Sequence: t.before})
}

// marker is a subject that is no grain's, since no key is empty.
func (st *stream) marker() string { return st.prefix + "%" }

// appendMarker ends a stream with an empty message. When NATS finds the end of a file lost, it drops the messages and
// keeps their sequence, so damage shows as a stream whose last message is absent. A trim that deleted a stream's
// last message would look the same.
func (s *Store) appendMarker(ctx context.Context, st *stream) error {
	seq, err := s.publish(ctx, st.marker(), nil)
	if err != nil {
		return err
	}
	st.reach(seq)
	return s.purge(ctx, st.name, jetstream.StreamPurgeRequest{Subject: st.marker(), Keep: 1})
}

// purge deletes the messages of a subject: those before a sequence, all but the last few, or else all.
func (s *Store) purge(ctx context.Context, stream string, p jetstream.StreamPurgeRequest) error {
	s.writes.Add(ctx, 1)
	return s.request(ctx, "STREAM.PURGE."+stream, p, &apiAnswer{})
}
