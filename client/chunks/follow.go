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
	it.locator, it.region = t.survey(e)
	t.entities[e] = it
	t.listen(it)
	return it
}

func (t *Tracker) survey(e client.Entity) (Locator, region) {
	onMap, at := e.Map(), e.At()
	size := t.client.ChunkSize(onMap)
	return locate(onMap, at, size), regionOf(e, onMap, at, size)
}

func (t *Tracker) add(e client.Entity) {
	t.mu.Lock()
	it := t.admit(e)
	t.mu.Unlock()
	t.tell(it)
}

// follow moves an entity's listeners to the chunks that it overlaps now.
func (t *Tracker) follow(e client.Entity) {
	locator, region := t.survey(e)
	t.mu.Lock()
	it := t.entities[e]
	if it == nil {
		t.mu.Unlock()
		return
	}
	from := it.locator.Chunk
	if it.locator = locator; region != it.region {
		t.unlisten(it)
		it.region = region
		t.listen(it)
	}
	t.mu.Unlock()
	if from != locator.Chunk && t.listener.Cross != nil {
		t.listener.Cross(e, from, locator.Chunk)
	}
	t.tell(it)
}

func (t *Tracker) remove(e client.Entity) {
	t.mu.Lock()
	it := t.entities[e]
	if it != nil {
		t.unlisten(it)
		delete(t.entities, e)
	}
	t.mu.Unlock()
	t.tell(it)
}

// listen needs mu.
func (t *Tracker) listen(it *tracked) {
	if it.region.size() > maxListened {
		t.giants = append(t.giants, it)
		for chunk := range t.loaded {
			if it.region.contains(chunk) {
				it.footholds++
			}
		}
		return
	}
	for chunk := range it.region.chunks {
		t.listeners[chunk] = append(t.listeners[chunk], it)
		if t.loaded[chunk] {
			it.footholds++
		}
	}
}

// unlisten needs mu.
func (t *Tracker) unlisten(it *tracked) {
	it.footholds = 0
	if it.region.size() > maxListened {
		t.giants = without(t.giants, it)
		return
	}
	for chunk := range it.region.chunks {
		if t.listeners[chunk] = without(t.listeners[chunk], it); len(t.listeners[chunk]) == 0 {
			delete(t.listeners, chunk)
		}
	}
}

func without(list []*tracked, it *tracked) []*tracked {
	i := slices.Index(list, it)
	return slices.Delete(list, i, i+1)
}

// tell calls Show or Hide if what the listener last heard of an entity is no longer so.
func (t *Tracker) tell(it *tracked) {
	if it == nil {
		return
	}
	t.mu.Lock()
	was := it.shown
	it.shown = it.footholds > 0 && !it.concealed
	is := it.shown
	t.mu.Unlock()
	switch {
	case is && !was && t.listener.Show != nil:
		t.listener.Show(it.entity)
	case was && !is && t.listener.Hide != nil:
		t.listener.Hide(it.entity)
	}
}
