package entity

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Ticks, timers, lifetimes and speeds go by the wall clock. That clock may be stepped, and an entity brings times with it
// from the clock of its last shard. If those times were left as they are, the entity would stand still until
// the clock caught up, and an honest owner would seem too fast.

const (
	// NoticeableSkew is more than a letter takes to travel, so it tells of clocks that disagree.
	NoticeableSkew = 250 * time.Millisecond
	// restoreGrace is how long an owner has to bring a restored entity up to date.
	restoreGrace = 2 * time.Second
)

// ResumeRestored takes up an entity that the journal has restored.
func (s *Store) ResumeRestored(e *Entity) {
	if s.k.Inactive() || s.stoppedCleanly {
		// The group may have gone idle, or migrated, by a clock that was ahead of this one.
		if skew := s.k.Now.Sub(time.UnixMicro(s.restedAt)); skew <= -NoticeableSkew && e.extra != nil {
			e.shiftClock(skew)
			s.SetTravelledBy(e, e.extra.TravelledBy)
		}
	} else if e.Extra().TravelledBy != 0 {
		// The owner has moved on during the fail-over, so max_speed starts afresh. A group that was idle or has migrated
		// gets no such allowance: players can bring either about, by standing still or by gathering.
		s.SetTravelledBy(e, 0)
	}
	if state := e.Extra().Logic; state.GetValidatedAt() != nil {
		state.ValidatedAt, state.ValidatedTime = nil, s.k.Now.Add(restoreGrace).UnixMicro()
	}
	s.resume(e)
}

// ResumeInLetter is ResumeRestored for an entity whose hand-over has yet to be acknowledged.
func (s *Store) ResumeInLetter(sent *nodepb.Entity) {
	if !s.stoppedCleanly {
		sent.Header.TravelledBy = 0
	} else if skew := s.k.Now.Sub(time.UnixMicro(s.restedAt)); skew <= -NoticeableSkew {
		ShiftTimes(&sent.Header.TravelledBy, sent.GetLogicState(), skew)
	}
}

// ResumeArrived takes up an entity of the hand-over that is being taken.
func (s *Store) ResumeArrived(e *Entity) {
	e.shiftClock(s.k.Skew)
	s.resume(e)
}

func (s *Store) resume(e *Entity) {
	e.UpdateAwake()
	s.clampClock(e)
	s.resumeLifetime(e)
	if s.k.World.Logic != nil {
		s.Timers.add(e)
	}
}

// ClockStepped restates the times of all entities after the wall clock has jumped ahead by step.
func (s *Store) ClockStepped(step time.Duration) {
	s.Timers.entries, s.lifetimes.entries = nil, nil
	for e := range s.All() {
		if e.extra != nil {
			e.shiftClock(step)
			s.clampClock(e)
			s.Timers.add(e)
			s.queueLifetime(e)
			s.SetTravelledBy(e, e.extra.TravelledBy)
		}
	}
}

// SetTravelledBy has the next checkpoint store the time. Viewers have no use for it.
func (s *Store) SetTravelledBy(e *Entity, micros int64) {
	e.MutableExtra().TravelledBy = micros
	e.headerChanged |= s.readersOf(e) & journal
	s.TouchStored(e)
}

func (e *Entity) shiftClock(skew time.Duration) {
	if skew.Abs() >= NoticeableSkew && e.extra != nil {
		ShiftTimes(&e.extra.TravelledBy, e.extra.Logic, skew)
	}
}

// ShiftTimes restates an entity's times for a clock that is ahead by skew.
func ShiftTimes(travelledBy *int64, state *nodepb.LogicState, skew time.Duration) {
	if *travelledBy != 0 {
		*travelledBy += skew.Microseconds()
	}
	if state.GetValidatedTime() != 0 {
		state.ValidatedTime += skew.Microseconds()
	}
	if state.GetBornAt() != 0 {
		state.BornAt += skew.Microseconds()
	}
	for _, timer := range state.GetTimers() {
		timer.Due += skew.Microseconds()
	}
}

// clampClock brings back to the present whatever an entity is said to have done in the future.
func (s *Store) clampClock(e *Entity) {
	if e.Extra().TravelledBy > s.k.Now.Add(NoticeableSkew).UnixMicro() {
		// The shard that noted this time has crashed, and another has sent the entity on.
		e.extra.TravelledBy = 0
	}
	state := e.Extra().Logic
	if state == nil {
		return
	}
	tick := s.k.World.TickAt(s.k.Now)
	state.Tick = min(state.GetTick(), tick)
	state.BornAt = min(state.GetBornAt(), s.k.Now.UnixMicro())
	state.ValidatedTime = min(state.GetValidatedTime(), s.k.Now.Add(restoreGrace).UnixMicro())
	for _, inputs := range state.GetInputs() {
		inputs.Tick, inputs.UsedUntil = min(inputs.GetTick(), tick), min(inputs.GetUsedUntil(), tick)
	}
}
