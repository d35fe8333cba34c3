package simcluster_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world"
)

const (
	cryptSettings = `
name: crypts
limits: {idle_timeout: 2s}
maps:
  town: {}
  vault: {instanced: true}
  crypt: {instanced: true, placed: crypt.csv, drop_when_empty: 2s, evict_to: {map: town, at: [7, 7, 0]}}
`
	crypt, vault = "crypt/1", "vault/1"
)

// crypts is a cluster in which a test can hold back any step of a drop.
type crypts struct {
	*simcluster.Cluster
	t      *testing.T
	server *simcluster.Client
	// lose, if set, says which messages never arrive. stored, if set, is called after each append.
	lose   func(*nodepb.Envelope) bool
	stored func()
}

func newCrypts(t *testing.T) *crypts {
	w, err := world.Load(fstest.MapFS{
		"world.yaml": {Data: []byte(cryptSettings)}, "bazaar.proto": {Data: []byte(bazaarProto)}, "crypt.csv": {Data: []byte("name,type,x,y,z\nhoard,Wallet,5,5,0\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	c := &crypts{t: t}
	c.Cluster = simcluster.New(simcluster.Config{Env: grain.Env{World: w}, Taps: simcluster.Taps{
		Deliver: func(envelope *nodepb.Envelope) {
			if c.lose != nil && c.lose(envelope) {
				envelope.Body = &nodepb.Envelope_Activate{Activate: true}
			}
		},
		Stored: func(string, nodepb.Append, uint64) {
			if c.stored != nil {
				c.stored()
			}
		},
	}})
	c.Faults.Delay, c.Faults.StoreDelay = time.Millisecond, 3*time.Millisecond
	c.server = c.Connect(simcluster.ClientConfig{User: "game", Role: clientpb.Role_ROLE_SERVER, OnEvent: func(event replica.Event) {
		if event.Kind == replica.Replied {
			*event.Tag.(**clientpb.Reply) = event.Reply
		}
	}})
	return c
}

// begin sends a command, and returns a function that waits for the reply.
func (c *crypts) begin(command *clientpb.Command) (await func() *clientpb.Reply) {
	var reply *clientpb.Reply
	c.server.Submit(command, &reply)
	return func() *clientpb.Reply {
		c.t.Helper()
		if !c.RunUntil(time.Minute, func() bool { return reply != nil }) {
			c.t.Fatalf("%v has no reply", command)
		}
		return reply
	}
}

func (c *crypts) succeeds(await func() *clientpb.Reply) *clientpb.Reply {
	c.t.Helper()
	reply := await()
	if reply.GetFailure() != nil {
		c.t.Fatal(reply.GetFailure())
	}
	return reply
}

func (c *crypts) spawn(onMap, owner string, x float64) uint64 {
	c.t.Helper()
	command := walletAt(onMap, x, 0)
	command.GetSpawn().Owner = owner
	return c.succeeds(c.begin(command)).GetId()
}

func (c *crypts) wantOn(id uint64, want string) {
	c.t.Helper()
	got := "no map"
	for _, e := range c.begin(&clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}})().GetEntities() {
		got = e.GetMap()
	}
	if got != want {
		c.t.Errorf("%x is on %s, want %s", id, got, want)
	}
}

func dropOf(instance string, ifEmpty bool) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Drop{Drop: &clientpb.Drop{Map: instance, IfEmpty: ifEmpty}}}
}

func teleportTo(id uint64, onMap string) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{Map: onMap, At: &clientpb.Point{X: 5, Y: 5}}}}
}

func carriesSeal(envelope *nodepb.Envelope) bool {
	letters := envelope.GetLetters().GetLetters()
	return len(letters) > 0 && letters[len(letters)-1].GetSeal() != 0
}

// untilSealed lets the map decide on a drop, and keeps that from its cells.
func (c *crypts) untilSealed() {
	sealed := false
	c.lose = func(envelope *nodepb.Envelope) bool {
		sealed = sealed || carriesSeal(envelope)
		return carriesSeal(envelope)
	}
	if !c.RunUntil(time.Minute, func() bool { return sealed }) {
		c.t.Fatal("no drop has begun")
	}
}

