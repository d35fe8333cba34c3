package viewer

import (
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// keepAlive is how long a client may go without a frame.
	keepAlive = 3 * time.Second
	// nearEighths is the part of a short budget that the foreground's lane may take. An entity that misses its lane
	// must be sent a state, which costs several times as much. So it is the far entities that miss theirs.
	nearEighths = 7
)

// AckEvery returns after how many frames a client acknowledges, which is a few times a second.
func AckEvery(w *world.World) int { return max(1, w.TickRate/4) }

// Start readies the viewer for its first frame, and returns the tick from which frames count.
func (v *Viewer) Start(worldTime time.Time) (tick int64) {
	s := v.shared
	v.lastTick = max(s.Ticks.Last, s.world.TickAt(worldTime)-1)
	v.lastFrameAt = s.up.Now
	v.credit = v.budget() / 2
	v.chooseAnywhere()
	return v.lastTick
}

// budget is in bytes a second. Half a second's worth may be saved up.
func (v *Viewer) budget() int {
	if v.id.IsServer() {
		return v.link.Budget(v.shared.world.Limits.ServerBytesPerSecond)
	}
	return v.link.Budget(v.shared.world.Limits.ClientBytesPerSecond)
}

// update brings the viewer up to date, and reports whether the client can take a frame.
func (v *Viewer) update() (takesFrame bool) {
	s := v.shared
	v.updateSight()
	v.tellViewedMaps()
	v.rankIfDue()
	v.queueEvents()
	// A client that keeps up gets a burst of any size. The bound is for what waits.
	if limit := s.world.Limits.QueuedEventBytes; len(v.events) > limit && v.missedSince != 0 || v.heldEventBytes() > limit {
		v.tooSlow = fmt.Errorf("the calls and notifications that wait for it are past the limit queued_event_bytes, %d", limit)
		return false
	}
	budget := v.budget()
	v.earned = budget * int(s.Ticks.Last+1-s.Ticks.First) / s.world.TickRate
	v.credit = min(budget/2, v.credit+max(1, v.earned))

	// A client that is behind gets no frame, since a kernel's buffer would hide seconds of lag.
	// It later skips to the newest state.
	behind := v.link.CheckBehind(s.up.Now, s.world.TickRate+2*AckEvery(s.world))
	if behind || v.credit <= 0 || v.paused() {
		v.skipFrame(behind)
		return false
	}
	if v.missedSince != 0 {
		v.catchUp()
	}
	return true
}

// promptAck is for a client that acknowledges by the number of frames, and so would not answer one or two large ones
// for a second. Empty frames after a full window make it answer.
func (v *Viewer) promptAck() {
	for v.link.Room() <= 0 && v.link.Unacked() < AckEvery(v.shared.world) {
		v.sendEmptyFrame(v.lastTick)
	}
}

// frameTick returns the tick of the viewer's frame in this round.
func (v *Viewer) frameTick() int64 { return max(v.shared.Ticks.Last, v.lastTick) }

func (v *Viewer) buildFrame() {
	s, tick := v.shared, v.frameTick()
	v.worker.frame.BeginFrame(uint64(tick - v.lastTick))
	emptyLen, room := v.worker.frame.Len(), v.link.Room()
	// What is in sight goes on moving, within a trickle, while new entities fill the window.
	trickle := v.link.Window() / s.world.TickRate
	carried := max(room, trickle)
	v.copyLanes(8*min(v.credit, carried), 8*min(v.earned*nearEighths/8, carried/2))
	v.writeTeamUpdates(8 * min(v.credit, carried))
	if len(v.pending.list) > 0 {
		limit := 8 * min(v.credit, room)
		if v.worker.frame.Len() > max(emptyLen, 8*v.credit) {
			// A further overdraft would cost the client a whole frame, and with it the lanes.
			limit = 0
		}
		v.writePending(tick, limit)
	}
	v.writeStale(tick, 8*min(v.credit, room))
	for _, c := range v.owned.list {
		v.writeCorrection(c, tick)
		v.tellOffsets(c.id, 0)
	}
	if len(v.pending.list) > 0 {
		v.writeRemovals()
	}
	v.finishSyncs()
	if v.worker.frame.Len() > emptyLen || len(v.events) > 0 || s.up.Now.Sub(v.lastFrameAt) >= keepAlive {
		v.sendFrame(tick, v.events)
		v.events = nil
	}
}

