package soak

import (
	"fmt"
	"runtime"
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

// clocked is the churn on a manual clock, where the longest lifetimes pass in seconds.
type clocked struct {
	*simcluster.Cluster
	t      *testing.T
	server *simcluster.Client
	visits int
}

func newClocked(t *testing.T) *clocked {
	c := &clocked{Cluster: simcluster.New(simcluster.Config{Env: grain.Env{World: testworld.Load()}}), t: t}
	c.server = c.connect("game", clientpb.Role_ROLE_SERVER)
	c.do(c.server, &clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "market"}}})
	return c
}

func (c *clocked) connect(user string, role clientpb.Role) *simcluster.Client {
	return c.Connect(simcluster.ClientConfig{User: user, Role: role, OnEvent: func(event replica.Event) {
		if event.Kind == replica.Replied {
			*event.Tag.(**clientpb.Reply) = event.Reply
		}
	}})
}

func (c *clocked) do(by *simcluster.Client, command *clientpb.Command) uint64 {
	c.t.Helper()
	var reply *clientpb.Reply
	if by.Submit(command, &reply); !c.RunUntil(time.Minute, func() bool { return reply != nil }) || reply.GetFailure() != nil {
		c.t.Fatalf("%v: %v", command, reply)
	}
	return reply.GetId()
}

// visit has a new player go to a new instance and back, and drops the instance.
func (c *clocked) visit() {
	c.visits++
	user, instance := fmt.Sprint("visitor-", c.visits), fmt.Sprint("wreck/", c.visits)
	player := c.connect(user, clientpb.Role_ROLE_PLAYER)
	defer player.Close()
	avatar := c.do(player, &clientpb.Command{Key: "join", Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Sailor", Map: "market"}}})
	c.do(player, &clientpb.Command{Id: avatar, Op: &clientpb.Command_View{View: &clientpb.View{}}})
	c.do(c.server, &clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Barrel", Map: instance, Name: user, At: &clientpb.Point{X: 30}}}})
	for _, to := range []string{instance, "market"} {
		c.do(c.server, &clientpb.Command{Id: avatar, Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{Map: to}}})
	}
	c.do(c.server, &clientpb.Command{Op: &clientpb.Command_Drop{Drop: &clientpb.Drop{Map: instance}}})
}

func TestADroppedInstanceLeavesNothingBehind(t *testing.T) {
	c := newClocked(t)
	c.visit()
	c.Run(nodepb.TombstoneLife + 5*time.Minute)
	for _, key := range c.Journals() {
		if strings.HasPrefix(key, "wreck/") {
			records, _ := c.Journal(key)
			t.Errorf("%s keeps %v", key, records)
		}
	}
}

func TestChurnOnAManualClockLevelsOff(t *testing.T) {
	// A leak of this much for each visit stands out from the rise and fall of the journals.
	const every, leakBytes = 2 * time.Second, 100
	c := newClocked(t)
	// floor returns the least that the cores and the journals together took, and the most journals.
	floor := func(length time.Duration) (heapBytes uint64, journals int) {
		heapBytes = ^uint64(0)
		for end := c.Now().Add(length); c.Now().Before(end); c.Run(every) {
			if c.visit(); c.visits%50 == 0 {
				heapBytes, journals = min(heapBytes, liveHeap()), max(journals, len(c.Journals()))
			}
		}
		t.Logf("after %d visits: %d bytes, %d journals", c.visits, heapBytes, journals)
		return heapBytes, journals
	}
	floor(20 * time.Minute)
	heapBefore, journalsBefore := floor(20 * time.Minute)
	visitsBefore := c.visits
	floor(20 * time.Minute)
	heapAfter, journalsAfter := floor(20 * time.Minute)
	if heapAfter > heapBefore+uint64(leakBytes*(c.visits-visitsBefore)) || journalsAfter > journalsBefore+10 {
		t.Errorf("the heap went from %d to %d bytes, and the journals from %d to %d", heapBefore, heapAfter, journalsBefore, journalsAfter)
	}
}

func liveHeap() uint64 {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return memory.HeapAlloc
}
