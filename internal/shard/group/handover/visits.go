package handover

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Two entities can be attached only in one group. If the new parent is in another group, the entity first leaves
// its old parent and visits that group, and the command follows. The attach may still fail there, or its sender
// may die. So an entity that was attached carries its prior attachment along. Unless the attach succeeds, the
// groups take the entity back to its old parent, wherever that parent is by then.

// visitLasts is how long a visiting entity waits for the attach.
const visitLasts = 2 * time.Second

// visitor is an entity that has a prior attachment to go back to.
type visitor struct {
	entity *entity.Entity
	// at is when the entity gives up waiting for the attach, or tries again to go back.
	at time.Time
	// seeking is set while the old parent is being looked for.
	seeking bool
}

// Visit sends an entity to the group of the parent to which it is about to be attached.
func (m *Manager) Visit(e *entity.Entity, group space.Key) {
	if m.k.Sealed() {
		// The entity cannot leave. The command does not find it in that group, and comes back.
		return
	}
	extra := e.MutableExtra()
	prior := extra.Prior
	if extra.Parent != 0 {
		prior = &nodepb.PriorAttachment{Parent: extra.Parent, Offset: clientpb.PointAt(extra.Offset), RelativeHeading: extra.RelativeHeading}
	}
	m.Store.Detach(e)
	extra.Prior = prior
	m.send(e, group, visiting)
}

// Returning reports whether an entity is on its way back. Commands wait meanwhile, so that none finds the entity loose.
func Returning(e *entity.Entity) bool { return e.Extra().Prior.GetReturning() }

// noteVisitor is for an entity that has arrived or been restored.
func (m *Manager) noteVisitor(e *entity.Entity) {
	if e.Extra().Prior == nil {
		return
	}
	v := &visitor{entity: e, at: m.k.Now}
	if !Returning(e) {
		v.at = v.at.Add(visitLasts)
	}
	m.visitors = append(m.visitors, v)
}

// FailVisit starts an entity on its way back to its prior attachment, if it has one.
func (m *Manager) FailVisit(e *entity.Entity) {
	if e.Extra().Prior == nil || Returning(e) {
		return
	}
	// A copy, since a header that has been sent or saved may share the original.
	prior := e.Extra().Prior.CloneVT()
	prior.Returning = true
	e.MutableExtra().Prior = prior
	m.Store.TouchHeader(e)
	for _, v := range m.visitors {
		if v.entity == e {
			v.at = m.k.Now
		}
	}
}

// ReturnVisitors sends back the visitors whose time is up, and returns when the next one's will be, or zero.
func (m *Manager) ReturnVisitors() (wakeAt time.Time) {
	m.visitors = slices.DeleteFunc(m.visitors, func(v *visitor) bool { return v.entity.Gone() || v.entity.Extra().Prior == nil })
	for _, v := range m.visitors {
		switch {
		case v.seeking:
		case m.k.Now.Before(v.at):
			wakeAt = deadline.Earliest(wakeAt, v.at)
		default:
			m.FailVisit(v.entity)
			m.seekOldParent(v)
		}
	}
	return wakeAt
}

func (m *Manager) seekOldParent(v *visitor) {
	e, prior := v.entity, v.entity.Extra().Prior
	if parent := m.Store.Get(prior.GetParent()); parent != nil {
		m.reattach(e, parent, prior)
		return
	}
	v.seeking = true
	m.Sender.Locate(prior.GetParent(), func(outcome *nodepb.Outcome) {
		v.seeking, v.at = false, m.k.Now.Add(retryAfter)
		there, err := space.ParseKey(outcome.GetGroup())
		switch {
		case e.Gone() || e.Extra().Prior != prior:
		case outcome.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND:
			m.Store.Detach(e)
			m.CheckLater(e)
		case err == nil && there != m.k.Key:
			if there.Map != m.k.Key.Map {
				m.Store.NoteTeleport(e)
			}
			m.send(e, there, visiting)
		}
	})
}

// reattach attaches an entity as it was. If the old parent has meanwhile been attached below the entity,
// that would make a cycle, so the entity stays loose.
func (m *Manager) reattach(e, parent *entity.Entity, prior *nodepb.PriorAttachment) {
	m.Store.Detach(e)
	if m.Store.InTree(parent, e) {
		m.CheckLater(e)
		return
	}
	m.Store.Reattach(e, parent, prior)
	m.DetachWronglyConcealed(e)
}
