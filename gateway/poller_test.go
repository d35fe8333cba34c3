package gateway_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gobwas/ws"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// mover is a player that has sent enough moves to be read once a tick.
type mover struct {
	*caller
	watcher *client.Client
	id      uint64
	x       float64
}

func startMoving(t *testing.T, cluster *testcluster.Cluster, watcher *client.Client, user string) *mover {
	m := &mover{caller: logIn(t, cluster.URL(), &clientpb.Hello{User: user}), watcher: watcher}
	m.write(m.commands(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Sailor", Map: "caves"}}}))
	m.id = m.next().Replies[0].Id
	m.write(m.moves(25))
	m.awaitArrival()
	return m
}

func (m *mover) moves(count int) (frames []byte) {
	for range count {
		m.x += 0.125
		frames = append(frames, m.commands(&clientpb.Command{Id: m.id, Quiet: true, Op: &clientpb.Command_Set{Set: &clientpb.Set{At: &clientpb.Point{X: m.x}}}})...)
	}
	return frames
}

func (m *mover) awaitArrival() {
	testcluster.Eventually(m.t, "the last move is seen", func() bool {
		e, seen := m.watcher.Entity(client.ID(m.id))
		return seen && e.At()[0] > m.x-0.01
	})
}

func TestAClientThatIsReadOnceATickCanStillSayAnything(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{})
	for i := range 32 {
		cluster.Dial(fmt.Sprint("crowd", i), client.Spectator)
	}
	watcher := cluster.Dial("watcher", client.Server)
	testcluster.Do(t, watcher, client.View{Map: "caves"})
	for name, then := range map[string]func(*mover){
		"more moves":        func(m *mover) { m.write(m.moves(2)).write(m.moves(1)); m.awaitArrival() },
		"a burst of moves":  func(m *mover) { m.write(m.moves(60)); m.awaitArrival() },
		"a WebSocket ping":  func(m *mover) { m.write(slices.Concat(frame(ws.OpPing, nil), m.moves(1))); m.awaitArrival() },
		"a malformed frame": func(m *mover) { m.write(frame(ws.OpBinary, []byte{0xff})).expectGoodbye(refused, "malformed") },
		"a command between moves": func(m *mover) {
			m.write(slices.Concat(m.moves(1), m.commands(ping()), m.moves(1)))
			if reply := m.next().Replies[0]; reply.Number != m.number-1 || reply.Failure != nil {
				m.t.Errorf("got %v", reply)
			}
			m.awaitArrival()
		},
		"half a move, and later the rest": func(m *mover) {
			whole, split := m.moves(1), m.moves(1)
			m.x -= 0.125
			m.write(slices.Concat(whole, split[:9]))
			m.awaitArrival()
			m.x += 0.125
			m.write(split[9:])
			m.awaitArrival()
		},
		"hanging up": func(m *mover) {
			clients := metric(m.t, cluster, "ambit_gateway_clients", "")
			m.write(m.moves(1)).conn.Close()
			m.awaitArrival()
			testcluster.Eventually(m.t, "it is missed", func() bool { return metric(m.t, cluster, "ambit_gateway_clients", "") < clients })
		},
	} {
		t.Run(name, func(t *testing.T) { then(startMoving(t, cluster, watcher, name)) })
	}
}
