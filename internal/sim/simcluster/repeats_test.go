package simcluster_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// rigWith starts two shards. It takes the test world unless the config has one.
func rigWith(t *testing.T, config simcluster.Config) *rig {
	if config.Env.World == nil {
		config.Env.World = testworld.Load()
	}
	config.Shards = 2
	r := &rig{t: t, Cluster: simcluster.New(config)}
	r.server = r.login("keeper", clientpb.Role_ROLE_SERVER)
	return r
}

// login connects a client whose replies do reads.
func (r *rig) login(user string, role clientpb.Role) *simcluster.Client {
	return r.Connect(simcluster.ClientConfig{User: user, Role: role, OnEvent: func(e replica.Event) {
		if e.Kind == replica.Replied {
			r.reply = e.Reply
		}
	}})
}

func (r *rig) doAs(client *simcluster.Client, command *clientpb.Command) *clientpb.Reply {
	r.t.Helper()
	server := r.server
	r.server = client
	defer func() { r.server = server }()
	return r.do(command)
}

func (r *rig) replaceShards() {
	for _, s := range r.Shards() {
		s.Crash()
		s.DeclareDead()
		r.AddShard()
	}
}

func spawnOf(typeName string, x float64) *clientpb.Command {
	spawn := &clientpb.Spawn{Type: typeName, Map: "caves", At: &clientpb.Point{X: x}}
	return &clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: spawn}}
}

func (r *rig) count(typeName string) int {
	return len(r.do(&clientpb.Command{Op: &clientpb.Command_List{List: &clientpb.List{Map: "caves", Type: typeName}}}).GetEntities())
}

func TestASpawnIsNotDoubledByAnOutageThatItsTimeoutOutlasts(t *testing.T) {
	w, deaf := testworld.Load(), false
	w.Limits.CommandTimeout = 5 * time.Minute
	r := rigWith(t, simcluster.Config{Env: grain.Env{World: w}, Taps: simcluster.Taps{Deliver: func(e *nodepb.Envelope) {
		if outcomes := e.GetOutcomes(); deaf && outcomes != nil {
			outcomes.Done, outcomes.Outcomes = nil, nil
		}
	}}})
	deaf = true
	r.server.Submit(spawnOf("Barrel", 5), nil)
	r.Run(4 * time.Minute)
	deaf = false
	r.Run(5 * time.Second)
	if reply := r.reply; reply.GetId() == 0 || r.count("Barrel") != 1 {
		t.Errorf("the reply is %v, and there are %d barrels", reply, r.count("Barrel"))
	}
}

func TestALateCopyIsTurnedAwayEvenByAShardWhoseClockIsBehind(t *testing.T) {
	var first *nodepb.Commands
	replay := false
	r := rigWith(t, simcluster.Config{Taps: simcluster.Taps{Deliver: func(e *nodepb.Envelope) {
		commands := e.GetCommands()
		switch {
		case commands == nil:
		case first == nil:
			first = commands.CloneVT()
		case replay:
			commands.Commands, replay = append(commands.Commands, first.GetCommands()...), false
		}
	}}})
	r.do(spawnOf("Barrel", 5))
	r.Run(5 * time.Minute)
	// Enough for a snapshot, which leaves the first spawn's receipt out.
	for range 200 {
		r.do(spawnOf("Barrel", 5))
	}
	r.replaceShards()
	for _, s := range r.Shards() {
		s.StepClock(-time.Hour)
	}
	replay = true
	r.do(spawnOf("Barrel", 5))
	if n := r.count("Barrel"); n != 202 || replay {
		t.Errorf("202 spawns made %d barrels", n)
	}
}

func TestCommandsGetThroughToAShardWhoseClockIsFarAhead(t *testing.T) {
	r := rigWith(t, simcluster.Config{})
	for _, s := range r.Shards() {
		s.StepClock(time.Hour)
	}
	if reply := r.do(spawnOf("Barrel", 5)); reply.GetId() == 0 || r.count("Barrel") != 1 {
		t.Errorf("the reply is %v", reply)
	}
}

func TestAPlayersAcknowledgedWriteSurvivesACrash(t *testing.T) {
	r := rigWith(t, simcluster.Config{})
	ann := r.login("ann", clientpb.Role_ROLE_PLAYER)
	id := r.doAs(ann, spawnOf("Sailor", 5)).GetId()
	motto := []*clientpb.Write{{Field: "motto", Value: &clientpb.Write_Json{Json: `"onward"`}}}
	if reply := r.doAs(ann, &clientpb.Command{Id: id, Op: &clientpb.Command_Set{Set: &clientpb.Set{Fields: motto}}}); reply.GetFailure() != nil {
		t.Fatal(reply)
	}
	r.replaceShards()
	if got := r.do(&clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}); !strings.Contains(got.String(), "onward") {
		t.Errorf("after the crash it is %v", got)
	}
}

func TestReceiptsMoveWithTheirEntityAndLeaveNoCopies(t *testing.T) {
	const keys, crossings = 300, 10
	r := rigWith(t, simcluster.Config{})
	id := r.do(spawnOf("Barrel", 5)).GetId()
	hide := func(key int) {
		r.do(&clientpb.Command{Id: id, Key: fmt.Sprint(key), Op: &clientpb.Command_Hide{Hide: &clientpb.Hide{}}})
	}
	for key := range keys {
		hide(key)
	}
	for i := range crossings {
		r.do(&clientpb.Command{Id: id, Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{At: &clientpb.Point{X: float64(25 + 20*i)}}}})
	}
	r.Run(5 * time.Minute)
	stored := 0
	for _, key := range r.Journals() {
		records, _ := r.Journal(key)
		for _, record := range records {
			stored += len(record.GetReceipts())
		}
	}
	if stored < keys || stored > keys+1 {
		t.Errorf("%d keys have %d receipts in the store", keys, stored)
	}
}

func TestALetterOfAnUnknownKindIsNotAcknowledged(t *testing.T) {
	var log strings.Builder
	fromTheFuture := true
	r := rigWith(t, simcluster.Config{
		Env: grain.Env{Log: slog.New(slog.NewTextHandler(&log, nil))},
		Taps: simcluster.Taps{Deliver: func(e *nodepb.Envelope) {
			for _, letter := range e.GetLetters().GetLetters() {
				if fromTheFuture && letter.GetHandover() != nil {
					letter.Body = nil
				}
			}
		}},
	})
	id := r.do(spawnOf("Barrel", 5)).GetId()
	r.do(&clientpb.Command{Id: id, Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{At: &clientpb.Point{X: 50}}}})
	fromTheFuture = false
	r.Run(5 * time.Second)
	if code := r.get(id); code != 0 || strings.Count(log.String(), "unknown kind") != 1 {
		t.Errorf("the barrel is %v, and the log is:\n%s", code, log.String())
	}
}
