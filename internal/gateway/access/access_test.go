package access_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
)

var (
	now    = time.Unix(2e9, 0)
	ann    = &access.Identity{User: "ann", Role: clientpb.Role_ROLE_PLAYER}
	server = &access.Identity{User: "admin", Role: clientpb.Role_ROLE_SERVER}
)

// allowed counts how many of a hundred tries succeed.
func allowed(try func() *clientpb.Failure) (count int) {
	for range 100 {
		if try() == nil {
			count++
		}
	}
	return count
}

func TestAPlayerMaySendTwoSecondsOfCommandsAtOnceAndAServerAnyNumber(t *testing.T) {
	limiter := access.NewLimiter(&world.Limits{CommandsPerSecond: 10, CommandsInFlight: 1000})
	send := func(q *access.Quota, at time.Time) int {
		return allowed(func() *clientpb.Failure { return q.BeginCommand(at, &clientpb.Command{}) })
	}
	anns, servers := limiter.NewQuota(ann), limiter.NewQuota(server)
	if burst, next := send(&anns, now), send(&anns, now.Add(time.Second)); burst != 20 || next != 10 {
		t.Errorf("a player sent %d at once and %d a second later", burst, next)
	}
	if sent := send(&servers, now); sent != 100 {
		t.Errorf("a server sent %d", sent)
	}
}

func TestARefusedCommandIsInFlightUntilItIsEnded(t *testing.T) {
	q := access.NewLimiter(&world.Limits{CommandsInFlight: 1}).NewQuota(server)
	first, second := q.BeginCommand(now, &clientpb.Command{}), q.BeginCommand(now, &clientpb.Command{})
	if first != nil || second == nil {
		t.Fatalf("got %v and %v; want only the second refused", first, second)
	}
	q.EndCommand(false, 1)
	if q.BeginCommand(now, &clientpb.Command{}) == nil {
		t.Error("a third command was taken while one of the first two had not ended")
	}
	q.EndCommand(false, 1)
	q.EndCommand(false, 1)
	if failure := q.BeginCommand(now, &clientpb.Command{}); failure != nil {
		t.Errorf("with all three ended: %v", failure)
	}
}

func TestANewConnectionDoesNotRefillAUsersNewGroups(t *testing.T) {
	limiter := access.NewLimiter(&world.Limits{NewGroupsPerMinute: 3})
	for _, want := range []int{3, 0} {
		q := limiter.NewQuota(ann)
		if got := allowed(func() *clientpb.Failure { return q.ChargeNewGroup(now) }); got != want {
			t.Errorf("a connection opened %d groups, want %d", got, want)
		}
	}
}

func TestMovesIntoOneGroupAreChargedOnce(t *testing.T) {
	q := access.NewLimiter(&world.Limits{NewGroupsPerMinute: 1}).NewQuota(ann)
	near := allowed(func() *clientpb.Failure { return q.ChargeMove(now, nil, [3]float64{1}) })
	far := allowed(func() *clientpb.Failure { return q.ChargeMove(now, nil, [3]float64{1000}) })
	if near != 100 || far != 0 {
		t.Errorf("%d moves into the first group and %d into a second", near, far)
	}
}

func TestAnInstanceMustBeNamedByTheTokenOrBeOpen(t *testing.T) {
	named := &access.Identity{Role: clientpb.Role_ROLE_PLAYER, Maps: []string{"wreck/7"}}
	closed, open := &world.Map{Instanced: true}, &world.Map{Instanced: true, Open: true}
	if ann.Invited(closed, "wreck/7") || named.Invited(open, "wreck/8") {
		t.Error("a player is invited to an instance that its token does not allow")
	}
	if !ann.Invited(open, "wreck/7") || !named.Invited(closed, "wreck/7") || !server.Invited(closed, "wreck/7") {
		t.Error("a client is kept out of an instance that it may enter")
	}
}
