package journal

import (
	"context"
	"time"
)

const (
	queuedTrims = 4096
	// maxLapsing bounds the journals that wait to be deleted. Any more are kept.
	maxLapsing = 1 << 17
)

// trim removes a journal's messages before a sequence.
type trim struct {
	in      *stream
	subject string
	before  uint64
}

func (s *Store) queueTrim(t trim) {
	select {
	case s.trims <- t:
	default: // The next snapshot makes up for it.
	}
}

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
	if err := s.trust(t.in); err != nil {
		return err
	}
	if t.before > t.in.reached.Load() {
		if err := s.mark(ctx, t.in); err != nil {
			return err
		}
	}
	// To JetStream a sequence of 1 means everything, but a snapshot that follows a message is past that.
	return s.purge(ctx, t.in.name, purge{Subject: t.subject, Before: t.before})
}

// marker is a subject that is no grain's, since no key is empty.
func (in *stream) marker() string { return in.prefix + "%" }

// mark ends a stream with an empty message, so that trimming never deletes a stream's last.
// When NATS finds the end of a file lost, it drops the messages and keeps their sequence. A stream
// whose last message is absent has therefore been damaged.
func (s *Store) mark(ctx context.Context, in *stream) error {
	seq, err := s.publish(ctx, in.marker(), nil)
	if err != nil {
		return err
	}
	in.reach(seq)
	return s.purge(ctx, in.name, purge{Subject: in.marker(), Keep: 1})
}

// purge deletes the messages of a subject: those before a sequence, all but the last few, or else all.
type purge struct {
	Subject string `json:"filter"`
	Before  uint64 `json:"seq,omitempty"`
	Keep    uint64 `json:"keep,omitempty"`
}

func (s *Store) purge(ctx context.Context, stream string, p purge) error {
	return s.request(ctx, "STREAM.PURGE."+stream, p, &apiAnswer{})
}
