package simcluster

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/store/journal"
)

// This file carries an activation's requests to the store and back. Package journal judges the answers.

// storeRetry is how long a shard waits before it asks the store again.
const storeRetry = 250 * time.Millisecond

var errStoreRefuses = errors.New("the store cannot be used just now")

func (l *Cluster) storeDelay() time.Duration {
	return l.Faults.StoreDelay + l.upTo(l.Faults.StoreJitter)
}

func (l *Cluster) objection(err error) error {
	if tap := l.config.Taps.StoreError; tap != nil && err != nil {
		return tap(err)
	}
	return err
}

// askStore has serve run at the store until it succeeds. A request that has left is served even if its
// sender dies, but not by a store that has come in the place of the one that it was sent to.
func (a *activation) askStore(writes bool, serve func() error) {
	l, on := a.shard.loom, &a.shard.node
	if a.finished {
		return
	}
	sent, link := !on.isolated && on.trustsStore(), l.storeLink
	l.after(l.storeDelay(), nil, func() {
		err := errStoreRefuses
		if sent && link == l.storeLink && !l.Faults.StoreDown && (!writes || !l.Faults.StoreFull) {
			err = serve()
		}
		if errors.Is(err, journal.ErrRefused) {
			l.config.Env.Log.Error("cannot run a grain", "grain", a.key, "error", err)
		}
		if err != nil {
			l.after(storeRetry, on, func() { a.askStore(writes, serve) })
		}
	})
}

// answer brings the store's answer back to an activation that still wants it.
func (a *activation) answer(do func()) {
	l := a.shard.loom
	l.after(l.storeDelay(), &a.shard.node, func() {
		if !a.finished {
			do()
		}
	})
}

func (a *activation) subject() subject { return a.shard.loom.subject(a.shard.loom.store, a.key) }

func (a *activation) load() {
	a.askStore(false, func() error {
		j, err := journal.Read(context.Background(), a.subject())
		if err = a.shard.loom.objection(err); err != nil {
			return err
		}
		a.answer(func() { a.restore(j.Records, j.LastSeq) })
		return nil
	})
}

func (a *activation) append(write nodepb.Append) {
	l := a.shard.loom
	write.Record, a.appending = bytes.Clone(write.Record), true
	if !write.Lapses.IsZero() {
		write.Lapses = l.Now().Add(write.Lapses.Sub(a.shard.Now()))
	}
	a.askStore(true, func() error {
		seq := l.write(a.key, write)
		if l.chance(l.Faults.LostAck) {
			l.after(storeRetry+l.upTo(4*storeRetry), &a.shard.node, func() { a.findOut(write, seq) })
		} else {
			a.answer(func() { a.appended(write, seq) })
		}
		return nil
	})
}

// findOut is for an append whose answer was lost.
func (a *activation) findOut(write nodepb.Append, seq uint64) {
	l := a.shard.loom
	a.askStore(false, func() error {
		// A writer whose record is no longer the last need not find out that it was taken.
		if l.store.last(a.key) != seq && l.chance(0.5) {
			seq = 0
		}
		a.answer(func() { a.appended(write, seq) })
		return nil
	})
}

// appended takes zero for an append that was fenced.
func (a *activation) appended(write nodepb.Append, seq uint64) {
	a.shard.learn(seq)
	if seq == 0 || write.After != 0 {
		a.stored(seq)
		return
	}
	a.askStore(false, func() error {
		if a.shard.loom.objection(journal.ConfirmFirst(context.Background(), a.subject())) != nil {
			seq = 0
		}
		a.answer(func() { a.stored(seq) })
		return nil
	})
}

// check finds out whether the grain was taken over. One that writes nothing would never be fenced.
func (a *activation) check() {
	expected := a.lastSeq
	a.doubted, a.checking = false, true
	a.askStore(false, func() error {
		found, err := journal.Last(context.Background(), a.subject())
		if err != nil {
			return err
		}
		a.answer(func() {
			a.checking = false
			if found.Seq != expected && !a.appending && a.lastSeq == expected {
				a.retire()
			}
			a.core.stir()
		})
		return nil
	})
}
