package archive

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// teamLine is a team that has members.
type teamLine struct {
	Kind    string   `json:"kind"`
	Team    string   `json:"team"`
	Members []string `json:"members"`
}

func (x *exporter) writeTeams() {
	for _, team := range slices.Sorted(maps.Keys(x.teams)) {
		x.write(teamLine{kindTeam, team, x.teams[team]})
	}
}

// takeTeam lets a team be larger than max_members, as it may be in a running world whose limit has been lowered.
func (r *reader) takeTeam(line *teamLine) error {
	if err := r.world.CheckTeam(line.Team); err != nil {
		return err
	}
	if _, repeated := r.teams[line.Team]; repeated {
		return fmt.Errorf("the team %s is on an earlier line too; merge the two", line.Team)
	}
	if limit := r.limits.NameBytes; slices.ContainsFunc(line.Members, func(user string) bool { return user == "" || len(user) > limit }) {
		return fmt.Errorf("the name of a member is empty, or longer than the limit name_bytes, %d; correct it, or raise the limit", limit)
	}
	r.teams[line.Team] = slices.Compact(slices.Sorted(slices.Values(line.Members)))
	return nil
}

func (l *layout) addTeams() {
	for team, members := range l.teams {
		l.add(space.DirectoryOfTeams(schema.KindOf(team)), &nodepb.Record{Teams: []*clientpb.Team{{Team: team, Add: members}}})
	}
}
