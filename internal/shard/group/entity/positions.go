package entity

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spatial"
)

// Positions returns an index of the table's entities, numbered as they are in All. No rule ever looks for most types, so
// a table keeps an index only from the first call on.
func (t *Table) Positions() *spatial.Index {
	if t.positions == nil {
		t.positions = &spatial.Index{}
		for _, e := range t.All {
			t.positions.Append(e.Metres(), 0)
		}
	}
	return t.positions
}

// moved follows up any change of an entity's position, an undone one too.
func (s *Store) moved(e *Entity, from schema.Steps) {
	e.updateIndex()
	if s.History.Recording && !e.Table.Foreign {
		s.History.Record(e.ID, e.Type(), from, e.At)
	}
}

func (e *Entity) updateIndex() {
	if index := e.Table.positions; index != nil && !e.gone {
		index.Set(int(e.index), e.Metres(), 0)
	}
}

// InLetter decodes an entity that is in a hand-over from this group, as it was when it left.
func (s *Store) InLetter(sent *nodepb.Entity) (*Entity, error) {
	e := s.New(sent.GetId(), sent.GetHeader().GetType())
	e.gone = true
	err := e.decode(sent)
	e.Generation--
	return e, err
}
