// Package team keeps the members of teams. It is part of each directory partition, and one partition has all the teams
// of a kind, so that one record can keep to both max_members and max_per_user. It knows nothing of entities, and owns
// no goroutine, socket, lock or clock.
//
// The op team is run once and in its sender's order (commands.go), on the roster of its kind (roster.go). Gateways
// poll for the teams of their users, and the reply to the op waits until they all act on it (followers.go).
package team

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Keeper holds one partition's teams.
type Keeper struct {
	k *grain.Kernel
	// receipts is the partition's table, which its owner applies and collects.
	receipts *dedup.Table
	marks    []dedup.Mark
	// kinds also has those that only another version of the world declares.
	kinds map[string]*kind
}

// kind is all that is known of one kind of team.
type kind struct {
	name string
	roster
	feed
}

func New(k *grain.Kernel, receipts *dedup.Table) *Keeper {
	return &Keeper{k: k, receipts: receipts, kinds: map[string]*kind{}}
}

func (t *Keeper) kind(name string) *kind {
	if t.kinds[name] == nil {
		t.kinds[name] = &kind{
			name:   name,
			roster: roster{members: map[string][]string{}, teamsOf: map[string][]string{}},
			feed:   feed{followers: map[string]*follower{}},
		}
	}
	return t.kinds[name]
}

func (t *Keeper) Apply(record *nodepb.Record) {
	for _, change := range record.GetTeams() {
		t.kind(schema.KindOf(change.GetTeam())).apply(change)
	}
	for _, mark := range record.GetTeamMarks() {
		t.receipts.MarkOf(&t.marks, mark.GetSender()).Advance(&nodepb.Command{Seq: mark.GetHandled(), Expires: mark.GetExpires()}, false)
	}
	for _, stored := range record.GetTeamFollowers() {
		followers := t.kind(stored.GetKind()).followers
		if stored.GetGone() {
			delete(followers, stored.GetGateway())
		} else {
			followers[stored.GetGateway()] = &follower{gateway: stored.GetGateway()}
		}
	}
}

// Collect has nothing to add to a record of changes, since each goes straight into Kernel.Unsaved.
// Call it before the table of receipts collects, since encoding the marks may raise the horizon.
func (t *Keeper) Collect(record *nodepb.Record, scope grain.Scope) {
	if scope == grain.Changes {
		return
	}
	record.TeamMarks = t.receipts.EncodeMarks(t.marks)
	for _, kind := range grain.InKeyOrder(t.kinds) {
		for _, name := range kind.names() {
			record.Teams = append(record.Teams, &clientpb.Team{Team: name, Add: kind.members[name]})
		}
		for _, f := range grain.InKeyOrder(kind.followers) {
			record.TeamFollowers = append(record.TeamFollowers, &nodepb.TeamFollower{Kind: kind.name, Gateway: f.gateway})
		}
	}
}
