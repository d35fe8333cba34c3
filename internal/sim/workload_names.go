package sim

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

var contestedNames = []string{"king", "queen"}

// names is the workload of servers that compete for a few names, from different groups.
type names struct {
	unchecked
	*history
	doomed map[uint64]bool
}

func startNames(h *history) workload {
	n := &names{history: h, doomed: map[uint64]bool{}}
	for _, w := range h.servers {
		h.every(500*time.Millisecond, func() { n.command(w) })
	}
	return n
}

func (n *names) command(w *witness) {
	name := pick(n.trial, contestedNames...)
	switch holder := n.holder(name); {
	case holder == nil || n.chance(0.3):
		n.issue(w, &attempt{}, n.spawnNamed(name), ignore)
	case n.chance(0.3):
		w.do(move(holder.id, n.inYard()), ignore)
	default:
		n.doomed[holder.id] = true
		n.issue(w, &attempt{}, destroy(holder.id), ignore)
	}
}

func (n *names) spawnNamed(name string) *clientpb.Command {
	command := spawn("Crate", yard, n.inYard(), "")
	command.GetSpawn().Name = name
	return command
}

// holder returns the stored entity that has a name, or nil.
func (n *names) holder(name string) *entity {
	for _, ent := range n.oracle.living {
		if ent.header.GetName() == name {
			return ent
		}
	}
	return nil
}

func (n *names) mayEnd(ent *entity) bool { return n.doomed[ent.id] }

func (n *names) stored() { n.checkNames() }

// checkNames wants each name on a map to have one entity. It is for histories that teleport none with a name.
func (h *history) checkNames() {
	holders := map[[2]string]uint64{}
	for _, id := range sortedKeys(h.oracle.living) {
		ent := h.oracle.living[id]
		place := [2]string{ent.group.Map, ent.header.GetName()}
		if other := holders[place]; other != 0 && ent.header.GetName() != "" {
			h.fail(twinned, "both %x and %x are %s", other, id, place)
		}
		holders[place] = id
	}
}

// finish wants each name to find its entity, or else to be free.
func (n *names) finish() {
	for _, name := range contestedNames {
		holder := n.holder(name)
		if holder == nil {
			n.retryUntil(n.auditorClient(), n.spawnNamed(name), lockOut, barred, func(reply *clientpb.Reply) bool {
				return succeeded(reply) || n.holder(name) != nil
			})
			continue
		}
		n.retryUntil(n.auditorClient(), getByName(yard, name), 3*time.Second, lost, func(reply *clientpb.Reply) bool {
			return succeeded(reply) && reply.GetEntities()[0].GetId() == holder.id || n.holder(name) == nil
		})
	}
}
