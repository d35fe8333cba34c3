package main

import (
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// cause is why an append left when it did.
type cause int

const (
	checkpoint cause = iota
	departure
	arrival
	// proof is an answer to a challenge or to a request to settle, or any other fence check.
	proof
	directory
	causes
)

var causeNames = [causes]string{"checkpoints", "hand-overs, at the source", "hand-overs, at the target", "proofs of the fence", "the directory"}

// appendCounts is what the store has taken.
type appendCounts struct {
	byCause                     [causes]int
	bytes, snapshots, handOvers int
}

// writes counts the appends, and the trim that follows each snapshot.
func (c appendCounts) writes() int {
	sum := c.snapshots
	for _, count := range c.byCause {
		sum += count
	}
	return sum
}

// countAppend takes a record that comes a second or more after its group's last for a checkpoint, whatever it carries.
func (a *arena) countAppend(key string, write nodepb.Append, _ uint64) {
	c, record := &a.counts.appends, &nodepb.Record{}
	if err := record.UnmarshalVT(write.Record); err != nil {
		a.fail(err)
	}
	handOvers := len(slices.DeleteFunc(record.GetPosted(), func(l *nodepb.Letter) bool { return l.GetHandover() == nil }))
	why := proof
	switch {
	case strings.HasPrefix(key, ":"):
		why = directory
	case a.Now().Sub(a.appendedAt[key]) >= time.Second:
		why = checkpoint
	case handOvers > 0:
		why = departure
	case len(record.GetReceived()) > 0 && slices.ContainsFunc(record.GetEntities(), (*nodepb.Entity).GetWhole):
		why = arrival
	}
	a.counts.appendsOf[key]++
	a.appendedAt[key] = a.Now()
	c.byCause[why]++
	c.bytes += len(write.Record)
	c.handOvers += handOvers
	if write.Snapshot {
		c.snapshots++
	}
}
