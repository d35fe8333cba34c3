package uplink

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// supersedes reports whether a quiet move writes all that an older one did, so that the router may drop the older.
// Neither may be a move that the group would refuse, or of which every write must be seen.
func (u *Uplink) supersedes(newer, older *nodepb.Command) bool {
	e := u.Mirror.Entity(newer.GetBody().GetId())
	// A stranger hears every refusal, or their number would tell whether a hidden entity is mirrored.
	if e == nil || e.Owner != newer.GetUser() && newer.GetRole() != clientpb.Role_ROLE_SERVER {
		return false
	}
	sameField := func(a, b *clientpb.Write) bool { return a.GetField() == b.GetField() }
	return e.Type.MaxSpeed == 0 && newer.GetUser() == older.GetUser() && newer.GetRole() == older.GetRole() &&
		plainMove(e, newer.GetBody()) && plainMove(e, older.GetBody()) &&
		slices.EqualFunc(newer.GetBody().GetSet().GetFields(), older.GetBody().GetSet().GetFields(), sameField)
}

func plainMove(e *mirror.Entity, command *clientpb.Command) bool {
	set := command.GetSet()
	for _, write := range set.GetFields() {
		field, err := e.Type.Field(write.GetField())
		if err != nil || !field.Channel {
			return false
		}
		if _, err := field.FromWrite(write); err != nil {
			return false
		}
	}
	return command.GetQuiet() && command.GetKey() == "" && (set.GetGrant() == 0 || set.GetGrant() == e.Grant) &&
		set.GetAt() != nil && schema.CheckPosition(set.GetAt().Metres()) == nil &&
		set.GetOffset() == nil && len(set.GetEdits())+len(set.GetConditions()) == 0
}
