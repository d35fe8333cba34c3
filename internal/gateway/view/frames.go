package view

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// keepAlive is how long a client may go without a frame.
const keepAlive = 3 * time.Second

// framer is the state of the rounds in which frames are built, and the memory that they reuse.
type framer struct {
	// tick is that of the last round, and at the time of the next.
	tick int64
	at   time.Time
	// deltaTime is that of the newest delta since the last round, in Unix microseconds.
	deltaTime int64
	// statesLeft is what remains of the round's allowance.
	statesLeft int

	bits       wire.Writer
	buffer     []byte
	piece      []byte
	runs       []wire.Run
	ledgers    ledgers
	debts      []*debt
	boxes      []space.Box
	candidates []candidate
	deliveries []delivery
	// eventful holds the slots of the lane's riders for which the present viewer has events this round.
	eventful []uint32
}

// tickSpan is the ticks that a round stands for: several, if the gateway or a client is behind.
type tickSpan struct{ first, last int64 }

// due reports whether something that goes at a rate had a turn in any of the ticks. Asking only of the
// last would starve what always falls on a tick that is missed.
func (t tickSpan) due(w *world.World, phase int64, rate float64) bool {
	for tick := t.last; tick >= t.first; tick-- {
		if w.Due(tick+phase, rate) {
			return true
		}
	}
	return false
}

// ticksAfter goes back a second at most.
func (g *Gateway) ticksAfter(before, tick int64) tickSpan {
	return tickSpan{max(min(before+1, tick), tick+1-int64(g.World.TickRate)), tick}
}

// ackEvery keeps acknowledgements to a few a second.
func ackEvery(w *world.World) int { return max(1, w.TickRate/4) }

func (s *Session) budget() int {
	if s.isServer() {
		return s.gateway.World.Limits.ServerBytesPerSecond
	}
	return s.gateway.World.Limits.ClientBytesPerSecond
}

// burst is how much of the budget may be saved up.
func (s *Session) burst() int { return s.budget() / 2 }

// sendFrames runs a round if one is due, and returns the time of the next. Rounds come a quarter of
// a tick after the groups' ticks, when their deltas are in.
func (g *Gateway) sendFrames() time.Time {
	f, st := &g.frames, &g.stage
	if len(g.sessions)+len(st.placed)+len(st.leaving)+len(st.happenings)+len(g.direct.waiting) == 0 {
		f.at = time.Time{}
		return f.at
	}
	if g.now.Before(f.at) {
		return f.at
	}
	now := g.worldTime()
	if g.timeline.lead > maxLead {
		g.restartTimeline()
		now = g.worldTime()
	}
	phase := g.tickLength() / 4
	tick := g.World.TickAt(now.Add(-phase))
	if !f.at.IsZero() && tick > f.tick+1 {
		g.stats.Overruns += uint64(tick - f.tick - 1)
	}
	if tick > f.tick {
		g.runRound(tick)
	}
	f.at = g.now.Add(g.World.TickStart(f.tick+1).Sub(now) + phase)
	return f.at
}

func (g *Gateway) runRound(tick int64) {
	f := &g.frames
	ticks := g.ticksAfter(f.tick, tick)
	f.tick, f.statesLeft = tick, statesPerSecond/g.World.TickRate
	if f.deltaTime != 0 {
		g.stats.DeliveryDelay, f.deltaTime = g.now.Sub(time.UnixMicro(f.deltaTime)), 0
	}
	g.prepareSurveys()
	g.stage.encodeLanes(ticks)
	g.releaseDirectCalls()
	deliveries := g.prepareEvents()
	sessions := g.sessions
	for i, s := range sessions {
		if i%WarmRun == 0 {
			Warm(sessions[i:min(i+WarmRun, len(sessions))])
		}
		if !s.welcomed || s.ended {
			continue
		}
		g.survey(s)
		g.rankIfDue(s, ticks)
		if g.queueEvents(s, deliveries); !s.ended {
			s.credit = min(s.burst(), s.credit+max(1, s.budget()*int(tick+1-ticks.first)/g.World.TickRate))
			g.sendFrame(s, max(tick, s.lastTick))
			g.promptAck(s)
		}
	}
	clear(deliveries)
	g.stage.endRound()
}

// ready reports whether a client may be sent a frame. One that is behind gets none, since a kernel's
// buffer would hide seconds of lag, and later skips to the newest state.
func (g *Gateway) ready(s *Session) bool {
	window := uint64(g.World.TickRate + 2*ackEvery(g.World))
	behind := s.framesSent-s.framesAcked >= window || s.conn.Congested()
	if !behind {
		s.behindSince = time.Time{}
	} else if s.behindSince.IsZero() {
		s.behindSince = g.now
	}
	return !behind && s.credit > 0
}