func TestADropIfEmptyIsRefusedForAnEntityOnItsWayIn(t *testing.T) {
	c := newCrypts(t)
	hero := c.spawn("town", "ada", 5)
	c.lose = func(envelope *nodepb.Envelope) bool {
		return envelope.GetLetters() != nil && strings.HasPrefix(envelope.GetTo(), vault)
	}
	teleported := c.begin(teleportTo(hero, vault))
	c.Run(time.Second)
	if reply := c.begin(dropOf(vault, true))(); reply.GetFailure().GetCode() != conflict {
		t.Errorf("the drop got %v", reply)
	}
	c.lose = nil
	c.succeeds(teleported)
	c.wantOn(hero, vault)
}

func TestAnOwnedEntityThatComesBetweenTheSurveyAndTheSealStays(t *testing.T) {
	for _, instance := range []string{vault, crypt} {
		c := newCrypts(t)
		hero, loot := c.spawn("town", "ada", 5), c.spawn(instance, "", 5)
		if instance == vault {
			c.begin(dropOf(vault, true))
		}
		c.untilSealed()
		c.succeeds(c.begin(teleportTo(hero, instance)))
		c.lose = nil
		c.Run(time.Second)
		c.wantOn(loot, "no map")
		c.wantOn(hero, instance)
	}
}

func TestAViewerWhoComesDuringADropGetsAFreshInstance(t *testing.T) {
	c := newCrypts(t)
	c.spawn(crypt, "", 5)
	c.untilSealed()
	c.begin(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: crypt}}})
	c.Run(time.Second)
	c.lose = nil
	c.Run(20 * time.Second)
	var names []string
	for e := range c.server.Replica.Entities() {
		names = append(names, e.Name)
	}
	if fmt.Sprint(names) != "[hoard]" {
		t.Errorf("the viewer has %q", names)
	}
}

func TestADropWaitsToSeeWhetherALockedEntityGetsAnOwner(t *testing.T) {
	c := newCrypts(t)
	prize, payer := c.spawn(crypt, "", 5), c.spawn("town", "ada", 5)
	c.lose = func(envelope *nodepb.Envelope) bool {
		commands := envelope.GetCommands().GetCommands()
		return len(commands) > 0 && commands[0].GetStep() == nodepb.Step_STEP_COMMIT
	}
	awarded := c.begin(&clientpb.Command{Op: &clientpb.Command_Transact{Transact: &clientpb.Transact{Commands: []*clientpb.Command{
		credit(payer, 1), {Id: prize, Op: &clientpb.Command_Own{Own: &clientpb.Own{Owner: "ada"}}},
	}}}})
	c.Run(200 * time.Millisecond)
	dropped := c.begin(dropOf(crypt, false))
	c.Run(time.Second)
	c.lose = nil
	c.succeeds(awarded)
	c.succeeds(dropped)
	c.wantOn(prize, "town")
}

func TestACrashAfterAnyAppendOfASelfDropLosesNoOwnedEntity(t *testing.T) {
	for crashAfter, ended := 1, false; !ended; crashAfter++ {
		c := newCrypts(t)
		near, far, loot := c.spawn(crypt, "ada", 5), c.spawn(crypt, "bob", 500), c.spawn(crypt, "", 500)
		c.Run(1900 * time.Millisecond)
		appends, shard := 0, c.Shards()[0]
		c.stored = func() {
			appends++
			if appends == crashAfter {
				shard.Crash()
			}
		}
		c.Run(time.Second)
		ended, c.stored = appends < crashAfter, nil
		if ended && crashAfter < 10 {
			t.Fatalf("the drop made only %d appends", appends)
		}
		shard.Crash()
		shard.DeclareDead()
		c.AddShard()
		c.Run(12 * time.Second)
		c.wantOn(near, "town")
		c.wantOn(far, "town")
		c.wantOn(loot, "no map")
	}
}

func TestTheDirectoryShrinksOnceItHasForgottenDroppedInstances(t *testing.T) {
	c := newCrypts(t)
	for i := range 40 {
		c.spawn(fmt.Sprint("crypt/", i), "", 5)
	}
	c.Run(nodepb.TombstoneLife + 2*time.Minute)
	for _, key := range c.Journals() {
		records, _ := c.Journal(key)
		for _, record := range records {
			if strings.HasPrefix(key, "crypt/") || strings.Contains(record.String(), "crypt/") {
				t.Errorf("%s keeps %v", key, record)
			}
		}
	}
}
