package nodepb

import "slices"

// Members returns the entities of a hand-over, and the headers of those that a crash has taken from it.
func (x *Handover) Members() []*Entity {
	if len(x.GetLost()) == 0 {
		return x.GetEntities()
	}
	return slices.Concat(x.GetEntities(), x.GetLost())
}
