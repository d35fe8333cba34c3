package journal

import (
	"errors"
	"fmt"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Journal is what a grain has stored.
type Journal struct {
	// Records starts at the last snapshot, or else at the journal's beginning.
	Records []*nodepb.Record
	LastSeq uint64
	// Buried holds the records before a false first claim: a shard of cluster level 1 failed to read
	// them, took the grain for new, and went on from nothing.
	Buried []*nodepb.Record
	// AfterGap counts the last of Records that follow a missing message. Only Salvage returns any.
	AfterGap int
}

// reader puts a journal's messages back together into records.
type reader struct {
	last     uint64
	messages int
	records  [][]byte
	buried   [][]byte
	// atSnapshot means that records starts at a snapshot.
	atSnapshot bool
	// gap means that a message is missing. sound counts the records before it.
	gap   bool
	sound int
	// reclaimed means that a message claimed to be the first, and was not.
	reclaimed bool
	// partial is the latest entry of an unfinished record, with the data of all its parts so far.
	// A writer that dies leaves one behind, and it counts for nothing.
	partial *nodepb.Entry
}

func (r *reader) add(m Message) error {
	entry, err := decodeEntry(m.Data)
	if err != nil {
		return err
	}
	previous, partial := r.last, r.partial
	r.last, r.partial = m.Seq, nil
	r.messages++

	falseClaim := entry.After == 0 && previous != 0
	switch {
	case falseClaim && entry.Format > 1:
		// Its writer went no further, because ConfirmFirst failed.
		r.reclaimed = true
		return nil
	case falseClaim:
		r.reclaimed = true
		r.buried = append(r.buried, r.records...)
		r.records, r.sound = nil, 0
	case entry.After != previous:
		r.noteGap()
		partial = nil
	}
	if entry.Part > 0 {
		if partial == nil || partial.Append != entry.Append || partial.Part+1 != entry.Part {
			r.noteGap()
			return nil
		}
		entry.Data = append(partial.Data, entry.Data...)
	}
	switch {
	case entry.Remaining > 0:
		r.partial = entry
	case entry.Snapshot:
		r.records = [][]byte{entry.Data}
		r.atSnapshot, r.gap = true, false
	default:
		r.records = append(r.records, entry.Data)
	}
	return nil
}

func (r *reader) noteGap() {
	if !r.gap {
		r.gap, r.sound = true, len(r.records)
	}
}

func (r *reader) journal() (Journal, error) {
	records, err := decodeRecords(r.records)
	if err != nil {
		return Journal{}, err
	}
	buried, err := decodeRecords(r.buried)
	if err != nil {
		return Journal{}, err
	}
	j := Journal{Records: records, LastSeq: r.last, Buried: buried}
	if r.gap {
		j.AfterGap = len(records) - r.sound
	}
	return j, nil
}

func decodeRecords(encoded [][]byte) ([]*nodepb.Record, error) {
	var records []*nodepb.Record
	for _, data := range encoded {
		record := &nodepb.Record{}
		if err := record.UnmarshalVT(data); err != nil {
			return nil, damaged(err)
		}
		if err := recordShape().check(data); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func decodeEntry(data []byte) (*nodepb.Entry, error) {
	entry := &nodepb.Entry{}
	decoding := entry.UnmarshalVT(data)
	if err := checkLevel(entry.Format, decoding); err != nil {
		return nil, err
	}
	return entry, entryShape().check(data)
}

// checkLevel judges a decoded message. The level comes first, since a newer message may not decode.
func checkLevel(level uint32, decoding error) error {
	switch {
	case level > nodepb.ClusterLevel:
		return fmt.Errorf("%w: it is in format %d, and this release reads up to %d; upgrade Ambit", ErrRefused, level, nodepb.ClusterLevel)
	case decoding != nil:
		return damaged(decoding)
	case level == 0:
		return damaged(errors.New("a message has no format version"))
	default:
		return nil
	}
}
