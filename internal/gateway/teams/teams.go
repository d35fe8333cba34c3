// Package teams knows which teams a gateway's users are in. It polls the partition that keeps each kind, and acts on an
// answer only for a lease. So a gateway that loses track takes nobody for a member, and the partition can count on that.
// It knows nothing of entities, and of a session only how to tell it of its teams.
package teams

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// pollEvery leaves a lease room for several polls to be lost.
const pollEvery = 400 * time.Millisecond

// Tracker follows the teams of the users that it has been given.
type Tracker struct {
	up    *uplink.Uplink
	kinds []*kind
	// changed hears that Of may give something else for a user.
	changed func(user string)
	// waiting is in order of arrival.
	waiting []waiter
}

// kind is what the gateway knows of one kind of team.
type kind struct {
	name string
	// teamsOf has an entry for each user whose teams are known, and unknown for each other. members is the inverse of teamsOf.
	teamsOf map[string][]string
	unknown map[string]bool
	members map[string][]string
	// serial is how far the changes have been applied. It is nil if all users must be asked after.
	serial *nodepb.Serial
	// confirmed is set until leaseEnds.
	confirmed bool
	leaseEnds time.Time
	// polling is set while a poll awaits its answer, and wanted if another must follow at once.
	polling, wanted bool
	pollAt          time.Time
}

type waiter struct {
	user     string
	giveUpAt time.Time
	done     func(*clientpb.Failure)
}

func New(w *world.World, up *uplink.Uplink, changed func(user string)) *Tracker {
	t := &Tracker{up: up, changed: changed}
	for _, declared := range w.TeamKinds {
		t.kinds = append(t.kinds, &kind{name: declared.Name, teamsOf: map[string][]string{}, unknown: map[string]bool{}, members: map[string][]string{}})
	}
	return t
}

// Follow begins to track a user.
func (t *Tracker) Follow(user string) {
	for _, k := range t.kinds {
		k.unknown[user], k.wanted = true, true
		t.pollIfDue(k)
	}
}

// Forget undoes Follow.
func (t *Tracker) Forget(user string) {
	for _, k := range t.kinds {
		k.set(user, nil)
		delete(k.teamsOf, user)
		delete(k.unknown, user)
	}
}

// WhenKnown calls done once the teams of a user who is followed are known, or cannot be found out in time.
func (t *Tracker) WhenKnown(user string, done func(*clientpb.Failure)) {
	if t.knows(user) {
		done(nil)
	} else {
		t.waiting = append(t.waiting, waiter{user, t.up.Now.Add(t.up.Router.Timeout), done})
	}
}

func (t *Tracker) knows(user string) bool {
	return !slices.ContainsFunc(t.kinds, func(k *kind) bool { return k.unknown[user] })
}

// Of returns the teams that a user was last said to be in, and those of them whose lease holds. Both are sorted.
func (t *Tracker) Of(user string) (all, confirmed []string) {
	for _, k := range t.kinds {
		all = append(all, k.teamsOf[user]...)
		if k.confirmed {
			confirmed = append(confirmed, k.teamsOf[user]...)
		}
	}
	slices.Sort(all)
	slices.Sort(confirmed)
	return all, confirmed
}

// Members returns the members of a team among the gateway's users, sorted. While the lease has lapsed it returns
// none, and false. The slice holds until the tracker next changes.
func (t *Tracker) Members(team string) (users []string, confirmed bool) {
	k := t.kindNamed(schema.KindOf(team))
	if k == nil || !k.confirmed {
		return nil, k == nil
	}
	return k.members[team], true
}

func (t *Tracker) kindNamed(name string) *kind {
	if i := slices.IndexFunc(t.kinds, func(k *kind) bool { return k.name == name }); i >= 0 {
		return t.kinds[i]
	}
	return nil
}

