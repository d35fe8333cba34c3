package replica

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// position stands for an entity's position among the names of its fields.
const position = ""

// mark remembers which command last wrote a field of an entity that this client owns.
type mark struct {
	field string
	by    *request
}

func (r *Replica) markIndex(id uint64, field string) int {
	return slices.IndexFunc(r.marks[id], func(m mark) bool { return m.field == field })
}

func (r *Replica) mark(id uint64, field string, by *request) {
	if i := r.markIndex(id, field); i >= 0 {
		r.marks[id][i].by = by
		return
	}
	r.marks[id] = append(r.marks[id], mark{field, by})
}

func (r *Replica) unmark(id uint64, field string) {
	if i := r.markIndex(id, field); i >= 0 {
		r.marks[id] = slices.Delete(r.marks[id], i, i+1)
	}
}

// keepsOwn reports whether this client's value is newer than that of a state. If not, it forgets the write.
func (r *Replica) keepsOwn(id uint64, field string, seen uint64) bool {
	i := r.markIndex(id, field)
	if i < 0 {
		return false
	}
	if by := r.marks[id][i].by; by.cmd.Number > seen || by.cmd.Number == 0 && !by.answered {
		return true
	}
	r.unmark(id, field)
	return false
}

// inheritWrites gives an entity that arrives again the values that this client wrote and the
// gateway has not seen.
func (r *Replica) inheritWrites(fresh, held *Entity, s *wire.State) {
	if s.Audience != schema.Owner {
		delete(r.marks, held.ID)
		return
	}
	// A quiet write that the gateway has read may not have come round to this first state yet.
	// Taking the state would pull the entity back for a moment, so the write is made once more.
	for i, m := range r.marks[held.ID] {
		field, err := held.Type.Field(m.field)
		counted := err == nil && field.Notify == clientpb.Notify_NOTIFY_ALWAYS
		if cmd := m.by.cmd; cmd.Quiet && cmd.Number != 0 && cmd.Number <= s.Seen && !m.by.answered && !counted {
			r.marks[held.ID][i].by = quietSet(held)
		}
	}
	fresh.At, fresh.Tick, fresh.Grant = held.stepsOf(fresh.Type), held.Tick, held.Grant
	for i, field := range fresh.Type.Fields {
		old := counterpart(field, held.Type)
		if old == nil {
			r.unmark(held.ID, field.Name)
		} else if r.keepsOwn(held.ID, field.Name, s.Seen) {
			fresh.Values[i] = held.Values[old.Index]
		}
	}
}

// writeLocally applies an owner's Set to the replica, and reports whether all of it was applied.
func (r *Replica) writeLocally(req *request, set *clientpb.Set) bool {
	e := r.entities[req.cmd.Id]
	if e == nil {
		return false
	}
	whole := r.writeTo(e, req, set)
	if r.resume != nil {
		if fresh := r.resume.entities[e.ID]; fresh != nil && (set.At == nil || fresh.Grant == set.Grant) {
			r.writeTo(fresh, req, set)
		} else if fresh != nil {
			// The user has yet to hear of a teleport, which will refuse this Set.
			r.unmark(e.ID, position)
		}
	}
	return whole
}

func (r *Replica) writeTo(e *Entity, req *request, set *clientpb.Set) bool {
	if e.Audience != schema.Owner || set.At != nil && !e.Type.ClientMoves {
		return false
	}
	moves, at := set.At != nil && e.Parent == 0, e.At
	if moves {
		var err error
		if at, err = e.Type.Quantise([3]float64{set.At.X, set.At.Y, set.At.Z}); err != nil {
			return false
		}
	}
	var room [4]wire.FieldValue
	values, ok := e.evaluate(set, room[:0])
	if !ok {
		return false
	}
	if moves {
		e.At = at
		r.mark(e.ID, position, req)
	}
	for _, f := range values {
		e.Values[f.Field.Index] = f.Value
		r.mark(e.ID, f.Field.Name, req)
	}
	return moves || set.At == nil
}

// evaluate appends the values that a Set gives, or reports that it will be refused.
func (e *Entity) evaluate(set *clientpb.Set, values []wire.FieldValue) ([]wire.FieldValue, bool) {
	for _, write := range set.Fields {
		field, err := e.Type.Field(write.Field)
		if err != nil || !field.ClientWrites {
			return nil, false
		}
		value, err := field.FromWrite(write)
		if err != nil {
			return nil, false
		}
		values = append(values, wire.FieldValue{Field: field, Value: value})
	}
	for _, edit := range set.Edits {
		field, err := e.Type.Field(edit.Field)
		if err != nil || !field.ClientWrites {
			return nil, false
		}
		before := e.Values[field.Index]
		for _, f := range values {
			if f.Field == field {
				before = f.Value
			}
		}
		value, err := field.Edit(before, edit)
		if err != nil {
			return nil, false
		}
		values = append(values, wire.FieldValue{Field: field, Value: value})
	}
	return values, true
}

// settleQuiet notes that the gateway refused a quiet command, and returns its entity if that is known.
func (r *Replica) settleQuiet(number uint64) *Entity {
	var e *Entity
	for id, marks := range r.marks {
		for _, m := range marks {
			if m.by.cmd.Number == number {
				m.by.answered, e = true, r.entities[id]
			}
		}
	}
	return e
}

// sortWrites runs when a connection is lost. It forgets the writes whose fate is known or that
// must not be repeated blindly, and leaves the rest without a number.
func (r *Replica) sortWrites() {
	for id, marks := range r.marks {
		r.marks[id] = slices.DeleteFunc(marks, func(m mark) bool {
			return !m.by.queued && (m.by.answered || len(m.by.cmd.GetSet().GetConditions()) > 0)
		})
		for _, m := range r.marks[id] {
			m.by.cmd.Number = 0
		}
	}
}

// restoreWrites sends again the latest values of an entity that are neither sent nor waiting to be.
func (r *Replica) restoreWrites(e *Entity) {
	// The position goes alone, so that a teleport does not refuse the fields with it.
	move, fields := quietSet(e), quietSet(e)
	marks := r.marks[e.ID]
	for i, m := range marks {
		if m.by.queued || m.by.answered || m.by.cmd.Number != 0 {
			continue
		}
		if m.field == position {
			at := e.Type.Metres(e.At)
			move.cmd.GetSet().At = &clientpb.Point{X: at[0], Y: at[1], Z: at[2]}
			marks[i].by = move
		} else if field, err := e.Type.Field(m.field); err == nil {
			text := field.AppendJSON(nil, e.Values[field.Index])
			set := fields.cmd.GetSet()
			set.Fields = append(set.Fields, &clientpb.Write{Field: m.field, Value: &clientpb.Write_Json{Json: string(text)}})
			marks[i].by = fields
		}
	}
	if move.cmd.GetSet().At != nil {
		r.queue.push(move)
	}
	if len(fields.cmd.GetSet().Fields) > 0 {
		r.queue.push(fields)
	}
}

func quietSet(e *Entity) *request {
	set := &clientpb.Set{Grant: e.Grant}
	return &request{cmd: &clientpb.Command{Id: e.ID, Quiet: true, Op: &clientpb.Command_Set{Set: set}}, own: true}
}
