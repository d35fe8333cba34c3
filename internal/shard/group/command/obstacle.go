package command

import "github.com/ambit-net/ambit/internal/shard/group/entity"

// obstructed answers a command whose rules have been undone. The sender repeats the command, and the entity's mark
// has not moved, so the sender's later commands stay behind it. Once the obstacle is overdue the command fails
// instead, which lets those commands through. Promises and internal commands must not be lost, so they never fail.
func (p *Processor) obstructed(r *request, obstacle *entity.Obstacle) {
	r.busy("%v", obstacle)
	r.lockedOut = obstacle.Locked
	if obstacle.Overdue(p.k.Now) && !r.GetPromised() && r.GetInternalCommand() == 0 {
		r.redirect = 0
	}
}

// Destroy destroys an entity and runs its OnDestroy hooks. If it is locked, or a hook is obstructed, Destroy changes nothing.
func (p *Processor) Destroy(e *entity.Entity) *entity.Obstacle {
	if e.Lock() != nil {
		return p.awaitLock(e)
	}
	if len(e.Table.Rules.Destroyed) == 0 {
		p.Handovers.Discard(e)
		return nil
	}
	return p.Store.Undo.Attempt(func() {
		p.Store.Undo.SaveHeader(p.Store.Parent(e))
		for _, member := range e.Tree() {
			p.Store.Undo.SaveHeader(member)
		}
		p.Handovers.Discard(e)
		p.Logic.RunDestroyHooks(e)
	})
}
