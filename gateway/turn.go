package gateway

import (
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
)

// WithCore gives a tool one turn at the gateway's core. No frame is built meanwhile, so it must be brief.
func (g *Gateway) WithCore(use func(now time.Time, core *view.Gateway)) {
	now := g.core.enter()
	defer g.core.leave(now)
	use(now, g.core.view)
}
