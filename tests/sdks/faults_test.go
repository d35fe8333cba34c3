package sdks

import (
	"os"
	"strconv"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

// patientWorld keeps an absent player's sailor for as long as a slow machine may need.
func patientWorld(t *testing.T) (*world.World, fstest.MapFS) {
	var files fstest.MapFS
	w, err := testworld.With(func(all fstest.MapFS) {
		files = fstest.MapFS{"harbour.proto": all["harbour.proto"], "world.yaml": all["world.yaml"]}
		all["world.yaml"].Data = []byte("name: harbour\nlinger: 2m\nmaps: {coast: {chunk_size: 4, group_chunks: 5}}\nlimits: {command_timeout: 20s}\n")
	})
	if err != nil {
		t.Fatal(err)
	}
	return w, files
}

func startProcesses(t *testing.T) *testcluster.Processes {
	_, files := patientWorld(t)
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return testcluster.StartProcesses(t, dir)
}

func spawnBarrel(t *testing.T, ops *client.Client, x float64) client.ID {
	return testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: "coast", At: client.Point{x, 2, 0}}).ID
}

func stock(t *testing.T, ops *client.Client, barrel client.ID, count int) {
	testcluster.Do(t, ops, client.Set{ID: barrel, Fields: client.Fields{"stock": count}})
}

func awaitField(t *testing.T, ops *client.Client, id, field, want string) {
	t.Helper()
	parsed, _ := client.ParseID(id)
	testcluster.Eventually(t, field+" is "+want, func() bool {
		reply, err := ops.Do(testcluster.Context(t), client.Get{ID: parsed})
		return err == nil && reply.Entities[0].Field(field).String() == want
	})
}

func TestALostConnectionShowsOnlyAsWhatChangedMeanwhile(t *testing.T) {
	eachSDK(t, func(t *testing.T, s sdk) {
		w, _ := patientWorld(t)
		cluster := testcluster.Start(t, testcluster.Config{World: w})
		ops, cable := cluster.Dial("ops", client.Server), newCable(t, cluster.URLs()[0])
		changed, destroyed, untouched := spawnBarrel(t, ops, 2), spawnBarrel(t, ops, 3), spawnBarrel(t, ops, 4)
		ann := s.login(t, cable.url, "ann", client.Player)
		me := ann.enter()

		cable.deaf.Store(true)
		keyed := ann.send(`{"op":"set","id":%q,"key":"once","edit":[{"field":"signal","add":1}]}`, me)
		plain := ann.send(`{"op":"set","id":%q,"fields":{"motto":"onward"}}`, me)
		awaitField(t, ops, me, "motto", "onward")
		cable.setDown(true)
		ann.await(`{"event":"disconnected","reason":"lost","retrying":true}`)
		ann.expect(plain(), `{"ok":false,"error":"unknown"}`)

		stock(t, ops, changed, 7)
		testcluster.Do(t, ops, client.Destroy{ID: destroyed})
		fresh := spawnBarrel(t, ops, 5)
		waiting := ann.send(`{"op":"set","id":%q,"fields":{"yaw":90}}`, me)
		cable.setDown(false)
		ann.await(`{"event":"resumed"}`)
		ann.expect(keyed(), `{"ok":true}`)
		ann.expect(waiting(), `{"ok":true}`)
		ann.sees(changed, `{"fields":{"stock":7}}`)
		ann.sees(fresh, `{"at":[5,2,0]}`)
		ann.sees(untouched, `{"at":[4,2,0]}`)
		awaitField(t, ops, me, "yaw", "90")
		awaitField(t, ops, me, "signal", "1")
		ann.find(0, ann.parse(`{"event":"remove","id":%q}`, destroyed))
		for pattern, want := range map[string]int{`{"event":"add"}`: 5, `{"event":"remove"}`: 1, `{"event":"disconnected"}`: 1, `{"event":"synced"}`: 1} {
			ann.expectCount(pattern, want)
		}
		ann.finish()
	})
}

