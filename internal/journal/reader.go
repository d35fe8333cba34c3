package journal

import (
	"errors"
	"fmt"

	"github.com/ambit-net/ambit/internal/nodepb"
)

// reader puts a journal's messages back together into records.
type reader struct {
	last    uint64
	records [][]byte
	// whole means that records starts at a snapshot or at the journal's beginning, and has no gap.
	whole bool
	// run is the latest entry of an unfinished record, with the data of all its parts so far.
	// A writer that dies leaves one behind, and it counts for nothing.
	run *nodepb.Entry
}

func (r *reader) add(m message) error {
	entry, err := decodeEntry(m.Data)
	if err != nil {
		return err
	}
	if entry.After != r.last {
		r.whole, r.run = false, nil
	}
	if entry.After == 0 {
		r.whole, r.records = true, nil
	}
	r.last = m.Seq
	run := r.run
	r.run = nil
	if entry.Part > 0 {
		if run == nil || run.Append != entry.Append || run.Part+1 != entry.Part {
			r.whole = false
			return nil
		}
		entry.Data = append(run.Data, entry.Data...)
	}
	switch {
	case entry.Remaining > 0:
		r.run = entry
	case entry.Snapshot:
		r.whole, r.records = true, [][]byte{entry.Data}
	default:
		r.records = append(r.records, entry.Data)
	}
	return nil
}

func (r *reader) decode() ([]*nodepb.Record, error) {
	records := make([]*nodepb.Record, len(r.records))
	for i, data := range r.records {
		records[i] = &nodepb.Record{}
		if err := records[i].UnmarshalVT(data); err != nil {
			return nil, damaged(err)
		}
	}
	return records, nil
}

func decodeEntry(data []byte) (*nodepb.Entry, error) {
	entry := &nodepb.Entry{}
	err := entry.UnmarshalVT(data)
	return entry, checkLevel(entry.Level, err)
}

// checkLevel judges a decoded message. The version comes first, since a newer one may not decode.
func checkLevel(version uint32, decoding error) error {
	switch {
	case version > nodepb.Level:
		return fmt.Errorf("%w: it is in format %d, and this release reads up to %d; upgrade Ambit", ErrRefused, version, nodepb.Level)
	case decoding != nil:
		return damaged(decoding)
	case version == 0:
		return damaged(errors.New("a message has no format version"))
	default:
		return nil
	}
}

func damaged(cause error) error {
	return fmt.Errorf("%w: it is damaged (%w); restore it from a backup", ErrRefused, cause)
}
