package entity

// A model steps on idle input until it has come to rest, and then costs nothing. Any change to its entity may end
// that rest: a teleport into the air, or a field that the step reads. So every change lists the entity for a step.

// Stir has the next tick look at an entity's model, if it has one.
func (s *Store) Stir(e *Entity) {
	if e.Table.Rules.Model != nil && !e.stirred {
		e.stirred = true
		s.stirred = append(s.stirred, e)
	}
}

// Stirred counts the entities whose models the next tick must look at.
func (s *Store) Stirred() int { return len(s.stirred) }

// TakeStirred moves those entities to the end of a list.
func (s *Store) TakeStirred(list []*Entity) []*Entity {
	for _, e := range s.stirred {
		e.stirred = false
	}
	list = append(list, s.stirred...)
	clear(s.stirred)
	s.stirred = s.stirred[:0]
	return list
}
