package directory

import (
	"strings"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A gateway polls the indexes of its users' teams, to learn of entities that are far from all its viewers. Those
// indexes seldom change. So each has a digest, and the gateway is sent only the indexes of which it has another digest.

// toggleDigest notes that an entity has joined an index or left it.
func (ix *indexes) toggleDigest(key entryKey) {
	if !strings.HasPrefix(key.index, space.TeamIndex("")) {
		return
	}
	if ix.digests == nil {
		ix.digests = map[string]uint64{}
	}
	ix.digests[key.index] ^= rendezvous.Mix(key.id)
	if ix.digests[key.index] == 0 {
		delete(ix.digests, key.index)
	}
}

// readChanged returns those of some teams' indexes that differ from what a gateway has.
func (d *Directory) readChanged(known *nodepb.TeamIndexes) *nodepb.TeamIndexes {
	changed := &nodepb.TeamIndexes{Epoch: d.k.Epoch}
	for _, theirs := range known.GetIndexes() {
		index := space.TeamIndex(theirs.GetTeam())
		if digest := d.indexes.digests[index]; digest != theirs.GetDigest() {
			changed.Indexes = append(changed.Indexes, &nodepb.TeamIndex{Team: theirs.GetTeam(), Digest: digest, Ids: d.indexes.read(index).GetIds()})
		}
	}
	return changed
}
