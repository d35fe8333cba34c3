package client_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

var here = client.Point{10, 10, 10}

// lingering is the test world with time enough to come back on a busy machine.
func lingering() *world.World {
	w := testworld.Load()
	w.Linger = time.Minute
	return w
}

func spawnBarrel(t *testing.T, server *client.Client) client.ID {
	t.Helper()
	return testcluster.Do(t, server, client.Spawn{Type: "Barrel", Map: "coast", At: here}).ID
}

func open(t *testing.T, c *client.Client, view client.View) {
	t.Helper()
	testcluster.Do(t, c, view)
	if err := c.WaitSynced(testcluster.Context(t)); err != nil {
		t.Fatal(err)
	}
}

func watch(t *testing.T, c *client.Client) {
	t.Helper()
	open(t, c, client.View{Map: "coast", At: here})
}

func embody(t *testing.T, player *client.Client) client.ID {
	t.Helper()
	id := testcluster.Do(t, player, client.Spawn{Type: "Sailor", Map: "coast", At: here}).ID
	open(t, player, client.View{Follow: id})
	return id
}

// callLog holds a line for each callback.
type callLog struct {
	mu    sync.Mutex
	lines []string
}

func listen(c *client.Client) *callLog {
	d := &callLog{}
	note := func(words ...any) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.lines = append(d.lines, strings.TrimSpace(fmt.Sprintln(words...)))
	}
	c.Listen(client.Listener{
		Add:     func(e client.Entity) { note("add", e.Type()) },
		Move:    func(e client.Entity, _ client.Motion) { note("move", e.At()) },
		Change:  func(_ client.Entity, field string, v client.Value) { note("change", field, v) },
		Remove:  func(client.Entity, bool) { note("remove") },
		Synced:  func() { note("synced") },
		Resumed: func() { note("resumed") },
		Disconnected: func(why client.Disconnection) {
			note("disconnected", why.Reason, map[bool]string{false: "for good"}[why.Retrying])
		},
	})
	return d
}

// await waits for as many lines as are given, which must be those.
func (d *callLog) await(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	testcluster.Eventually(t, fmt.Sprintf("the client has heard %q", want), func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		got = slices.Clone(d.lines)
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		t.Fatalf("heard %q, want %q", got, want)
	}
}

func TestAnOwnerSeesItsWritesAtOnceAndGetsNoEcho(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{})
	ann, server := cluster.Dial("ann", client.Player), cluster.Dial("server", client.Server)
	me := embody(t, ann)
	watch(t, server)
	heard := listen(ann)
	mine, _ := ann.Entity(me)
	theirs, _ := server.Entity(me)
	for x := 11.0; x < 30; x++ {
		at := client.Point{x, 10, 10}
		if err := ann.Move(me, at, client.Number{Field: "yaw", Value: 90}); err != nil || mine.At() != at {
			t.Fatalf("at %v after %v", mine.At(), err)
		}
		testcluster.Eventually(t, "the server sees the move", func() bool { return theirs.At() == at && theirs.Field("yaw").Float() == 90 })
	}
	testcluster.Do(t, server, client.Set{ID: me, Fields: client.Fields{"stamina": 1}})
	heard.await(t, "change stamina 1")
}

func TestARefusedMoveIsReportedAndCorrected(t *testing.T) {
	t.Parallel()
	ann := testcluster.Start(t, testcluster.Config{}).Dial("ann", client.Player)
	dinghy := testcluster.Do(t, ann, client.Spawn{Type: "Dinghy", Map: "coast", At: here}).ID
	open(t, ann, client.View{Follow: dinghy})
	heard, refused := listen(ann), make(chan error, 1)
	ann.Listen(client.Listener{Refused: func(err error) { refused <- err }})
	if err := ann.Move(dinghy, client.Point{math.NaN()}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a move to NaN gave %v", err)
	}
	if err := ann.Move(dinghy, client.Point{5000, 10, 10}); err != nil {
		t.Fatal(err)
	}
	heard.await(t, "move [10 10 10]")
	testcluster.Eventually(t, "the refusal is reported", func() bool { return len(refused) == 1 })
}

func TestCallbacksMayCommandReadAndCloseButNotWait(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{}).Dial("server", client.Server)
	watch(t, c)
	c.Listen(client.Listener{
		Add: func(e client.Entity) {
			if _, err := c.Do(t.Context(), client.Ping{}); !errors.Is(err, client.ErrInCallback) {
				t.Errorf("waiting in a callback gave %v", err)
			}
			if held, ok := c.Entity(e.ID()); ok {
				c.Send(client.Destroy{ID: held.ID()}, nil)
			}
		},
		Remove: func(client.Entity, bool) { c.Close() },
	})
	c.Send(client.Spawn{Type: "Barrel", Map: "coast", At: here}, nil)
	testcluster.Eventually(t, "the callback has closed the client", func() bool { return errors.Is(c.Err(), client.ErrClosed) })
}

