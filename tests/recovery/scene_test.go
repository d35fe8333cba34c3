// Package recovery_test fails a simulated cluster in the middle of each job that takes several steps,
// and looks at what clients are told afterwards.
package recovery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	ok        = clientpb.Code_CODE_UNSPECIFIED
	notFound  = clientpb.Code_CODE_NOT_FOUND
	forbidden = clientpb.Code_CODE_FORBIDDEN
	invalid   = clientpb.Code_CODE_INVALID
	exists    = clientpb.Code_CODE_EXISTS
	tooLarge  = clientpb.Code_CODE_TOO_LARGE
)

// ghost is a transient avatar.
const ghost = `
message Ghost {
  option (ambit.v1.entity) = {transient: true, player_spawns: 1, on_disconnect: ON_DISCONNECT_DESTROY};
}`

type setting struct {
	seed  uint64
	rules *game.Logic
	// limits is the inside of a YAML flow mapping.
	limits string
}

// scene is the test world on three shards and two gateways.
type scene struct {
	*simcluster.Cluster
	t      testing.TB
	server *user
	// loses picks the messages that the network drops, and onStored sees each record as it is stored.
	loses    func(*nodepb.Envelope) bool
	onStored func(grain string, record *nodepb.Record)
}

func newScene(t testing.TB, config setting) *scene {
	w, err := testworld.With(func(files fstest.MapFS) {
		files["harbour.proto"].Data = append(files["harbour.proto"].Data, ghost...)
		files["world.yaml"].Data = fmt.Appendf(files["world.yaml"].Data, "limits: {%s}\n", config.limits)
	})
	if err == nil {
		err = w.SetLogic((*logic.Declarations)(config.rules))
	}
	if err != nil {
		t.Fatal(err)
	}
	s := &scene{t: t}
	taps := simcluster.Taps{Deliver: s.deliver, Stored: s.stored}
	s.Cluster = simcluster.New(simcluster.Config{Env: grain.Env{World: w}, Seed: config.seed, Shards: 3, Gateways: 2, Taps: taps})
	s.Faults = simcluster.Faults{Delay: time.Millisecond, StoreDelay: time.Millisecond}
	s.Run(2 * time.Second)
	s.server = s.connect("server", clientpb.Role_ROLE_SERVER, 1)
	return s
}

func (s *scene) deliver(envelope *nodepb.Envelope) {
	if s.loses != nil && s.loses(envelope) {
		envelope.Body = nil
	}
}

func (s *scene) stored(grain string, write nodepb.Append, _ uint64) {
	record := &nodepb.Record{}
	if s.onStored != nil && record.UnmarshalVT(write.Record) == nil {
		s.onStored(grain, record)
	}
}

func (s *scene) until(what string, done func() bool) {
	s.t.Helper()
	if !s.RunUntil(time.Minute, done) {
		s.t.Fatalf("waited in vain until %s", what)
	}
}

func (s *scene) holder(grain string) *simcluster.Shard {
	s.t.Helper()
	for _, shard := range s.Shards() {
		if _, holds := shard.Grains()[grain]; holds {
			return shard
		}
	}
	s.t.Fatalf("no shard holds %s", grain)
	return nil
}

// crash kills the shard that holds a grain, and has the others take over.
func (s *scene) crash(grain string) {
	// The grain may have been on the shard that crashed last.
	s.RunUntil(5*time.Second, func() bool {
		return slices.ContainsFunc(s.Shards(), func(shard *simcluster.Shard) bool { _, holds := shard.Grains()[grain]; return holds })
	})
	shard := s.holder(grain)
	shard.Crash()
	s.Run(time.Second)
	shard.DeclareDead()
}

func directoryOf(user string) string { return space.DirectoryOf(space.OwnerIndex(user)).String() }

// groupAt names the group of a place on a map with 20 m groups.
func groupAt(onMap string, x float64) string { return fmt.Sprintf("%s:%d,0,0", onMap, int(x/20)) }

// losingLetters picks the letters from groups to the directory.
func losingLetters(envelope *nodepb.Envelope) bool {
	letters := envelope.GetLetters().GetLetters()
	return len(letters) > 0 && strings.HasPrefix(envelope.GetTo(), ":") && !strings.HasSuffix(envelope.GetFrom(), ":map")
}

type user struct {
	*simcluster.Client
	s *scene
}