func (g *Gateway) sendFrame(s *Session, tick int64) {
	f, st := &g.frames, &g.stage
	if !g.ready(s) {
		g.skipFrame(s, tick)
		return
	}
	if s.missedSince != 0 {
		s.eachSeen(st, func(h *holding, sub *subject) {
			if sub.touchedFor(s.audience) >= s.missedSince && h.aboard&bitOf(sub.Slot) != 0 {
				s.owe(h, sub, st.round)
			}
		})
		s.missedSince = 0
	}
	f.bits.BeginFrame(uint64(tick - s.lastTick))
	empty, room := f.bits.Len(), s.flow.room()
	// What is in view goes on moving, within a trickle, while new entities fill the window.
	trickle := s.flow.window / g.World.TickRate
	g.copyLanes(s, 8*min(s.credit, max(room, trickle)))
	if len(s.debts) > 0 {
		g.payDebts(s, tick, 8*min(s.credit, room))
	}
	for _, p := range s.owned {
		g.compare(s, p, tick)
	}
	if len(s.debts) > 0 {
		g.payRemovals(s)
	}
	s.events = g.finishSyncs(s, s.events)
	if f.bits.Len() == empty && len(s.events) == 0 && g.now.Sub(s.framedAt) < keepAlive {
		return
	}
	g.endFrame(s, tick, s.events)
	s.events = nil
}

func (g *Gateway) endFrame(s *Session, tick int64, events []byte) {
	f := &g.frames
	f.bits.EndFrame()
	f.buffer = append(f.bits.AppendTo(f.buffer[:0]), events...)
	s.lastTick, s.framedAt = tick, g.now
	s.credit -= len(f.buffer)
	s.framesSent++
	s.flow.sent(g.now, len(f.buffer))
	g.stats.Frames++
	g.transmit(s, f.buffer)
}

// promptAck follows a full window with empty frames. A client acknowledges by the number of frames,
// so it would not answer one or two large ones for a second.
func (g *Gateway) promptAck(s *Session) {
	for s.flow.room() <= 0 && len(s.flow.unacked) < ackEvery(g.World) {
		g.frames.bits.BeginFrame(0)
		g.endFrame(s, s.lastTick, nil)
	}
}

func (g *Gateway) skipFrame(s *Session, tick int64) {
	if s.missedSince == 0 {
		s.missedSince = g.stage.round
		g.forceEventDebts(s)
	}
	if len(s.debts) > 2*s.unpaid+pageSlots {
		s.dropPaid()
	}
	// One large entity can overdraw a small budget for longer than a client waits for a sign of life.
	if s.behindSince.IsZero() && g.now.Sub(s.framedAt) >= keepAlive {
		g.frames.bits.BeginFrame(uint64(tick - s.lastTick))
		g.endFrame(s, tick, nil)
	}
}

// forceEventDebts is for a viewer that misses lanes in which this round's events had their state.
func (g *Gateway) forceEventDebts(s *Session) {
	for _, slot := range g.frames.eventful {
		s.owe(s.holdingOf(slot), g.stage.at(slot), g.stage.round).forced = true
	}
}

// copyLanes takes each lane whole or not at all, the nearest first. Debts have half the budget, so
// that a busy foreground cannot keep them waiting for ever.
func (g *Gateway) copyLanes(s *Session, limit int) {
	if len(s.debts) > 0 {
		limit /= 2
	}
	for level := range schema.Levels {
		id, before := s.laneAt(level), g.frames.bits.Len()
		l := &g.stage.lanes[id]
		if count := l.copyTo(&g.frames, id, &s.viewer); count == 0 || g.frames.bits.Len() <= limit {
			g.stats.Updates += uint64(count)
		} else {
			g.frames.bits.Truncate(before)
			g.forgoLane(s, id)
		}
		if id == serverLane {
			return
		}
	}
}

func (g *Gateway) forgoLane(s *Session, id laneID) {
	for i := range s.holdings {
		h := &s.holdings[i]
		for missed := h.riding(id) & g.stage.lanes[id].carried[h.word].slots; missed != 0; missed &= missed - 1 {
			s.owe(h, g.stage.at(lowest(h.word, missed)), g.stage.round)
		}
	}
	g.forceEventDebts(s)
}
