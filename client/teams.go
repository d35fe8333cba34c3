package client

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Team changes the members of a team, such as party/7, wholly or not at all. [Reply.Members] has them afterwards, so with
// no users it only reads them. Once it has succeeded, no gateway treats a removed user as a member. It needs the server role.
type Team struct {
	Team        string
	Add, Remove []string
}

func (t Team) encode() (*clientpb.Command, error) {
	team := &clientpb.Team{Team: t.Team, Add: slices.Clone(t.Add), Remove: slices.Clone(t.Remove)}
	return &clientpb.Command{Op: &clientpb.Command_Team{Team: team}}, nil
}

// Share replaces an entity's teams. It has at most one of each kind. It needs the server role.
type Share struct {
	ID    ID
	Teams []string
}

func (s Share) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(s.ID), Op: &clientpb.Command_Share{Share: &clientpb.Share{Teams: slices.Clone(s.Teams)}}}, nil
}

// Teams returns the entity's teams, sorted: for a server all of them, and for anyone else those that the user is in.
func (e Entity) Teams() []string {
	defer e.lock().Unlock()
	return e.e.Teams.List()
}

// TeamOf returns the one of [Entity.Teams] that is of a kind, such as party/7 for party, or "".
func (e Entity) TeamOf(kind string) string {
	defer e.lock().Unlock()
	return e.e.Teams.Of(kind)
}
