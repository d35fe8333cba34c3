package journal

import (
	"context"
	"sync"
)

// blockBits sets how many ids a node leases at a time. Stored worlds depend on it.
const blockBits = 24

// IDs hands out entity ids that no node of the world has used or will use. They are scrambled, so
// that they spread over the directory and do not show how many entities there are.
type IDs struct {
	salt uint64
	// blocks offers the next lease long before the current one runs out.
	blocks chan uint64

	mu        sync.Mutex
	next, end uint64
}

// NewIDs leases a first block of ids, and further ones until ctx ends.
func (s *Store) NewIDs(ctx context.Context) (*IDs, error) {
	first, err := s.lease(ctx)
	if err != nil {
		return nil, err
	}
	ids := &IDs{salt: s.manifest.Salt, blocks: make(chan uint64), next: first << blockBits, end: (first + 1) << blockBits}
	go func() {
		defer close(ids.blocks)
		for {
			block, err := s.lease(ctx)
			if err != nil {
				return
			}
			select {
			case ids.blocks <- block:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ids, nil
}

// lease stores an empty message, whose sequence nobody else gets.
func (s *Store) lease(ctx context.Context) (block uint64, err error) {
	err = s.retry(ctx, func() (err error) {
		block, err = s.publish(ctx, s.prefix+"store.ids", nil)
		if err != nil {
			return err
		}
		// If another store has replaced this one, its sequences count from the start again, and the block may be in use.
		_, err = s.rereadManifest(ctx)
		return err
	})
	return block, err
}

// Next returns a new id, never zero. It waits only if 16 million were taken while NATS was away.
func (ids *IDs) Next() uint64 {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	for {
		if ids.next == ids.end {
			block, open := <-ids.blocks
			if !open {
				panic("journal: out of ids after their context ended")
			}
			ids.next, ids.end = block<<blockBits, (block+1)<<blockBits
		}
		id := scramble(scramble(ids.next^ids.salt) + ids.salt)
		ids.next++
		if id != 0 {
			return id
		}
	}
}

// scramble is the finalizer of SplitMix64, a permutation of all 64-bit numbers. It must never change:
// another permutation could give a new entity the id of a stored one.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