// copyLanes takes each lane whole or not at all, the nearest first, until the frame has reached a length in bits.
// Pending states have half of that, so that a busy foreground cannot keep them waiting for ever.
// The foreground may reach nearLimit in any case.
func (v *Viewer) copyLanes(limit, nearLimit int) {
	if len(v.pending.list) > 0 {
		limit /= 2
	}
	for level := range schema.Levels {
		lane, before := v.laneAt(level), v.worker.frame.Len()
		updates := v.copyLane(lane)
		if updates == 0 || v.worker.frame.Len() <= limit || level == schema.Foreground && v.worker.frame.Len() <= nearLimit {
			v.worker.updates += uint64(updates)
		} else {
			v.worker.frame.Truncate(before)
			v.skipLane(lane)
		}
		if lane == table.ServerLane {
			return
		}
	}
}

// copyLane writes the updates that the viewer subscribes to in a lane, and returns how many they are.
func (v *Viewer) copyLane(lane table.Lane) int {
	t, selection := v.table, &v.worker.selection
	if t.Empty(lane) {
		return 0
	}
	selection.Reset(t, lane)
	for i, index := range v.pageIndexes {
		if updated := t.Updated(lane, index); updated != 0 {
			page := &v.pages[i]
			if slots := page.subscribedIn(lane) & updated &^ page.aliased; slots != 0 {
				selection.Add(index, slots)
			}
		}
	}
	updates := selection.CopyTo(&v.worker.frame)
	if len(v.aliases.bySlot) == 0 {
		return updates
	}
	selection.Reset(t, lane)
	for i := range v.pages {
		page := &v.pages[i]
		for slots := page.subscribedIn(lane) & t.Updated(lane, page.index) & page.aliased; slots != 0; slots &= slots - 1 {
			slot := table.FirstSlot(page.index, slots)
			selection.AddAliased(slot, v.aliases.bySlot[slot])
		}
	}
	return updates + selection.CopyTo(&v.worker.frame)
}

// skipLane makes pending every entity whose update in a lane the client does not get.
func (v *Viewer) skipLane(lane table.Lane) {
	for i := range v.pages {
		page := &v.pages[i]
		for missed := page.subscribedIn(lane) & v.table.Updated(lane, page.index); missed != 0; missed &= missed - 1 {
			v.markPending(page, v.table.At(table.FirstSlot(page.index, missed)))
		}
	}
	v.forceEventStates()
}

// skipFrame only notes the round. What the client has missed is worked out once, by catchUp.
func (v *Viewer) skipFrame(behind bool) {
	if v.missedSince == 0 {
		v.missedSince = v.table.Round
		v.forceEventStates()
	}
	if len(v.pending.list) > 2*v.pending.count+table.PageSlots {
		v.pending.compact(&v.worker.spareSets)
	}
	// One large entity can overdraw a small budget for longer than a client waits for a sign of life.
	if !behind && v.shared.up.Now.Sub(v.lastFrameAt) >= keepAlive {
		v.sendEmptyFrame(v.frameTick())
	}
}

// catchUp makes pending every entity that has changed while the client got no frames.
func (v *Viewer) catchUp() {
	v.eachSeen(func(page *seenPage, e *table.Entry) {
		if (e.ChangedIn(v.audience) >= v.missedSince || v.missedTeamField(e)) && page.subscribed&table.Bit(e.Slot) != 0 {
			v.markPending(page, e)
		}
	})
	v.missedSince = 0
}

func (v *Viewer) sendEmptyFrame(tick int64) {
	v.worker.frame.BeginFrame(uint64(tick - v.lastTick))
	v.sendFrame(tick, nil)
}

func (v *Viewer) sendFrame(tick int64, events []byte) {
	s := v.shared
	v.worker.frame.EndFrame()
	v.worker.message = append(v.worker.frame.AppendTo(v.worker.message[:0]), events...)
	v.worker.frames++
	v.lastTick, v.lastFrameAt = tick, s.up.Now
	v.credit -= len(v.worker.message)
	v.worker.bytes += v.link.SendFrame(s.up.Now, v.worker.message)
}
