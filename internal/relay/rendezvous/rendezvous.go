// Package rendezvous places grains on shards by rendezvous hashing: nodes that know the same shards
// agree on every grain, and a shard that comes or goes moves only its own share.
// It knows nothing of how shards are found.
package rendezvous

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Table is a set of shards. The zero value is empty, and none ever changes.
type Table struct {
	names  []string
	hashes []uint64
	digest uint64
}

// New returns the table of the named shards, in whatever order they are given.
func New(names []string) Table {
	t := Table{names: slices.Sorted(slices.Values(names))}
	for _, name := range t.names {
		hash := xxhash.Sum64String(name)
		t.hashes = append(t.hashes, hash)
		t.digest = Mix(t.digest^hash) + nodepb.ClusterLevel
	}
	return t
}

// Len counts the shards.
func (t Table) Len() int { return len(t.names) }

// Digest is equal for tables of the same shards, at the same cluster level.
func (t Table) Digest() uint64 { return t.digest }

// Owner names the shard that a grain belongs on, or nothing if the table is empty.
func (t Table) Owner(key string) string {
	hash := xxhash.Sum64String(key)
	owner, best := "", uint64(0)
	for i, shard := range t.hashes {
		if score := Mix(hash ^ shard); score >= best {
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
