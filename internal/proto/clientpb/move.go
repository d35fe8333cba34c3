package clientpb

const (
	maxMoveFields = 8
	maxMoveName   = 128
)

// IsMove reports whether a command is a quiet set of a position and a few numbers, and no more.
// Moves outnumber all other commands, so they cross the cluster without an allocation.
func (c *Command) IsMove() bool {
	set := c.GetSet()
	if !c.GetQuiet() || c.GetKey() != "" || c.GetId() == 0 || set.GetAt() == nil || set.GetOffset() != nil ||
		len(set.GetEdits())+len(set.GetConditions()) > 0 || len(set.GetFields()) > maxMoveFields {
		return false
	}
	for _, write := range set.GetFields() {
		if _, ok := write.GetValue().(*Write_Number); !ok || len(write.GetField()) > maxMoveName {
			return false
		}
	}
	return true
}

// MoveRoom is the memory for one move at a time. It must not be copied once used.
type MoveRoom struct {
	command Command
	op      Command_Set
	set     Set
	at      Point
	fields  [maxMoveFields]*Write
	writes  [maxMoveFields]struct {
		Write
		number Write_Number
	}
}

// Begin returns a move of no entity to the origin, in the place of the last.
func (r *MoveRoom) Begin() *Command {
	r.command.Number, r.command.Id, r.command.Quiet, r.command.Op = 0, 0, true, &r.op
	r.op.Set, r.set.At, r.set.Fields, r.set.Grant = &r.set, &r.at, r.fields[:0], 0
	r.at.X, r.at.Y, r.at.Z = 0, 0, 0
	return &r.command
}

// Add gives the move another write, or returns nil if there is no room. The caller names its field.
func (r *MoveRoom) Add(number float64) *Write {
	if len(r.set.Fields) == maxMoveFields {
		return nil
	}
	w := &r.writes[len(r.set.Fields)]
	w.number.Number, w.Value = number, &w.number
	r.set.Fields = append(r.set.Fields, &w.Write)
	return &w.Write
}