func TestAKilledShardDoesNotShow(t *testing.T) {
	eachSDK(t, func(t *testing.T, s sdk) {
		cluster := startProcesses(t)
		shard, url := cluster.Shard(), cluster.Gateway().Ready()["url"]
		ops := testcluster.Dial(t, url, client.Options{Token: testcluster.Token(t, "ops", client.Server)})
		barrel := spawnBarrel(t, ops, 2)
		stock(t, ops, barrel, 3)
		ann := s.login(t, url, "ann", client.Player)
		me := ann.enter()
		ann.sees(barrel, `{"fields":{"stock":3}}`)

		// It is the only shard, so it had all that ann sees.
		shard.Kill()
		const once = `{"op":"set","id":%q,"key":"once","edit":[{"field":"signal","add":1}]}`
		reply := ann.send(once, me)
		cluster.Shard()
		for reply()["ok"] != true {
			if code := reply()["error"]; code != "unavailable" && code != "unknown" {
				t.Fatalf("during the fail-over a command gave %v", reply())
			}
			reply = ann.send(once, me)
		}
		awaitField(t, ops, me, "signal", "1")
		stock(t, ops, barrel, 4)
		ann.sees(barrel, `{"fields":{"stock":4}}`)
		ann.expectCount(`{"event":"add"}`, 2)
		ann.expectCount(`{"event":"remove"}`, 0)
		ann.finish()
	})
}

func TestBlockedUDPLeavesTheWebSocket(t *testing.T) {
	eachSDK(t, func(t *testing.T, s sdk) {
		wall, udp := newFirewall(t), testcluster.FreeAddresses(t, 1)[0]
		go wall.carry(udp)
		w, _ := patientWorld(t)
		cluster := testcluster.Start(t, testcluster.Config{World: w, Access: func(a *node.Access) {
			a.UDP, a.PublicUDP = udp, wall.socket.LocalAddr().String()
		}})
		ops := testcluster.Dial(t, cluster.URLs()[0], client.Options{User: "ops", Role: client.Server, Transport: client.TransportWebSocket})
		barrel := spawnBarrel(t, ops, 2)

		wall.blocking.Store(true)
		ann := s.login(t, cluster.URLs()[0], "ann", client.Player)
		me := ann.enter()
		testcluster.Eventually(t, "the program has tried UDP", func() bool { return wall.blocked.Load() > 0 })
		ann.expectCount(`{"event":"transport"}`, 0)

		const add = `{"op":"set","id":%q,"edit":[{"field":"signal","add":1}]}`
		wall.blocking.Store(false)
		ann.await(`{"event":"transport","transport":"udp"}`)
		ann.do(add, me)
		stock(t, ops, barrel, 1)
		ann.sees(barrel, `{"fields":{"stock":1}}`)

		wall.blocking.Store(true)
		stock(t, ops, barrel, 2)
		ann.do(add, me)
		ann.await(`{"event":"transport","transport":"websocket"}`)
		ann.sees(barrel, `{"fields":{"stock":2}}`)
		awaitField(t, ops, me, "signal", "2")
		ann.expectCount(`{"event":"disconnected"}`, 0)
		ann.finish()
	})
}

func TestASteerShowsOnlyAsTheEventGateway(t *testing.T) {
	eachSDK(t, func(t *testing.T, s sdk) {
		cluster := startProcesses(t)
		cluster.Shard()
		gateway := func(address string) (*testcluster.Process, string) {
			url := "ws://" + address + "/ws"
			return cluster.Gateway("--listen", address, "--public-url", url), url
		}
		addresses := testcluster.FreeAddresses(t, 2)
		_, nextURL := gateway(addresses[0])
		first, firstURL := gateway(addresses[1])
		ops := testcluster.Dial(t, nextURL, client.Options{Token: testcluster.Token(t, "ops", client.Server)})
		barrel := spawnBarrel(t, ops, 2)
		ann := s.login(t, firstURL, "ann", client.Player)
		me := ann.enter()

		// A gateway that is told to stop passes its players on. Commands go on all through that, and each must count once.
		first.Signal(syscall.SIGTERM)
		added, deadline := 0, testcluster.Context(t)
		for ; ann.count(`{"event":"gateway"}`) == 0 && deadline.Err() == nil; added++ {
			ann.do(`{"op":"set","id":%q,"edit":[{"field":"signal","add":1}]}`, me)
		}
		ann.await(`{"event":"gateway","url":%q}`, nextURL)
		first.Wait()
		awaitField(t, ops, me, "signal", strconv.Itoa(added))
		stock(t, ops, barrel, 1)
		ann.sees(barrel, `{"fields":{"stock":1}}`)
		for pattern, want := range map[string]int{`{"event":"add"}`: 2, `{"event":"remove"}`: 0, `{"event":"disconnected"}`: 0, `{"event":"resumed"}`: 0} {
			ann.expectCount(pattern, want)
		}
		ann.finish()
	})
}
