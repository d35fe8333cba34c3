package chunks

import (
	"sync"

	"github.com/ambit-net/ambit/client"
)

// maxIndexed is the most chunks under which one entity is indexed. A larger entity is checked at each load instead.
const maxIndexed = 4096

// Listener holds callbacks, any of which may be nil. They run one at a time with the client's own,
// and like those may call the Tracker.
type Listener struct {
	// Show and Hide alternate for each entity, from Show. One that leaves the replica is hidden first.
	Show func(client.Entity)
	Hide func(client.Entity)
	// Cross fires when an entity has come to another chunk, before any Show or Hide that follows.
	Cross func(e client.Entity, from, to Chunk)
}

// Tracker keeps a locator for each entity of a client's replica, and decides which are shown: those
// that overlap a loaded chunk and are not concealed. Its methods may be called from any goroutine.
type Tracker struct {
	client   *client.Client
	listener Listener
	stop     func()

	// mu guards the rest. It is not held while a callback runs.
	mu       sync.Mutex
	entities map[client.Entity]*tracked
	loaded   map[Chunk]bool
	// byChunk has the entities that overlap each chunk, and oversized those that overlap too many.
	byChunk   map[Chunk][]*tracked
	oversized []*tracked
}

type tracked struct {
	entity  client.Entity
	locator Locator
	region  region
	// loadedChunks counts the loaded chunks of the region.
	loadedChunks int
	concealed    bool
	// shown is what the listener was last told.
	shown bool
}

// Track follows a client's entities, present and future. No chunk is loaded at first.
func Track(c *client.Client, listener Listener) *Tracker {
	t := &Tracker{
		client: c, listener: listener,
		entities: map[client.Entity]*tracked{}, loaded: map[Chunk]bool{}, byChunk: map[Chunk][]*tracked{},
	}
	c.Inspect(func() {
		t.stop = c.Listen(client.Listener{
			Add:    t.add,
			Move:   func(e client.Entity, _ client.Motion) { t.follow(e) },
			Wrote:  t.follow,
			Remove: func(e client.Entity, _ bool) { t.remove(e) },
			Change: func(e client.Entity, _ string, _ client.Value) {
				if e.Extent() != (client.Point{}) {
					t.follow(e) // Its heading may have changed.
				}
			},
		})
		for _, e := range c.Entities() {
			t.add(e)
		}
	})
	return t
}

// Close stops following the client, and leaves it open.
func (t *Tracker) Close() { t.stop() }

// Load says that chunks are loaded, and shows the entities that were waiting for them. On a looping map, call it once
// the client has connected, or with wrapped chunks.
func (t *Tracker) Load(chunks ...Chunk) { t.setLoaded(chunks, true) }

// Unload says that chunks are gone, and hides the entities that are left with none.
func (t *Tracker) Unload(chunks ...Chunk) { t.setLoaded(chunks, false) }

// Conceal hides an entity on this client alone, wherever it is, or stops doing so. It has nothing to
// do with the flag that [client.Hide] sets. It lasts while the entity is in the replica.
func (t *Tracker) Conceal(e client.Entity, concealed bool) {
	t.client.Inspect(func() {
		t.mu.Lock()
		it := t.admit(e)
		if it != nil {
			it.concealed = concealed
		}
		t.mu.Unlock()
		t.notify(it)
	})
}

// Shown reports whether an entity should be drawn.
func (t *Tracker) Shown(e client.Entity) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	it := t.entities[e]
	return it != nil && it.shown
}

// Locator returns where an entity is, or false if it is not in the replica.
func (t *Tracker) Locator(e client.Entity) (Locator, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if it := t.entities[e]; it != nil {
		return it.locator, true
	}
	return Locator{}, false
}

func (t *Tracker) setLoaded(chunks []Chunk, loaded bool) {
	t.client.Inspect(func() {
		var touched []*tracked
		t.mu.Lock()
		for _, chunk := range chunks {
			chunk = periodsOf(t.client, chunk.Map).wrap(chunk)
			if t.loaded[chunk] == loaded {
				continue
			}
			change := 1
			if loaded {
				t.loaded[chunk] = true
			} else {
				change = -1
				delete(t.loaded, chunk)
			}
			first := len(touched)
			touched = append(touched, t.byChunk[chunk]...)
			for _, it := range t.oversized {
				if it.region.contains(chunk) {
					touched = append(touched, it)
				}
			}
			for _, it := range touched[first:] {
				it.loadedChunks += change
			}
		}
		t.mu.Unlock()
		for _, it := range touched {
			t.notify(it)
		}
	})
}
