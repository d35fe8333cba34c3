package journal

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/nodepb"
)

const (
	// partBytes bounds the part of a record that one message holds.
	partBytes = 256 << 10
	// entryOverhead is room for an entry's other fields and its headers.
	entryOverhead = 256
	queuedTrims   = 4096
	// maxLapsing bounds the journals that wait to be deleted. Any more are kept.
	maxLapsing = 1 << 17
	// appendsAtOnce bounds a node's appends to one stream. More would wait in NATS until they timed out,
	// and their repeats would add to the load that made them late.
	appendsAtOnce = 32
	// unsettledReads is how often a refused writer looks for what came before it. If nothing shows,
	// the journal is shorter than the writer knew it, as after a restore from a backup.
	unsettledReads = 8
)

// errUnsettled means that servers of a NATS cluster have yet to agree.
var errUnsettled = errors.New("JetStream is still replicating the journal")

// Append stores a record and returns the journal's new last sequence. It tries until it knows the
// outcome: any error but ErrFenced means that ctx ended or that the store cannot be used.
func (s *Store) Append(ctx context.Context, key string, a grain.Append) (uint64, error) {
	started := time.Now()
	in, subject := s.locate(key)
	size := partBytes
	if limit := int(s.conn.NATS().MaxPayload()) - entryOverhead; limit > 0 {
		size = min(size, limit)
	}
	entry := &nodepb.Entry{Level: nodepb.Level, Append: rand.Uint64(), After: a.After, Snapshot: a.Snapshot}
	var first uint64
	parts := max(1, (len(a.Record)+size-1)/size)
	for part := range parts {
		entry.Part, entry.Remaining = uint32(part), uint32(parts-part-1)
		entry.Data = a.Record[part*size : min((part+1)*size, len(a.Record))]
		seq, err := s.appendEntry(ctx, in, subject, entry)
		if err != nil {
			return 0, err
		}
		if entry.After = seq; part == 0 {
			first = seq
		}
	}
	s.delay.Record(ctx, time.Since(started).Seconds())
	if a.Snapshot && a.After != 0 {
		s.queueTrim(trim{in, subject, first})
	}
	// The claim that follows is no larger. Were it cut short between two parts, it would need this record.
	if !a.Lapses.IsZero() && len(a.Record) < size/2 {
		s.trimAt(a.Lapses, trim{in, subject, entry.After + 1})
	}
	return entry.After, nil
}

// appendEntry may send an entry many times, since the fence lets at most one copy in.
func (s *Store) appendEntry(ctx context.Context, in *stream, subject string, entry *nodepb.Entry) (seq uint64, err error) {
	data, err := entry.MarshalVT()
	if err != nil {
		return 0, err
	}
	reads := 0
	err = s.persist(ctx, func() error {
		if err := in.appends.Acquire(ctx, 1); err != nil {
			return err
		}
		seq, err = s.publish(ctx, subject, entry.After, data)
		in.appends.Release(1)
		if hasCode(err, codeInFlight) {
			return errUnsettled
		} else if !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
			return err
		}
		// What stands in the way may be a copy whose answer was lost.
		next, err := s.get(ctx, in.name, query{Seq: entry.After + 1, Next: subject})
		if err != nil {
			return err
		}
		if reads++; next.Seq == 0 && reads < unsettledReads {
			return errUnsettled
		}
		if stored, err := decodeEntry(next.Data); err != nil || stored.Append != entry.Append || stored.Part != entry.Part {
			return ErrFenced
		}
		seq = next.Seq
		return nil
	})
	return seq, err
}

// publish stores a message if its subject ends at after.
func (s *Store) publish(ctx context.Context, subject string, after uint64, data []byte) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	fence := nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(after, 10)}}
	ack, err := s.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Header: fence, Data: data}, jetstream.WithRetryAttempts(0))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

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
			// To JetStream a sequence of 1 means everything, but a snapshot that follows a message is past that.
			err := t.in.Purge(ctx, jetstream.WithPurgeSubject(t.subject), jetstream.WithPurgeSequence(t.before))
			if err != nil && ctx.Err() == nil {
				s.failures.Add(ctx, 1)
				s.cfg.Log.Debug("cannot trim a journal", "subject", t.subject, "error", err)
			}
		}
	}
}
