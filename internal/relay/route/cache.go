package route

import "time"

// maxRemembered and rememberFor bound each generation of a cache.
const (
	maxRemembered = 1 << 16
	rememberFor   = 2 * time.Minute
)

// cache holds what a router has lately learnt, and can learn again. Entities and instances come and go without end,
// so the cache has two generations, and drops the older when the newer is full or old. The zero cache is ready.
type cache[K comparable, V any] struct {
	newer, older map[K]V
	since        time.Time
}

func (c *cache[K, V]) put(now time.Time, key K, value V) {
	if len(c.newer) >= maxRemembered {
		*c = cache[K, V]{older: c.newer, since: now}
	}
	if c.newer == nil {
		c.newer, c.since = map[K]V{}, now
	}
	c.newer[key] = value
}

// age is apart from put, so that a router which has fallen quiet forgets too.
func (c *cache[K, V]) age(now time.Time) {
	if len(c.newer)+len(c.older) > 0 && now.Sub(c.since) > rememberFor {
		*c = cache[K, V]{older: c.newer, since: now}
	}
}

// get returns the zero value for a key that has been forgotten.
func (c *cache[K, V]) get(key K) V {
	if value, found := c.newer[key]; found {
		return value
	}
	return c.older[key]
}
