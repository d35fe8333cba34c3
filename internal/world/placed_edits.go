package world

import (
	"fmt"
	"slices"
	"strings"
)

// PlacedEdits describes each row of an older version of the world that this version has changed or removed.
// Such an edit does nothing to an entity that has been placed already.
func (w *World) PlacedEdits(older *World) (edits []string) {
	for _, m := range w.Maps {
		i := slices.IndexFunc(older.Maps, func(old *Map) bool { return old.Name == m.Name })
		if i < 0 {
			continue
		}
		rows := make(map[string]*Placed, len(m.Placed))
		for j := range m.Placed {
			rows[m.Placed[j].Name] = &m.Placed[j]
		}
		for _, old := range older.Maps[i].Placed {
			if edit := rows[old.Name].editOf(old); edit != "" {
				edits = append(edits, fmt.Sprintf("%q on %s: %s", old.Name, m.Name, edit))
			}
		}
	}
	return edits
}

// editOf returns "" if the row is as it was. The row is nil if it has been removed.
func (p *Placed) editOf(old Placed) string {
	switch {
	case p == nil:
		return "removed"
	case !p.Type.IsNamed(old.Type.Name) && !old.Type.IsNamed(p.Type.Name):
		return "changed its type"
	}
	var changed []string
	if p.At != old.At {
		changed = append(changed, "its position")
	}
	for i, field := range p.Type.Fields {
		// An entity takes the default for a field that is new.
		before := field.Default
		if oldField := old.Type.FieldByTag(field.Tag); oldField != nil {
			// By way of JSON, since the field may have been widened.
			before, _ = field.FromJSON(string(oldField.AppendJSON(nil, old.Values[oldField.Index])))
		}
		if p.Values[i] != before {
			changed = append(changed, field.Name)
		}
	}
	if len(changed) == 0 {
		return ""
	}
	return "changed " + strings.Join(changed, ", ")
}