func (s *scene) dial(name string, role clientpb.Role, gateway int) *user {
	hear := func(event replica.Event) {
		if done, wanted := event.Tag.(func(*clientpb.Reply)); wanted && event.Kind == replica.Replied {
			done(event.Reply)
		}
	}
	return &user{s.Connect(simcluster.ClientConfig{User: name, Role: role, Gateway: gateway, OnEvent: hear}), s}
}

func (s *scene) connect(name string, role clientpb.Role, gateway int) *user {
	s.t.Helper()
	u := s.dial(name, role, gateway)
	s.until(name+" was welcomed", u.welcomed)
	return u
}

// logIn connects a player to the first gateway that works. The server is at the second.
func (s *scene) logIn(name string) *user { return s.connect(name, clientpb.Role_ROLE_PLAYER, 0) }

func (u *user) welcomed() bool { return u.Replica.Welcome() != nil }

func (u *user) send(command *clientpb.Command, done func(*clientpb.Reply)) {
	if failure := u.Submit(command, done); failure != nil {
		u.s.t.Fatal(failure)
	}
}

func ignore(*clientpb.Reply) {}

func (u *user) do(command *clientpb.Command) *clientpb.Reply {
	u.s.t.Helper()
	var reply *clientpb.Reply
	u.send(command, func(r *clientpb.Reply) { reply = r })
	u.s.until("the reply came", func() bool { return reply != nil })
	return reply
}

func (u *user) expect(code clientpb.Code, command *clientpb.Command) *clientpb.Reply {
	u.s.t.Helper()
	reply := u.do(command)
	if reply.GetFailure().GetCode() != code {
		u.s.t.Fatalf("%v got %v, and not %v", command, reply.GetFailure(), code)
	}
	return reply
}

// must returns the id in the reply.
func (u *user) must(command *clientpb.Command) uint64 {
	u.s.t.Helper()
	return u.expect(ok, command).GetId()
}

func (s *scene) read(id uint64) *clientpb.Entity {
	s.t.Helper()
	return s.server.expect(ok, get(id)).GetEntities()[0]
}

// list reads every page.
func (s *scene) list(list *clientpb.List) []*clientpb.Entity {
	s.t.Helper()
	var all []*clientpb.Entity
	for {
		reply := s.server.expect(ok, &clientpb.Command{Op: &clientpb.Command_List{List: list}})
		all = append(all, reply.GetEntities()...)
		if reply.GetNext() == 0 {
			return all
		}
		list = list.CloneVT()
		list.After = reply.GetNext()
	}
}

func (s *scene) count(onMap, typeName string) int {
	s.t.Helper()
	return len(s.list(&clientpb.List{Map: onMap, Type: typeName}))
}

func along(x float64) *clientpb.Point { return clientpb.PointAt([3]float64{x, 5, 5}) }

func spawn(typeName, onMap string, x float64) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: typeName, Map: onMap, At: along(x)}}}
}

func named(name string, spawn *clientpb.Command) *clientpb.Command {
	spawn.GetSpawn().Name = name
	return spawn
}

func owned(owner string, spawn *clientpb.Command) *clientpb.Command {
	spawn.GetSpawn().Owner = owner
	return spawn
}

func get(id uint64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}
}

func destroy(id uint64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}}
}

func move(id uint64, x float64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Set{Set: &clientpb.Set{At: along(x)}}}
}

func teleport(id uint64, onMap string, x float64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{Map: onMap, At: along(x)}}}
}

func attach(id, parent uint64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Attach{Attach: &clientpb.Attach{Parent: parent}}}
}

func hide(id uint64, hidden bool) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Hide{Hide: &clientpb.Hide{Hidden: hidden}}}
}

func drop(instance string) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Drop{Drop: &clientpb.Drop{Map: instance}}}
}

// forEach runs a test for the numbers from 0 up to count.
func forEach(t *testing.T, count int, test func(t *testing.T, i int)) {
	for i := range count {
		t.Run(fmt.Sprint(i), func(t *testing.T) { test(t, i) })
	}
}

// forPlaces runs a test for a user's entity in groups of which some share a shard with the user's session.
func forPlaces(t *testing.T, test func(t *testing.T, s *scene, x float64)) {
	forEach(t, 6, func(t *testing.T, i int) { test(t, newScene(t, setting{seed: uint64(i)}), float64(5+20*i)) })
}