func TestAManualClientChangesOnlyWhenItPolls(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{})
	server := cluster.Dial("server", client.Server)
	manual := testcluster.Dial(t, cluster.URL(), client.Options{User: "eye", Role: client.Spectator, Manual: true})
	watch(t, manual)
	watch(t, server)
	heard := listen(server)
	barrel := spawnBarrel(t, server)
	heard.await(t, "add Barrel")
	if _, held := manual.Entity(barrel); held {
		t.Fatal("a frame was applied with no Poll")
	}
	testcluster.Eventually(t, "a poll brings the barrel", func() bool {
		manual.Poll(time.Now())
		_, held := manual.Entity(barrel)
		return held
	})
}

func TestAReferenceResolvesWhenItsTargetArrives(t *testing.T) {
	t.Parallel()
	server := testcluster.Start(t, testcluster.Config{}).Dial("server", client.Server)
	far := testcluster.Do(t, server, client.Spawn{Type: "Barrel", Map: "coast", At: client.Point{900, 0, 0}, Name: "far"}).ID
	var sailors []client.ID
	for _, ref := range []client.Ref{{ID: far}, {Name: "far"}} {
		spawn := client.Spawn{Type: "Sailor", Map: "coast", At: here, Fields: client.Fields{"following": ref}}
		sailors = append(sailors, testcluster.Do(t, server, spawn).ID)
	}
	watch(t, server)
	resolved := func() (count int) {
		for _, id := range sailors {
			if sailor, held := server.Entity(id); held {
				if target, ok := sailor.Resolve(sailor.Field("following").Ref()); ok && target.ID() == far {
					count++
				}
			}
		}
		return count
	}
	if resolved() != 0 {
		t.Fatal("a reference resolves to what is out of view")
	}
	testcluster.Do(t, server, client.Teleport{ID: far, At: here})
	testcluster.Eventually(t, "both references resolve", func() bool { return resolved() == 2 })
}

func TestGoValuesComeBackThroughTheGetters(t *testing.T) {
	t.Parallel()
	server := testcluster.Start(t, testcluster.Config{}).Dial("server", client.Server)
	id := testcluster.Do(t, server, client.Spawn{Type: "Barrel", Map: "coast", Fields: client.Fields{
		"stock": -4, "mark": "⚓", "contents": []byte{0, 1}, "litres": 0.25, "serial": uint64(math.MaxUint64), "sealed": true, "notches": []int{1, 2},
	}}).ID
	testcluster.Do(t, server, client.Set{ID: id, Edits: []client.Edit{
		{Field: "notches", Append: []int{3}}, {Field: "notches", Remove: []int{1}}, {Field: "contents", Offset: 1, Bytes: []byte{7, 8}},
	}})
	e := testcluster.Do(t, server, client.Get{ID: id}).Entities[0]
	var notches []int
	err := e.Field("notches").Decode(&notches)
	got := fmt.Sprintln(e.Field("stock").Int(), e.Field("mark"), hex.EncodeToString(e.Field("contents").Bytes()), e.Field("litres").Float(),
		uint64(e.Field("serial").Int()), e.Field("sealed").Bool(), notches, err, e.Field("absent").Held())
	if want := "-4 ⚓ 000708 0.25 18446744073709551615 true [2 3] <nil> false\n"; got != want {
		t.Fatalf("got %swant %s", got, want)
	}
}

func TestAnOversizedCommandFailsAloneAmongManyPipelinedOnes(t *testing.T) {
	t.Parallel()
	w := testworld.Load()
	w.Limits.CommandsInFlight = 16
	server := testcluster.Start(t, testcluster.Config{World: w}).Dial("server", client.Server)
	barrel := spawnBarrel(t, server)
	for range 200 {
		server.Send(client.Set{ID: barrel, Edits: []client.Edit{{Field: "stock", Add: 1}}}, nil)
	}
	_, err := server.Do(testcluster.Context(t), client.Set{ID: barrel, Fields: client.Fields{"contents": make([]byte, 5<<20)}})
	if !errors.Is(err, client.ErrTooLarge) {
		t.Errorf("5 MB gave %v", err)
	}
	if stock := testcluster.Do(t, server, client.Get{ID: barrel}).Entities[0].Field("stock").Int(); stock != 200 {
		t.Errorf("%d of 200 edits took effect", stock)
	}
}
