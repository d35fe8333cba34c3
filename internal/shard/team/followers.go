package team

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
)

// A game that has removed a member goes on to tell the team secrets. So the reply to the op must mean that no gateway
// still takes the user for a member, and that has to hold for a gateway which is cut off, too.
//
// A gateway acts on an answer to its poll only for a lease. Each poll says how far the gateway has got, and a reply is
// held until every follower has got far enough or has let its lease lapse. The followers' names are stored, so a new
// activation waits for the same gateways, and not for a whole lease.

const (
	// leaseWithMargin allows for clocks that run at different rates.
	leaseWithMargin = nodepb.TeamLease + nodepb.TeamLease/20
	// maxLog bounds how many changed users a follower may be behind and still get only those.
	maxLog = 4096
	// maxHeld bounds the replies that wait for the followers of one kind.
	maxHeld = 4096
)

// feed is how gateways follow one kind.
type feed struct {
	// count is how many changes to a user this activation has made. log has the users of the latest.
	count uint64
	log   []string
	// announced is false if the followers should be told to poll.
	announced bool
	followers map[string]*follower
	// held is in order of count and of until.
	held []heldReply
}

type follower struct {
	gateway string
	heardAt time.Time
	// reached is nil until the gateway acts on an answer from this activation.
	reached *nodepb.Serial
}

type heldReply struct {
	*request
	members []string
	count   uint64
	// until is when every answer from before the command has lapsed.
	until time.Time
}

func (f *feed) note(change *clientpb.Team) {
	f.count += uint64(len(change.GetAdd()) + len(change.GetRemove()))
	f.log = append(append(f.log, change.GetAdd()...), change.GetRemove()...)
	f.log = f.log[max(0, len(f.log)-maxLog):]
	f.announced = false
}

// hold lets a repeat take the place of the attempt that waits already.
func (f *feed) hold(now time.Time, r *request, members []string) {
	if r.GetAttempt() > 1 {
		same := func(h heldReply) bool { return h.sender == r.sender && h.GetSeq() == r.GetSeq() }
		if i := slices.IndexFunc(f.held, same); i >= 0 {
			f.held[i].request = r
			return
		}
	}
	f.held = append(f.held, heldReply{r, members, f.count, now.Add(leaseWithMargin)})
}

// Start takes the stored followers to have just been answered by an earlier activation.
func (t *Keeper) Start() {
	for _, kind := range t.kinds {
		for _, f := range kind.followers {
			f.heardAt = t.k.Now
		}
	}
}

// Poll returns the answer to a gateway's poll.
func (t *Keeper) Poll(gateway string, poll *nodepb.TeamsPoll) *nodepb.TeamsNews {
	kind := t.kind(poll.GetKind())
	f := kind.followers[gateway]
	if f == nil {
		f = &follower{gateway: gateway}
		kind.followers[gateway] = f
		t.k.Unsaved.TeamFollowers = append(t.k.Unsaved.TeamFollowers, &nodepb.TeamFollower{Kind: kind.name, Gateway: gateway})
		t.k.Commit()
	}
	f.heardAt = t.k.Now
	// A replaced activation would say that nothing has changed.
	t.k.CheckFence()

	users := poll.GetUsers()
	if since := poll.GetSince(); since != nil {
		behind := kind.count - since.GetCount()
		if since.GetEpoch() != t.k.Epoch || behind > uint64(len(kind.log)) {
			return &nodepb.TeamsNews{}
		}
		if grain.After(since, f.reached) {
			f.reached = since
		}
		users = slices.Concat(users, kind.log[len(kind.log)-int(behind):])
	}
	news := &nodepb.TeamsNews{Serial: &nodepb.Serial{Epoch: t.k.Epoch, Count: kind.count}}
	for _, user := range asSet(users) {
		news.Users = append(news.Users, &nodepb.UserTeams{User: user, Teams: kind.teamsOf[user]})
	}
	return news
}

// Advance tells followers of changes and sends the replies that need wait no longer. It returns when to call it next, or zero.
func (t *Keeper) Advance() (wakeAt time.Time) {
	if len(t.kinds) == 0 {
		return time.Time{}
	}
	for _, kind := range grain.InKeyOrder(t.kinds) {
		for _, f := range grain.InKeyOrder(kind.followers) {
			wakeAt = deadline.Earliest(wakeAt, t.advanceFollower(kind, f))
		}
		kind.announced = true
		for len(kind.held) > 0 && kind.mayRelease(t.k.Now, kind.held[0]) {
			first := kind.held[0]
			kind.held[0], kind.held = heldReply{}, kind.held[1:]
			first.answer(t.k.Send, &nodepb.Outcome{Members: first.members})
		}
		if len(kind.held) > 0 {
			wakeAt = deadline.Earliest(wakeAt, kind.held[0].until)
		}
	}
	return wakeAt
}

// advanceFollower returns when the follower's lease lapses, or zero if it has.
func (t *Keeper) advanceFollower(kind *kind, f *follower) time.Time {
	lapsesAt := f.heardAt.Add(leaseWithMargin)
	if !t.k.Now.Before(lapsesAt) {
		delete(kind.followers, f.gateway)
		t.k.Unsaved.TeamFollowers = append(t.k.Unsaved.TeamFollowers, &nodepb.TeamFollower{Kind: kind.name, Gateway: f.gateway, Gone: true})
		t.k.Touch()
		return time.Time{}
	}
	if !kind.announced {
		// This only saves time. A gateway that misses it polls soon anyway.
		t.k.SendNow(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAY, To: f.gateway, Body: &nodepb.Envelope_TeamsChanged{TeamsChanged: kind.name}})
	}
	return lapsesAt
}

func (f *feed) mayRelease(now time.Time, h heldReply) bool {
	for _, follower := range f.followers {
		if follower.reached == nil || follower.reached.GetCount() < h.count {
			return !now.Before(h.until)
		}
	}
	return true
}
