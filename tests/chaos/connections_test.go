//go:build unix

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// linger is long enough for a busy machine to reconnect in.
const linger = 3 * time.Second

// player is a client with a sailor, which notes how its connections end.
type player struct {
	*client.Client
	sailor client.ID

	mu      sync.Mutex
	endings []client.Disconnection
	resumes int
}

func join(t *testing.T, c *client.Client, mapName string) *player {
	p := &player{Client: c}
	c.Listen(client.Listener{
		Disconnected: func(d client.Disconnection) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.endings = append(p.endings, d)
		},
		Resumed: func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.resumes++
		},
	})
	p.sailor = testcluster.Do(t, c, client.Spawn{Type: "Sailor", Map: mapName, At: client.Point{1, 1, 1}}).ID
	testcluster.Do(t, c, client.View{Follow: p.sailor})
	return p
}

func (p *player) outages() (endings []client.Disconnection, resumes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.endings), p.resumes
}

func (p *player) awaitFinal(t *testing.T, reason client.Reason) {
	t.Helper()
	var endings []client.Disconnection
	testcluster.Eventually(t, "the client gives up", func() bool {
		endings, _ = p.outages()
		return len(endings) > 0 && !endings[len(endings)-1].Retrying
	})
	if endings[len(endings)-1].Reason != reason {
		t.Errorf("the client was told %+v, and not %s", endings, reason)
	}
}

func TestASessionOutlivesTheConnectionsThatItReplaced(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t, "linger: 1s", "linger: "+linger.String()), 1, 1, 2)
	urls := c.urls()
	viewer, link := watch(t, "viewer", market, urls[1]), startProxy(t, urls[0])
	printed := ambit(t, "token", "--user", "cleo", "--ttl", "5s")
	printed.Wait()
	expired, tokenLink := time.After(6*time.Second), startProxy(t, urls[0])
	cleo := join(t, testcluster.Dial(t, tokenLink.URL, client.Options{Token: strings.TrimSpace(printed.Stdout.String()), Transport: client.TransportWebSocket}), "caves")

	// Ada opens a second tab, at another gateway.
	firstTab := join(t, dial(t, "ada", client.Player, urls[0]), market)
	secondTab := dial(t, "ada", client.Player, urls[1])
	testcluster.Do(t, secondTab, client.View{Follow: firstTab.sailor})
	firstTab.awaitFinal(t, client.ReasonReplaced)

	// Ben's old socket stays open at the gateway until he has a new one.
	ben := join(t, dialBy(t, client.TransportWebSocket, "ben", client.Player, link.URL), market)
	cutFar := link.cutNear()
	testcluster.Eventually(t, "ben resumes", func() bool { _, resumes := ben.outages(); return resumes > 0 })
	cutFar()

	outlast(2 * linger)
	if owned := secondTab.Session().Owned; !slices.Equal(owned, []client.ID{firstTab.sailor}) {
		t.Errorf("the second tab owns %v", owned)
	}
	testcluster.Do(t, secondTab, client.Set{ID: firstTab.sailor, At: &client.Point{2, 2, 1}})
	testcluster.Do(t, ben.Client, client.Set{ID: ben.sailor, At: &client.Point{3, 3, 1}})
	if endings, resumes := ben.outages(); len(endings) != 1 || resumes != 1 {
		t.Errorf("ben was told %+v, and resumed %d times", endings, resumes)
	}
	ops := dial(t, "ops", client.Server, urls[1])
	viewer.undisturbed([]client.Record{get(t, ops, client.Get{ID: firstTab.sailor}), get(t, ops, client.Get{ID: ben.sailor})})

	// Cleo's token has run out meanwhile, so she does not try for ever.
	<-expired
	tokenLink.cutNear()()
	cleo.awaitFinal(t, client.ReasonTokenExpired)
}

func TestADeadGatewaysPlayersMoveOnOrGetTheirOnDisconnect(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t, "linger: 1s", "linger: "+linger.String()), 1, 1, 2)
	urls := c.urls()
	ops := dial(t, "ops", client.Server, urls[1])
	ada, ben := join(t, dial(t, "ada", client.Player, urls[0]), market), join(t, dialBy(t, client.TransportAuto, "ben", client.Player, urls...), market)
	testcluster.Eventually(t, "ben is on UDP", func() bool { return ben.Transport() == client.TransportUDP })
	c.gateways[0].Kill()
	killed := time.Now()
	ada.Close()
	eventually(t, "the sailor of the player who is gone is destroyed", func() bool { return !exists(t, ops, client.Get{ID: ada.sailor}) })
	measured(t, "on_disconnect after kill -9 of a gateway, with a linger of 3 s", time.Since(killed), 6*time.Second)
	testcluster.Do(t, dial(t, "ada", client.Player, urls[1]), client.Spawn{Type: "Sailor", Map: market})
	testcluster.Do(t, ben.Client, client.Set{ID: ben.sailor, At: &client.Point{3, 3, 1}})
}

