package simcluster

import (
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

func (c *Cluster) storeDelay() time.Duration {
	return c.Faults.StoreDelay + c.upTo(c.Faults.StoreJitter)
}

func (c *Cluster) storeError(err error) error {
	if tap := c.config.Taps.StoreError; tap != nil && err != nil {
		return tap(err)
	}
	return err
}

// askStore has serve run at the store until it succeeds. A request that has left is served even if its
// sender dies, but not by a store that has come in the place of the one that it was sent to.
func (r *runner) askStore(writes bool, serve func() error) {
	c, on := r.shard.cluster, &r.shard.node
	if r.finished {
		return
	}
	sent, restarts := !on.isolated && on.mayUseStore(), c.natsRestarts
	c.after(c.storeDelay(), nil, func() {
		err := errStoreRefuses
		if sent && restarts == c.natsRestarts && !c.Faults.StoreDown && (!writes || !c.Faults.StoreFull) {
			err = serve()
		}
		if errors.Is(err, journal.ErrRefused) {
			c.config.Env.Log.Error("cannot run a grain", "grain", r.key, "error", err)
		}
		if err != nil {
			c.after(storeRetry, on, func() { r.askStore(writes, serve) })
		}
	})
}

// answer brings the store's answer back to an activation that still wants it.
func (r *runner) answer(do func()) {
	c := r.shard.cluster
	c.after(c.storeDelay(), &r.shard.node, func() {
		if !r.finished {
			do()
			r.timer.flushSoon()
		}
	})
}

func (r *runner) subject() subject { return r.shard.cluster.subject(r.shard.cluster.store, r.key) }

func (r *runner) load() {
	r.askStore(false, func() error {
		j, err := journal.Read(context.Background(), r.subject())
		err = r.shard.cluster.storeError(err)
		if err != nil {
			return err
		}
		r.answer(func() { r.core.Restore(r.shard.Now(), j.Records, j.LastSeq) })
		return nil
	})
}

func (r *runner) append(write nodepb.Append) {
	c := r.shard.cluster
	if !write.Lapses.IsZero() {
		write.Lapses = c.Now().Add(write.Lapses.Sub(r.shard.Now()))
	}
	r.askStore(true, func() error {
		seq := c.write(r.key, write)
		if c.chance(c.Faults.LostAck) {
			c.after(storeRetry+c.upTo(4*storeRetry), &r.shard.node, func() { r.findOut(write, seq) })
		} else {
			r.answer(func() { r.appended(write, seq) })
		}
		return nil
	})
}

// findOut is for an append whose answer was lost.
func (r *runner) findOut(write nodepb.Append, seq uint64) {
	c := r.shard.cluster
	r.askStore(false, func() error {
		// A writer whose record is no longer the last need not find out that it was taken.
		if c.store.last(r.key) != seq && c.chance(0.5) {
			seq = 0
		}
		r.answer(func() { r.appended(write, seq) })
		return nil
	})
}

// appended takes zero for an append that was fenced.
func (r *runner) appended(write nodepb.Append, seq uint64) {
	r.shard.noteStored(seq)
	if seq == 0 || write.After != 0 {
		r.stored(seq)
		return
	}
	r.askStore(false, func() error {
		if r.shard.cluster.storeError(journal.ConfirmFirst(context.Background(), r.subject())) != nil {
			seq = 0
		}
		r.answer(func() { r.stored(seq) })
		return nil
	})
}

func (r *runner) stored(seq uint64) {
	if seq == 0 {
		r.core.Fenced()
	} else {
		r.core.Stored(r.shard.Now(), seq)
	}
}

func (r *runner) checkFence() {
	r.askStore(false, func() error {
		found, err := journal.Last(context.Background(), r.subject())
		if err != nil {
			return err
		}
		r.answer(func() { r.core.FenceChecked(found.Seq) })
		return nil
	})
}
