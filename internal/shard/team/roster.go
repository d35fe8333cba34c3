package team

import (
	"maps"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

// roster is who is in which teams of one kind. A team with no member has no entry, nor has a user with no team.
// The lists are sorted. Messages share them, so they are replaced and never changed.
type roster struct {
	members map[string][]string
	teamsOf map[string][]string
}

func (r *roster) names() []string { return slices.Sorted(maps.Keys(r.members)) }

// plan returns the part of an op that changes anything, with its lists sorted. A team or a user that is past a limit,
// because the limit has been lowered, can still shrink.
func (r *roster) plan(op *clientpb.Team, rules world.TeamKind) (*clientpb.Team, *clientpb.Failure) {
	members := r.members[op.GetTeam()]
	isMember := func(user string) bool { return has(members, user) }
	change := &clientpb.Team{
		Team:   op.GetTeam(),
		Add:    slices.DeleteFunc(asSet(op.GetAdd()), isMember),
		Remove: slices.DeleteFunc(asSet(op.GetRemove()), func(user string) bool { return !isMember(user) }),
	}
	if size := len(members) + len(change.Add) - len(change.Remove); len(change.Add) > 0 && size > rules.MaxMembers {
		return nil, clientpb.Failf(tooLarge, "the team %s is full: it would have %d members, and teams.%s.max_members is %d",
			op.GetTeam(), size, rules.Name, rules.MaxMembers)
	}
	for _, user := range change.Add {
		if teams := r.teamsOf[user]; len(teams) >= rules.MaxPerUser {
			return nil, clientpb.Failf(tooLarge, "the user %s is in as many teams as teams.%s.max_per_user allows, %d; remove the user from one, such as %s",
				spelling.Quote(user), rules.Name, rules.MaxPerUser, teams[0])
		}
	}
	return change, nil
}

// apply takes a change whose lists are sorted.
func (r *roster) apply(change *clientpb.Team) {
	team := []string{change.GetTeam()}
	edit(r.members, change.GetTeam(), change.GetAdd(), change.GetRemove())
	for _, user := range change.GetAdd() {
		edit(r.teamsOf, user, team, nil)
	}
	for _, user := range change.GetRemove() {
		edit(r.teamsOf, user, nil, team)
	}
}

func edit(lists map[string][]string, key string, add, remove []string) {
	list := slices.DeleteFunc(asSet(slices.Concat(lists[key], add)), func(name string) bool { return has(remove, name) })
	if len(list) == 0 {
		delete(lists, key)
	} else {
		lists[key] = list
	}
}

// asSet returns a sorted copy with no repeats.
func asSet(names []string) []string {
	sorted := slices.Clone(names)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}
