package client

import "strings"

// ChunkSize returns the side of a chunk on a map or an instance, in metres. It is zero for an
// unknown map, and until the client has connected.
func (c *Client) ChunkSize(onMap string) float64 {
	pattern, _, _ := strings.Cut(onMap, "/")
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.core.Welcome().GetSchema().GetMaps() {
		if m.GetName() == pattern {
			return m.GetChunkSize()
		}
	}
	return 0
}

// Heading returns the degrees, from +x towards +y, by which the entity's box is turned about z. It
// is zero unless the type names a heading field.
func (e Entity) Heading() float64 {
	defer e.lock().Unlock()
	field := e.e.Type.Heading
	if field == nil {
		return 0
	}
	return field.Float(e.e.Values[field.Index])
}
