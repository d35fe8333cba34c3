package gateway

import (
	"log/slog"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const (
	// mostShed is the view's highest level of shedding. The level above it refuses new connections.
	mostShed = 2
	// With fewer clients than fewClients it is the machine that is busy, and turning more away would not help.
	fewClients = 256
	// A level is reached after some seconds of strain and left after more of calm, so that a pause
	// sheds nothing and the level does not swing.
	strainedSeconds = 3
	calmSeconds     = 5
)

// loadGauge turns the view's overruns, the ticks that it has lost, into a level of overload.
type loadGauge struct {
	tickRate int
	log      *slog.Logger

	level          int
	since          time.Time
	overruns       uint64
	strained, calm int
}

// observe reports whether the level has changed.
func (l *loadGauge) observe(now time.Time, overruns uint64) bool {
	if now.Sub(l.since) < time.Second {
		return false
	}
	late := int(overruns - l.overruns)
	l.since, l.overruns = now, overruns
	switch {
	case 4*late >= l.tickRate:
		l.strained, l.calm = l.strained+1, 0
	case 10*late <= l.tickRate:
		l.strained, l.calm = 0, l.calm+1
	default:
		l.strained, l.calm = 0, 0
	}
	switch {
	case l.strained >= strainedSeconds && l.level <= mostShed:
		l.level++
		l.log.Warn("the gateway cannot hold its tick; add gateways", "shedding", min(l.level, mostShed), "refusing_connections", l.level > mostShed)
	case l.calm >= calmSeconds && l.level > 0:
		l.level--
		l.log.Info("the gateway's load has eased", "shedding", l.level)
	default:
		return false
	}
	l.strained, l.calm = 0, 0
	return true
}

const (
	// shedShare is the part of its clients that a gateway sends away each second while its memory is critical.
	shedShare     = 20
	shortOfMemory = "the gateway is near its memory limit; connect again"
)

// mayBeShed spares servers, which may have come to put things right, and clients within the process.
func (c *connection) mayBeShed(identity view.Identity) bool {
	return !c.local && identity.Role != clientpb.Role_ROLE_SERVER
}

// shedClients sends a few clients to other gateways, where they resume. If the process
// were killed for its memory, all would go at once.
func (g *Gateway) shedClients() {
	if !g.config.Memory.Reaches(memory.Critical) {
		return
	}
	connections := g.allConnections()
	left := len(connections)/shedShare + 1
	for _, c := range connections {
		if left > 0 && c.sheddable.Load() {
			left--
			c.sheddable.Store(false)
			c.refuse(causeMemory, shortOfMemory)
		}
	}
}
