package directory

import "maps"

// A journal is replaced by a snapshot when it has grown, and a Go map keeps its room for ever. So a partition that
// had forgotten a crowd's tombstones, and was then left in peace, would give back neither the store nor the memory.

// shrinkAt is how many entries may remain for each forgotten one when a partition shrinks. The cost of
// a shrink is that of the entries which remain, so this keeps the cost for each forgotten entry constant.
const shrinkAt = 10

// sweep forgets what has expired, and gives the room back if that has come to much.
func (d *Directory) sweep() {
	now := d.k.Now
	d.forgotten += d.locations.sweep(now) + d.indexes.sweep(now) + d.k.Children.ForgetVacant(now)
	d.sessions.sweep(now)
	d.held.sweep(now)
	d.locations.departures = d.locations.departures.recent(now)
	if d.forgotten*shrinkAt <= len(d.locations.byID)+d.indexes.live.Len() {
		return
	}
	d.forgotten = 0
	d.locations.byID, d.indexes.expiring = resized(d.locations.byID), resized(d.indexes.expiring)
	d.sessions.byUser, d.sessions.ended = resized(d.sessions.byUser), resized(d.sessions.ended)
	d.k.Compact()
}

// resized returns a copy with no spare room, which maps.Clone does not.
func resized[K comparable, V any](m map[K]V) map[K]V { return maps.Collect(maps.All(m)) }