// PollNow takes a partition's word that the members of a kind have changed.
func (t *Tracker) PollNow(kindName string) {
	if k := t.kindNamed(kindName); k != nil {
		k.wanted = true
		t.pollIfDue(k)
	}
}

// Advance ends the leases that have lapsed, and polls. Call it before each round, and a few times a second.
func (t *Tracker) Advance() {
	for _, k := range t.kinds {
		t.checkLease(k)
		t.pollIfDue(k)
	}
	if len(t.waiting) > 0 && !t.up.Now.Before(t.waiting[0].giveUpAt) {
		t.endWaits()
	}
}

func (t *Tracker) checkLease(k *kind) {
	holds := t.up.Now.Before(k.leaseEnds)
	if holds == k.confirmed {
		return
	}
	k.confirmed = holds
	for _, user := range slices.Sorted(maps.Keys(k.teamsOf)) {
		if len(k.teamsOf[user]) > 0 {
			t.changed(user)
		}
	}
}

func (t *Tracker) pollIfDue(k *kind) {
	askedAt := t.up.Now
	if k.polling || !t.up.Reachable() || !k.wanted && askedAt.Before(k.pollAt) {
		return
	}
	k.polling, k.wanted, k.pollAt = true, false, askedAt.Add(pollEvery)
	poll := &nodepb.TeamsPoll{Kind: k.name, Since: k.serial, Users: slices.Collect(maps.Keys(k.unknown))}
	if k.serial == nil {
		poll.Users = slices.AppendSeq(poll.Users, maps.Keys(k.teamsOf))
	}
	slices.Sort(poll.Users)
	t.up.Ask(space.DirectoryOfTeams(k.name), &nodepb.Query{Kind: &nodepb.Query_TeamsPoll{TeamsPoll: poll}}, func(result *nodepb.QueryResult) {
		if news := result.GetTeamsNews(); news != nil {
			t.take(k, news, askedAt)
		}
		k.polling = false
		t.pollIfDue(k)
	})
}

// take applies an answer. The lease counts from the question, since the answer may have been long on its way.
func (t *Tracker) take(k *kind, news *nodepb.TeamsNews, askedAt time.Time) {
	// The partition holds replies until the next poll says how far the gateway has got.
	k.wanted = k.wanted || news.GetSerial() == nil || k.serial == nil || news.GetSerial().GetCount() != k.serial.GetCount()
	k.serial = news.GetSerial()
	if k.serial == nil {
		return
	}
	var changed []string
	for _, in := range news.GetUsers() {
		user := in.GetUser()
		old, known := k.teamsOf[user]
		if k.unknown[user] || known && !slices.Equal(old, in.GetTeams()) {
			delete(k.unknown, user)
			k.set(user, in.GetTeams())
			changed = append(changed, user)
		}
	}
	k.leaseEnds = askedAt.Add(nodepb.TeamLease)
	t.checkLease(k)
	for _, user := range changed {
		t.changed(user)
	}
	t.endWaits()
}

func (k *kind) set(user string, teams []string) {
	for _, team := range k.teamsOf[user] {
		i, _ := slices.BinarySearch(k.members[team], user)
		k.members[team] = slices.Delete(k.members[team], i, i+1)
		if len(k.members[team]) == 0 {
			delete(k.members, team)
		}
	}
	k.teamsOf[user] = teams
	for _, team := range teams {
		i, _ := slices.BinarySearch(k.members[team], user)
		k.members[team] = slices.Insert(k.members[team], i, user)
	}
}

// endWaits answers the waiters whose users' teams are known, or whose time is up.
func (t *Tracker) endWaits() {
	waiting := t.waiting
	t.waiting = nil
	for _, w := range waiting {
		switch {
		case t.knows(w.user):
			w.done(nil)
		case t.up.Now.Before(w.giveUpAt):
			t.waiting = append(t.waiting, w)
		default:
			w.done(clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE, "the user's teams cannot be read just now"))
		}
	}
}
