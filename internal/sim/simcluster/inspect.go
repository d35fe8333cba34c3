package simcluster

import "github.com/ambit-net/ambit/internal/gateway/inspect"

// Inspect lends out the gateway's inspector, and sends what that has asked.
func (g *Gateway) Inspect(use func(*inspect.Inspector)) {
	use(g.view.Inspector(g.Now()))
	g.timer.flushSoon()
}
