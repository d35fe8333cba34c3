package entity

import "time"

// A rule cannot block, and yet it may need what the group does not have just now, such as a copy of a neighbour.
// Such a rule is obstructed: it is undone, with every rule that set it off, and whatever ran it tries again later.

// Obstacle is why a rule cannot run to its end just now.
type Obstacle struct { //nolint:errname // It is no failure, and has Error only so that it prints.
	// Cause completes the sentence "the rule waits because".
	Cause string
	// GiveUpAt is when the rule is named in the log, and a client's command fails rather than waits. Zero is never.
	GiveUpAt time.Time
	// Locked is the entity whose lock is in the way, if that is the cause.
	Locked *Entity
	// Rule is filled in by the runtime.
	Rule string
}

func (o *Obstacle) Error() string { return o.Rule + " cannot run, because " + o.Cause }

// Overdue reports whether the obstacle has outlasted its bound.
func (o *Obstacle) Overdue(now time.Time) bool {
	return !o.GiveUpAt.IsZero() && !now.Before(o.GiveUpAt)
}

// Obstruct has all the rules that are running undone when they end, even if the game's code recovers from Unwind.
func (u *UndoLog) Obstruct(obstacle *Obstacle) {
	if u.obstacle == nil {
		u.obstacle = obstacle
	}
}

// Unwind ends the running rule with a panic if it is obstructed. Call it only between two changes.
func (u *UndoLog) Unwind() {
	if u.obstacle != nil {
		panic(u.obstacle)
	}
}

// Obstacle returns what has obstructed the rules that are running, or else the outermost rule that ran last, or nil.
func (u *UndoLog) Obstacle() *Obstacle { return u.obstacle }

// Attempt makes a change that may set off rules. If one of them is obstructed, Attempt undoes the whole change.
func (u *UndoLog) Attempt(change func()) *Obstacle {
	start := u.Begin()
	change()
	obstacle := u.obstacle
	if obstacle != nil {
		u.RollBack(start)
	} else {
		u.Commit()
	}
	return obstacle
}

// Withheld reports whether the entity is in the group where it belongs, and its OnSpawn hooks are obstructed,
// or whether it has outlived its lifetime. Nobody may see or change such an entity.
func (e *Entity) Withheld() bool {
	return e.extra != nil && (e.extra.AwaitsSpawnHooks && e.extra.Destination == "" || e.extra.Outlived)
}

// Withhold keeps a new entity out of the feeds until Reveal. The journal takes the entity as usual.
func (s *Store) Withhold(e *Entity) {
	e.MutableExtra().AwaitsSpawnHooks = true
	e.UpdateAwake()
	s.TouchHeader(e)
	s.FastFeed.remove(e)
	s.SlowFeed.remove(e)
}

// Reveal has the feeds take whole an entity that has awaited its OnSpawn hooks.
func (s *Store) Reveal(e *Entity) {
	e.MutableExtra().AwaitsSpawnHooks = false
	e.UpdateAwake()
	e.fresh |= s.reading &^ journal
	s.TouchHeader(e)
}
