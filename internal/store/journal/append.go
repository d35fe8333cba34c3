package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// partBytes bounds the part of a record that one message holds.
	partBytes = 256 << 10
	// entryOverhead is room for an entry's other fields and its headers.
	entryOverhead = 256
	// appendsAtOnce bounds a node's appends to one stream. More would wait in NATS until they timed out,
	// and their repeats would add to the load that made them late.
	appendsAtOnce = 32
	// unsettledReads is how often a refused writer looks for what came before it. If nothing shows,
	// it gives up as if it were fenced, and the grain is loaded again.
	unsettledReads = 8
)

// errPartTooLarge means that NATS has lowered its limit on a message since the record was cut up.
var errPartTooLarge = fmt.Errorf("%w: %w", ErrRefused, nats.ErrMaxPayload)

// Append stores a record and returns the journal's new last sequence. It tries until it knows the
// outcome: any error but ErrFenced means that ctx ended or that the store cannot be used.
func (s *Store) Append(ctx context.Context, key string, a nodepb.Append) (uint64, error) {
	started := time.Now()
	st, subject := s.locate(key)
	size := s.partSize()
	first, last := uint64(0), a.After
	for _, entry := range Entries(a, size) {
		entry.After = last
		seq, err := s.appendEntry(ctx, st, subject, entry)
		if errors.Is(err, errPartTooLarge) && s.partSize() < size {
			// The parts so far count for nothing.
			a.After = last
			return s.Append(ctx, key, a)
		}
		if err != nil {
			return 0, err
		}
		last = seq
		if entry.Part == 0 {
			first = seq
		}
	}
	s.appended.Store(true)
	s.delay.Record(ctx, time.Since(started).Seconds())
	if a.Snapshot && a.After != 0 {
		s.queueTrim(trim{st: st, subject: subject.name, before: first})
	}
	// The claim that follows is no larger. Were it cut short between two parts, it would need this record.
	if !a.Lapses.IsZero() && len(a.Record) < size/2 {
		s.trimAt(a.Lapses, trim{st: st, subject: subject.name, before: last + 1})
	}
	return last, nil
}

func (s *Store) partSize() int {
	if limit := int(s.conn.NATS().MaxPayload()) - entryOverhead; limit > 0 {
		return min(partBytes, limit)
	}
	return partBytes
}

// appendEntry may send an entry many times, since the fence lets at most one copy in.
func (s *Store) appendEntry(ctx context.Context, st *stream, subject subject, entry *nodepb.Entry) (seq uint64, err error) {
	data, err := entry.MarshalVT()
	if err != nil {
		return 0, err
	}
	reads := 0
	err = s.retryIn(ctx, st, func() error {
		seq, err = s.sendEntry(ctx, st, subject, entry.After, data)
		if !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
			return err
		}
		// What stands in the way may be a copy whose answer was lost.
		next, err := s.get(ctx, st.name, query{Seq: entry.After + 1, Next: subject.name})
		if err != nil {
			return err
		}
		reads++
		if next.Seq == 0 && reads < unsettledReads {
			return errUnsettled
		}
		stored, err := decodeEntry(next.Data)
		if err != nil || stored.Append != entry.Append || stored.Part != entry.Part {
			return ErrFenced
		}
		seq = next.Seq
		return nil
	})
	if err == nil && entry.After == 0 {
		err = s.retryIn(ctx, st, func() error { return ConfirmFirst(ctx, subject) })
	}
	st.reach(seq)
	return seq, err
}

func (s *Store) sendEntry(ctx context.Context, st *stream, subject subject, after uint64, data []byte) (uint64, error) {
	if err := st.appends.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer st.appends.Release(1)
	s.pause.waitToAppend(ctx)
	reached := st.reached.Load()
	seq, err := s.publishAfter(ctx, subject.name, after, data)
	switch {
	case hasCode(err, codeInFlight):
		return 0, errUnsettled
	case errors.Is(err, nats.ErrMaxPayload):
		return 0, errPartTooLarge
	case err == nil && seq <= reached:
		// The stream went back since its last check. This very message may hide that from the next check.
		evidence := compareStream(st.index, reached, seq-1)
		st.health.Store(&health{over: s.connection(), err: evidence, final: true})
		return 0, evidence
	}
	return seq, err
}

// lostRace reports whether a write was refused because another came first.
func lostRace(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, codeInFlight)
}
