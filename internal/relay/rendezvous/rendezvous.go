// Package rendezvous says which shard each grain belongs on. Grains come in blocks of neighbours, and rendezvous hashing
// places each block: nodes that know the same shards agree on every block, and a shard that comes or goes moves only its
// own share. An override puts a block, or one grain, on another shard.
// The package knows nothing of how shards are found, or of why there are overrides.
package rendezvous

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Table is a set of shards, and the overrides among them. The zero value is empty, and none ever changes.
type Table struct {
	names  []string
	hashes []uint64
	digest uint64

	overrides map[Unit]string
	version   uint64
}

// New returns the table of the named shards, in whatever order they are given. It has no overrides.
func New(names []string) Table {
	t := Table{names: slices.Sorted(slices.Values(names))}
	for _, name := range t.names {
		hash := xxhash.Sum64String(name)
		t.hashes = append(t.hashes, hash)
		t.digest = Mix(t.digest^hash) + nodepb.ClusterLevel
	}
	return t
}

// With returns the table with other overrides, which the caller must not change afterwards.
// An override that names none of the table's shards has no effect.
func (t Table) With(overrides map[Unit]string, version uint64) Table {
	t.overrides, t.version = overrides, version
	return t
}

// Len counts the shards.
func (t Table) Len() int { return len(t.names) }

// Shards names them in order. The caller must not change the slice.
func (t Table) Shards() []string { return t.names }

// Has reports whether a shard is in the table.
func (t Table) Has(shard string) bool {
	_, found := slices.BinarySearch(t.names, shard)
	return found
}

// Digest is equal for tables of the same shards and the same version of the overrides, at the same cluster level.
func (t Table) Digest() uint64 { return t.digest ^ Mix(t.version) }

// Owner names the shard that a grain belongs on, or nothing if the table is empty.
func (t Table) Owner(key string) string {
	if shard, overridden := t.Override(Grain(key)); overridden {
		return shard
	}
	return t.BlockOwner(Block(key))
}

// BlockOwner names the shard of those grains of a block that have no override of their own.
func (t Table) BlockOwner(block Unit) string {
	if shard, overridden := t.Override(block); overridden {
		return shard
	}
	return t.Home(block)
}

// Override names the shard that an override puts a unit on, if there is such an override.
func (t Table) Override(unit Unit) (shard string, overridden bool) {
	shard, overridden = t.overrides[unit]
	return shard, overridden && t.Has(shard)
}

// Home names the shard that hashing alone picks for a block.
func (t Table) Home(block Unit) string {
	owner, best := "", uint64(0)
	for i, shard := range t.hashes {
		if score := Mix(uint64(block) ^ shard); score >= best {
			owner, best = t.names[i], score
		}
	}
	return owner
}

// Mix is the finalizer of SplitMix64: a permutation in which each bit of x affects all of the result.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