func TestAGatewayCatchesUpOnWhatItMissedWithoutNATS(t *testing.T) {
	t.Parallel()
	c := start(t, worldDir(t), 1, 1, 1)
	link := startProxy(t, c.NATS[0].URL)
	cutOff := c.Gateway("--nats", link.URL)
	ops := dial(t, "ops", client.Server, c.urls()...)
	changed := testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: market, At: client.Point{1, 1, 1}}).ID
	destroyed := testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: market, At: client.Point{5, 5, 1}}).ID
	viewer := watch(t, "viewer", market, cutOff.Ready()["url"])
	testcluster.Eventually(t, "the viewer has both barrels", func() bool { return len(viewer.Entities()) == 2 })

	link.refuse(true)
	link.cutNear()()
	testcluster.Do(t, ops, client.Set{ID: changed, Fields: client.Fields{"stock": 7}})
	testcluster.Do(t, ops, client.Destroy{ID: destroyed})
	eventually(t, "the gateway misses NATS", func() bool { return unready(cutOff) != "" })
	outlast(choose(0, 3*time.Second))
	link.refuse(false)
	restored := time.Now()
	testcluster.Eventually(t, "the viewer has the change and the removal", func() bool {
		held := viewer.Entities()
		return len(held) == 1 && held[0].ID() == changed && held[0].Field("stock").Int() == 7
	})
	measured(t, "a gateway catches up after NATS is back", time.Since(restored), 3*time.Second)
	if lost := viewer.outages(); len(lost) > 0 {
		t.Errorf("the viewer was disconnected: %+v", lost)
	}
}

// sendAll keeps a bounded number of commands under way, and returns their replies in order.
func sendAll(t *testing.T, c *client.Client, count int, command func(i int) client.Command) []client.Reply {
	t.Helper()
	replies, room := make([]client.Reply, count), make(chan struct{}, 500)
	var pending sync.WaitGroup
	for i := 0; i < count && !t.Failed(); i++ {
		room <- struct{}{}
		pending.Go(func() {
			defer func() { <-room }()
			ctx := testcluster.Context(t)
			var err error
			for replies[i], err = c.Do(ctx, command(i)); undecided(err) && ctx.Err() == nil; {
				replies[i], err = c.Do(ctx, command(i))
			}
			if err != nil && !t.Failed() {
				t.Errorf("command %d: %v", i, err)
			}
		})
	}
	if pending.Wait(); t.Failed() {
		t.FailNow()
	}
	return replies
}

func TestAFrozenClientSkipsAheadOrIsToldWhyAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	const crowd = 500
	c := start(t, worldDir(t), 1, 1, 1)
	url := c.urls()[0]
	ops := dial(t, "ops", client.Server, url)
	at := func(i, round int) client.Point {
		return client.Point{float64(i%25)/4 - 3, float64(i/25)/4 - 3, 0.5 + float64(round)/100}
	}
	spawned := sendAll(t, ops, crowd, func(i int) client.Command {
		return client.WithKey(fmt.Sprint(i), client.Spawn{Type: "Barrel", Map: market, At: at(i, 0)})
	})
	singer := testcluster.Do(t, ops, client.Spawn{Type: "Sailor", Map: market, At: client.Point{1, 1, 1}}).ID
	other := watch(t, "other", market, url)
	slow := ambit(t, "connect", url, "--token", testcluster.Token(t, "slow", client.Spectator))
	fmt.Fprintln(slow.Stdin, `{"op":"view","map":"market","at":[1,1,1]}`)
	slow.Await(&slow.Stdout, `"synced"`)

	slow.Signal(syscall.SIGSTOP)
	const rounds = 10
	for round := 1; round <= rounds; round++ {
		sendAll(t, ops, crowd, func(i int) client.Command { return client.Set{ID: spawned[i].ID, At: new(at(i, round))} })
	}
	testcluster.Do(t, ops, client.Set{ID: spawned[0].ID, Fields: client.Fields{"mark": "the newest"}})
	slow.Signal(syscall.SIGCONT)
	slow.Await(&slow.Stdout, "the newest")
	if strings.Contains(slow.Stdout.String(), `"disconnected"`) {
		t.Error("moves alone cost a frozen client its connection")
	}

	// Calls cannot be skipped. Each waits for the other viewer, which so is never the slow one.
	heard := make(chan struct{}, 1)
	other.Listen(client.Listener{Call: func(client.Called) { heard <- struct{}{} }})
	slow.Signal(syscall.SIGSTOP)
	song, ctx := map[string]string{"text": strings.Repeat("la", 50_000)}, testcluster.Context(t)
	for !strings.Contains(c.gateways[0].Stderr.String(), "slow") {
		testcluster.Do(t, ops, client.Call{ID: singer, Method: "Sing", Args: song})
		select {
		case <-heard:
		case <-ctx.Done():
			t.Fatal("the gateway never gave up on the frozen client, or the other missed a call")
		}
	}
	other.undisturbed([]client.Record{get(t, ops, client.Get{ID: spawned[crowd-1].ID})})
	slow.Signal(syscall.SIGCONT)
	slow.Await(&slow.Stdout, `"too_slow"`)
}
