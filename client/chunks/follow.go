package chunks

import (
	"slices"

	"github.com/ambit-net/ambit/client"
)

// admit returns an entity's record, or nil if it is not in the replica. Another listener of the
// client may ask about an entity before the tracker has heard of it. It needs mu.
func (t *Tracker) admit(e client.Entity) *tracked {
	if it := t.entities[e]; it != nil {
		return it
	}
	if held, _ := t.client.Entity(e.ID()); held != e {
		return nil
	}
	it := &tracked{entity: e}
	it.locator, it.region = t.measure(e)
	t.entities[e] = it
	t.index(it)
	return it
}

func (t *Tracker) measure(e client.Entity) (Locator, region) {
	onMap, at := e.Map(), e.MapAt()
	size := t.client.ChunkSize(onMap)
	return locate(onMap, at, size), regionOf(e, onMap, at, size, periodsOf(t.client, onMap))
}

func (t *Tracker) add(e client.Entity) {
	t.mu.Lock()
	it := t.admit(e)
	t.mu.Unlock()
	t.notify(it)
}

// follow indexes an entity under the chunks that it overlaps now.
func (t *Tracker) follow(e client.Entity) {
	locator, region := t.measure(e)
	t.mu.Lock()
	it := t.entities[e]
	if it == nil {
		t.mu.Unlock()
		return
	}
	from := it.locator.Chunk
	it.locator = locator
	if region != it.region {
		t.unindex(it)
		it.region = region
		t.index(it)
	}
	t.mu.Unlock()
	if from != locator.Chunk && t.listener.Cross != nil {
		t.listener.Cross(e, from, locator.Chunk)
	}
	t.notify(it)
}

func (t *Tracker) remove(e client.Entity) {
	t.mu.Lock()
	it := t.entities[e]
	if it != nil {
		t.unindex(it)
		delete(t.entities, e)
	}
	t.mu.Unlock()
	t.notify(it)
}

// index needs mu.
func (t *Tracker) index(it *tracked) {
	if it.region.size() > maxIndexed {
		t.oversized = append(t.oversized, it)
		for chunk := range t.loaded {
			if it.region.contains(chunk) {
				it.loadedChunks++
			}
		}
		return
	}
	for chunk := range it.region.chunks {
		t.byChunk[chunk] = append(t.byChunk[chunk], it)
		if t.loaded[chunk] {
			it.loadedChunks++
		}
	}
}

// unindex needs mu.
func (t *Tracker) unindex(it *tracked) {
	it.loadedChunks = 0
	if it.region.size() > maxIndexed {
		t.oversized = without(t.oversized, it)
		return
	}
	for chunk := range it.region.chunks {
		t.byChunk[chunk] = without(t.byChunk[chunk], it)
		if len(t.byChunk[chunk]) == 0 {
			delete(t.byChunk, chunk)
		}
	}
}

func without(list []*tracked, it *tracked) []*tracked {
	i := slices.Index(list, it)
	return slices.Delete(list, i, i+1)
}

// notify calls Show or Hide if what the listener last heard of an entity is no longer so.
func (t *Tracker) notify(it *tracked) {
	if it == nil {
		return
	}
	t.mu.Lock()
	was := it.shown
	it.shown = it.loadedChunks > 0 && !it.concealed
	is := it.shown
	t.mu.Unlock()
	switch {
	case is && !was && t.listener.Show != nil:
		t.listener.Show(it.entity)
	case was && !is && t.listener.Hide != nil:
		t.listener.Hide(it.entity)
	}
}
