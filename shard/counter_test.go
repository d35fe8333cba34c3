package shard

import (
	"errors"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/space"
)

// counter is a grain for testing the shell. A command adds one to a stored count, and is answered
// once that is stored. A query adds one to a count that is never stored, and is answered at once.
// Each answer has both counts and the epoch. Three kinds of query have their own use: drop panics,
// open is answered after an alarm, and read_index sends a hand-over to the grain that it names.
type counter struct {
	key               string
	stored, transient uint64
	epoch, lastSeq    uint64
	ticks             uint64

	dirty, appending, migrating bool
	// Answers wait for the next append, wait for the outstanding one, or are ready.
	next, waiting, ready []*nodepb.Envelope
	alarm                *nodepb.Envelope
	wakeAt               time.Time
}

func newCounter(key space.Key, _ grain.Env) (grain.Grain, error) {
	if key.Map == "unknown" {
		return nil, errors.New("no such map")
	}
	return &counter{key: key.String()}, nil
}

func (c *counter) record(transient uint64) *nodepb.Record {
	return &nodepb.Record{Removed: []uint64{c.stored, transient}}
}

func (c *counter) Restore(_ time.Time, records []*nodepb.Record, lastSeq uint64) {
	for _, record := range records {
		c.stored, c.transient = record.Removed[0], record.Removed[1]
	}
	c.lastSeq, c.dirty = lastSeq, true
}

func (c *counter) answer(to *nodepb.Envelope, number uint64) *nodepb.Envelope {
	result := &nodepb.QueryResult{Number: number, Ids: []uint64{c.stored, c.transient}}
	return &nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: to.From, From: c.key, Body: &nodepb.Envelope_QueryResult{QueryResult: result}}
}

func (c *counter) Receive(now time.Time, e *nodepb.Envelope) {
	query := e.GetQuery()
	switch {
	case e.GetCommands() != nil:
		c.stored++
		c.dirty, c.next = true, append(c.next, c.answer(e, e.GetCommands().Sender))
	case e.GetLetters() != nil:
		c.stored++
		c.dirty = true
	case query.GetDrop():
		panic("asked to")
	case query.GetOpen():
		c.alarm, c.wakeAt = c.answer(e, query.Number), now.Add(20*time.Millisecond)
	case query.GetReadIndex() != "":
		letters := &nodepb.Letters{Letters: []*nodepb.Letter{{Body: &nodepb.Letter_Handover{Handover: &nodepb.Handover{}}}}}
		c.ready = append(c.ready, c.answer(e, query.Number),
			&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: query.GetReadIndex(), From: c.key, Body: &nodepb.Envelope_Letters{Letters: letters}})
	case query != nil:
		c.transient++
		c.ready = append(c.ready, c.answer(e, query.Number))
	}
}

func (c *counter) Stored(_ time.Time, seq uint64) {
	if c.lastSeq, c.appending = seq, false; c.epoch == 0 {
		c.epoch = seq
	}
	c.ready, c.waiting = append(c.ready, c.waiting...), nil
}

func (c *counter) FenceChecked(grain.FenceCheck) {}

func (c *counter) Migrate(time.Time) { c.migrating = true }

func (c *counter) Flush(now time.Time) (effects grain.Effects) {
	if c.alarm != nil && !now.Before(c.wakeAt) {
		c.ticks++
		c.ready, c.alarm, c.wakeAt = append(c.ready, c.alarm), nil, time.Time{}
	}
	if c.dirty && !c.appending {
		record, _ := c.record(0).MarshalVT()
		effects.Append = &nodepb.Append{After: c.lastSeq, Record: record, Snapshot: c.stored%4 == 3}
		c.dirty, c.appending, c.waiting, c.next = false, true, c.next, nil
	}
	if c.epoch != 0 {
		effects.Send, c.ready = c.ready, nil
	}
	for _, e := range effects.Send {
		if result := e.GetQueryResult(); result != nil {
			result.Ids = append(result.Ids, c.epoch)
		}
	}
	effects.WakeAt = c.wakeAt
	if c.migrating && !c.appending {
		effects.Stopped, effects.GrainState = true, &nodepb.GrainState{State: c.record(c.transient), LastSeq: c.lastSeq}
	}
	return effects
}

func (c *counter) Stats() grain.Stats {
	return grain.Stats{Entities: int(c.stored), Ticks: c.ticks, SkippedTicks: 2 * c.ticks, Panics: 3 * c.ticks}
}
