package game_test

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

var partyWorld = fstest.MapFS{
	"world.yaml": {Data: []byte("name: quest\nmaps: {land: {}}\nteams: {party: {max_members: 2}}")},
	"quest.proto": {Data: []byte(`syntax = "proto3"; import "ambit/v1/options.proto"; import "google/protobuf/empty.proto";
message Hero { option (ambit.v1.entity) = {}; string news = 1; }
message Order { string party = 1; string user = 2; bool fail = 3; }
service HeroCalls {
  option (ambit.v1.calls).entity = "Hero";
  rpc Join(Order) returns (google.protobuf.Empty);
  rpc Leave(Order) returns (google.protobuf.Empty);
}`)},
}

type partyOrder struct {
	Party string `json:"party"`
	User  string `json:"user"`
	Fail  bool   `json:"fail"`
}

// quest has a hero that is shared with a party once a user has joined that party.
type quest struct {
	*ambittest.World
	t      *testing.T
	server *client.Client
	hero   client.ID
}

func newQuest(t *testing.T, seed uint64, loss float64) quest {
	var rules game.Logic
	news, joined := game.NewField("news"), game.NewContinuation[game.Entity, string]("joined")
	joined.Declare(&rules, func(c game.Context, e game.Entity, party string, outcome game.Outcome) {
		if outcome.Err == nil {
			outcome.Err = c.Send(client.Share{ID: e.ID(), Teams: []string{party}})
		}
		e.Set(news, e.Text(news)+fmt.Sprint(e.TeamOf("party"), outcome.Reply.Members, errors.Is(outcome.Err, client.ErrTooLarge), ";"))
	})
	handle := func(method string, run func(game.Context, game.Entity, partyOrder) error) {
		rules.Handle("Hero", method, func(c game.Context, e game.Entity, call game.Call) (any, error) {
			var order partyOrder
			if err := call.Args(&order); err != nil {
				return nil, err
			}
			if err := run(c, e, order); err != nil || !order.Fail {
				return nil, err
			}
			return nil, errors.New("the rule has changed its mind")
		})
	}
	handle("Join", func(c game.Context, e game.Entity, order partyOrder) error {
		return c.Await(client.Team{Team: order.Party, Add: []string{order.User}}, joined.On(e, order.Party))
	})
	handle("Leave", func(c game.Context, e game.Entity, order partyOrder) error {
		return errors.Join(c.Send(client.Team{Team: order.Party, Remove: []string{order.User}}), c.Send(client.Share{ID: e.ID()}))
	})
	w, err := ambittest.New(ambittest.Config{World: partyWorld, Logic: &rules, Shards: 2, Seed: seed, Loss: loss, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	q := quest{World: w, t: t}
	q.server, err = w.Connect("ops", client.Server, ambittest.Link{})
	if err != nil {
		t.Fatal(err)
	}
	q.hero = q.do(client.Spawn{Type: "Hero", Map: "land"}).ID
	return q
}

func (q quest) do(command client.Command) client.Reply {
	q.t.Helper()
	reply, err := q.Do(q.server, command)
	if err != nil {
		q.t.Fatal(err)
	}
	return reply
}

func (q quest) order(method string, order partyOrder) error {
	_, err := q.Do(q.server, client.Call{ID: q.hero, Method: method, Args: order})
	q.Run(time.Second)
	return err
}

func (q quest) expect(want string) {
	q.t.Helper()
	hero := q.do(client.Get{ID: q.hero}).Entities[0]
	if got := fmt.Sprint(q.do(client.Team{Team: "party/1"}).Members, hero.Teams(), hero.Field("news")); got != want {
		q.t.Errorf("the members, the hero's teams and its news are\n%s, want\n%s", got, want)
	}
}

func TestARuleChangesTeamsAndSharesUnlessItFails(t *testing.T) {
	q := newQuest(t, 1, 0)
	for _, order := range []partyOrder{{"party/1", "ann", false}, {"party/1", "eve", true}, {"party/1", "bob", false}, {"party/1", "cy", false}} {
		if err := q.order("Join", order); (err != nil) != order.Fail {
			t.Errorf("%v: %v", order, err)
		}
	}
	const news = "party/1[ann] false;party/1[ann bob] false;party/1[] true;"
	_ = q.order("Leave", partyOrder{"party/1", "ann", true})
	q.expect("[ann bob] [party/1] " + news)
	_ = q.order("Leave", partyOrder{"party/1", "ann", false})
	q.expect("[bob] [] " + news)
	for _, method := range []string{"Join", "Leave"} {
		if err := q.order(method, partyOrder{"clan/1", "ann", false}); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("%s with an undeclared kind: %v", method, err)
		}
	}
}

func TestAnAwaitedChangeToATeamIsAnsweredOnceThroughCrashes(t *testing.T) {
	for seed := range uint64(12) {
		q := newQuest(t, seed, 0.1)
		q.do(client.WithKey("join", client.Call{ID: q.hero, Method: "Join", Args: partyOrder{Party: "party/1", User: "ann"}}))
		q.Run(time.Duration(seed) * time.Millisecond)
		q.CrashShard(int(seed % 2))
		q.Run(15 * time.Second)
		q.expect("[ann] [party/1] party/1[ann] false;")
	}
}
