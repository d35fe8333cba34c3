package nodepb

import "time"

// Append is one write to a grain's journal.
type Append struct {
	// After is the sequence that the journal must end with, or zero if it must be empty.
	After uint64
	// Record is an encoded Record. It may be empty, and of any size.
	Record []byte
	// Snapshot means that earlier records may be trimmed.
	Snapshot bool
	// Lapses, unless zero, is when this snapshot may be trimmed too. The fence holds without it: an old
	// writer names a sequence that is not there, and one that found no journal has missed nothing.
	Lapses time.Time
}
