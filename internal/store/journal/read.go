package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// This file decides what a journal holds. It makes one attempt and owns no socket or clock, so
// the simulator runs it too. Any error but ErrRefused and ErrFenced means to try again.

// Message is one stored message. The zero value is none.
type Message struct {
	Seq  uint64 `json:"seq"`
	Data []byte `json:"data"`
}

// Subject is the messages of one journal, as JetStream gives them.
//
// JetStream answers "no message found" whenever it fails to read a file, and its check of an append's
// expected sequence takes such a subject for empty. So Last and From may return nothing although
// there is something. Only Count, which comes from an index in memory, proves an absence.
type Subject interface {
	Last(ctx context.Context) (Message, error)
	// From returns the next few messages, starting at a sequence.
	From(ctx context.Context, seq uint64) ([]Message, error)
	Count(ctx context.Context) (int, error)
}

// Entries cuts a record into the messages that store it, with at most size bytes of it in each.
// The writer sets each one's After to the sequence of the message before.
func Entries(a nodepb.Append, size int) []*nodepb.Entry {
	id := rand.Uint64()
	entries := make([]*nodepb.Entry, max(1, (len(a.Record)+size-1)/size))
	for part := range entries {
		entries[part] = &nodepb.Entry{
			Format: nodepb.ClusterLevel, Append: id, After: a.After, Snapshot: a.Snapshot,
			Part: uint32(part), Remaining: uint32(len(entries) - part - 1),
			Data: a.Record[part*size : min((part+1)*size, len(a.Record))],
		}
	}
	return entries
}

// ConfirmFirst checks a message that was stored as a journal's first. When JetStream fails to read a subject, it
// lets such a message through although the journal has others. The writer must then stop, and readers skip the message.
func ConfirmFirst(ctx context.Context, subject Subject) error {
	count, err := subject.Count(ctx)
	if err == nil && count != 1 {
		return ErrFenced
	}
	return err
}

// Last returns a subject's last message, and none only if there is none.
func Last(ctx context.Context, subject Subject) (Message, error) {
	last, err := subject.Last(ctx)
	if err != nil || last.Seq != 0 {
		return last, err
	}
	count, err := subject.Count(ctx)
	if err != nil || count == 0 {
		return Message{}, err
	}
	// The first message may have come between the two questions.
	last, err = subject.Last(ctx)
	if err == nil && last.Seq == 0 {
		return Message{}, ErrUnreadable
	}
	return last, err
}

// Read returns a journal for a grain to go on from. An empty one is proof that the grain is new.
func Read(ctx context.Context, subject Subject) (Journal, error) {
	j, err := ReadUntil(ctx, subject, math.MaxUint64)
	if err == nil && len(j.Buried) > 0 {
		// The grain's next snapshot would delete them.
		return Journal{}, fmt.Errorf("%w: an earlier release failed to read it, and began anew on top of %d records; "+
			"ambit export recovers them, so export the world and import it into a fresh store", ErrRefused, len(j.Buried))
	}
	return j, err
}

// ReadUntil returns a journal as it was when its stream ended at endSeq, provided that nothing has been trimmed since.
func ReadUntil(ctx context.Context, subject Subject, endSeq uint64) (Journal, error) {
	last, err := Last(ctx, subject)
	if err != nil || last.Seq == 0 {
		return Journal{}, err
	}
	var r reader
	if last.Seq <= endSeq {
		if err := r.add(last); err != nil {
			return Journal{}, err
		}
		if r.atSnapshot {
			return r.journal()
		}
		r = reader{}
	}
	if err := r.readThrough(ctx, subject, last.Seq, endSeq); err != nil {
		return Journal{}, err
	}
	if r.gap || r.reclaimed {
		if err := r.confirm(ctx, subject); err != nil {
			return Journal{}, err
		}
	}
	if r.gap {
		return Journal{}, damaged(errors.New("a message is missing"))
	}
	return r.journal()
}

// Salvage returns whatever can still be read of a damaged journal, up to endSeq.
func Salvage(ctx context.Context, subject Subject, endSeq uint64) (Journal, error) {
	var r reader
	err := r.readThrough(ctx, subject, math.MaxUint64, endSeq)
	if err != nil && !errors.Is(err, ErrUnreadable) && !errors.Is(err, ErrDamaged) {
		return Journal{}, err
	}
	return r.journal()
}

// readThrough reads until it has the message at last, or comes to one that is past endSeq.
func (r *reader) readThrough(ctx context.Context, subject Subject, last, endSeq uint64) error {
	for r.last < last {
		messages, err := subject.From(ctx, r.last+1)
		if err != nil {
			return err
		}
		if len(messages) == 0 {
			return ErrUnreadable
		}
		for _, m := range messages {
			if m.Seq > endSeq {
				return r.endBefore(m)
			}
			if err := r.add(m); err != nil {
				return err
			}
		}
	}
	return nil
}

// endBefore notes a gap unless the reader has all that precedes a message.
func (r *reader) endBefore(next Message) error {
	entry, err := decodeEntry(next.Data)
	if err == nil && entry.After != 0 && entry.After != r.last {
		r.noteGap()
	}
	return err
}

// confirm proves that the reader was given every message that there is. Otherwise what looks like a fault in the
// journal may come from a failed read, a replica that is behind, or a trim that overtook the reader.
func (r *reader) confirm(ctx context.Context, subject Subject) error {
	count, err := subject.Count(ctx)
	if err != nil {
		return err
	}
	// Messages past endSeq, or newer than the reading, are in the count too.
	held, last := r.messages, r.last
	for held < count {
		later, err := subject.From(ctx, last+1)
		if err != nil {
			return err
		}
		if len(later) == 0 {
			return ErrUnreadable
		}
		held, last = held+len(later), later[len(later)-1].Seq
	}
	newest, err := subject.Last(ctx)
	if err == nil && (held != count || newest.Seq != last) {
		return errUnsettled
	}
	return err
}
